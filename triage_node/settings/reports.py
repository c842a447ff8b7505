"""The settings that say where reports go, and what the PACS is asked."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from triage_node.peers import Destination
from triage_node.settings.kinds import Group, Seconds, each, table

Floors = Annotated[dict[str, Literal["stat", "high", "routine"]], BeforeValidator(table)]


class Reports(Group):
    """Reports."""

    pacs: Annotated[tuple[Destination, ...], each(Destination.parse)] = ()
    """Where reports go, each as `AET@HOST:PORT`. The first is also asked what it holds. With none,
    reports are kept and not sent."""
    lowest_priority: Floors = Field(default_factory=dict)
    """For an AE title in `pacs`, the least that it is sent: `stat`, `high` or `routine`."""
    silent: bool = False
    """Assess films, and send nothing."""
    quiet_seconds: Seconds = 30
    """How long after its last film a chest study with nothing to assess is reported as such."""
    retry_seconds: Seconds = 30
    """The longest wait between attempts at a delivery. Waits double from 1 s up to this."""
    catch_up_hours: Annotated[float, Field(ge=0, le=168)] = 12
    """How far back to ask the PACS for missed chest films. At most 168; 0 is off."""

    @property
    def archive(self) -> Destination | None:
        """The PACS that is asked what it holds."""
        return self.pacs[0] if self.pacs else None

    @model_validator(mode="after")
    def _named_pacs_exist(self) -> Self:
        if strays := self.lowest_priority.keys() - {pacs.ae_title for pacs in self.pacs}:
            raise ValueError(f"lowest_priority names {min(strays)!r}, which is no AE title in pacs")
        return self
