"""The settings that say what is on the worklist, and in which order."""

from typing import Annotated

from pydantic import Field

from triage_node.settings.kinds import Group

Span = Annotated[float, Field(gt=0, le=100_000)]


class Worklist(Group):
    max_wait_minutes: Span = 120
    """A study that has waited longer moves above all but the `stat` ones. Set it to about 60 times
    the mean time between one read study and the next."""
    expire_hours: Span = 24
    """How long an unread study stays on the list."""
    prior_hours: Span = 24
    """A film that was taken longer than this before it arrived is a prior. It is listed apart, and
    alerts nobody."""
