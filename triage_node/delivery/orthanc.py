"""The priority as a label on the study in Orthanc."""

from triage_node.delivery.channel import Channel
from triage_node.settings import Settings


def channels(settings: Settings) -> list[Channel]:
    return []
