"""The settings that say where the node keeps things, and for how long."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from triage_node.settings.kinds import Group, Location


def _check_url(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
        raise ValueError("must begin with postgresql://; leave it out for SQLite in data_dir")
    return url


class Storage(Group):
    """Storage."""

    data_dir: Location = Path("~/.local/share/triage-node")
    """Holds the films and, without `database_url`, the database, which needs a local disk."""
    database_url: Annotated[SecretStr, AfterValidator(_check_url)] | None = None
    """`postgresql://USER:PASSWORD@HOST/DATABASE`, for nodes that share it and `data_dir`."""
    keep_days: Annotated[float, Field(ge=0)] = 14
    """How long a received file is kept at least."""
    delete_by_age: bool = False
    """Then delete it without asking whether the PACS holds it."""
