"""The settings of HL7 messages."""

from triage_node.settings.kinds import Group


class Hl7(Group):
    pass
