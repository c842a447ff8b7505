"""Brings a database up to date. It stands apart, so that workers start without Alembic."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from triage_node.errors import TriageError
from triage_node.store import films, pairing
from triage_node.store.backend import LONG_SECONDS
from triage_node.store.database import Store


def migrate(store: Store) -> None:
    """Of nodes that start together one does the work, and the others wait for it."""
    root = store.folder.root
    with explained(store):
        with store.read() as db:
            is_behind = not is_current(store, db)
        if is_behind:
            with store.write(LONG_SECONDS if store.is_shared else None) as db:
                is_new = revision(store, db) is None
                check_pair(store, db, root)
                upgrade(db)
                if is_new and store.is_shared:
                    pairing.propose(root, films.first_start(db))
        with store.read() as db:
            check_pair(store, db, root)
    pairing.confirm(root)


def upgrade(db: Connection) -> None:
    config = _config()
    config.attributes["connection"] = db
    command.upgrade(config, "head")


def revision(store: Store, db: Connection) -> str | None:
    """None for an empty database. One that this version does not know is refused."""
    found = MigrationContext.configure(db).get_current_revision()
    known = ScriptDirectory.from_config(_config()).walk_revisions()
    if found and found not in (script.revision for script in known):
        raise TriageError(f"{store.name} is from a later version of triage-node")
    return found


def is_current(store: Store, db: Connection) -> bool:
    return revision(store, db) == ScriptDirectory.from_config(_config()).get_current_head()


def check_pair(store: Store, db: Connection, root: Path) -> None:
    """Refuse a data folder that does not belong with this database."""
    is_empty = revision(store, db) is None
    if store.is_shared:
        pairing.check_for_postgresql(root, store.name, None if is_empty else films.first_start(db))
    else:
        pairing.check_for_sqlite(root)


@contextmanager
def explained(store: Store) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        cause = " ".join(str(error.orig).split())
        raise TriageError(f"cannot use {store.name}: {cause}") from None


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "triage_node.store:migrations")
    return config
