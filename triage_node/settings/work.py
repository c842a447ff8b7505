"""The settings that say how films are assessed."""

import os
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from triage_node.settings.kinds import Group, Location, Seconds, each


class Work(Group):
    """Assessing films."""

    model: Location | None = None
    """A file from `triage-node train`, in place of the bundled model."""
    urgent: Annotated[tuple[str, ...], each(str), Field(min_length=1)] | None = None
    """The findings that raise a film's priority, in place of the model's list."""
    workers: NonNegativeInt = Field(min(4, os.cpu_count() or 1), title="the cores, at most 4")
    """How many films are assessed at once, each in its own process. `index` starts as many of its
    own. 0 is for a node that leaves them to [other machines](cluster.md)."""
    worker_megabytes: PositiveInt = 2048
    """The resident memory at which a busy worker is ended, as if it had crashed."""
    attempts: PositiveInt = 3
    """How often a film may crash or hang a worker before it is set aside."""
    film_seconds: Seconds = 60
    """How long a worker may take over one film before it counts as hung."""
    lease_seconds: Seconds = 15
    """How soon a film is taken up again after the node was killed, or its result could not be
    written. Among several nodes, also how soon another leads."""
    log_level: Literal["info", "warning", "error"] = "info"
    """`info`, `warning` or `error`."""
