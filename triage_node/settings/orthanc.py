"""The settings of Orthanc's labels, and of pictures for viewers."""

from triage_node.settings.kinds import Group


class Orthanc(Group):
    pass
