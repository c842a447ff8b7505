"""A Secondary Capture of the flags and their evidence, for viewers that hide reports."""

from triage_node.delivery.channel import Channel
from triage_node.settings import Settings


def channels(settings: Settings) -> list[Channel]:
    return []
