"""The settings that say where the node keeps things, and for how long."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from triage_node.settings.kinds import Group, Location


class Storage(Group):
    """Storage."""

    data_dir: Location = Path("~/.local/share/triage-node")
    """Holds the films and the database. It must be on a local disk."""
    keep_days: Annotated[float, Field(ge=0)] = 14
    """How long a received file is kept at least."""
    delete_by_age: bool = False
    """Then delete it without asking whether the PACS holds it."""
