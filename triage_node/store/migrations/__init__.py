"""Brings a database up to date. It stands apart, so that workers start without Alembic."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from triage_node.errors import TriageError
from triage_node.settings.storage import Storage
from triage_node.store import films, pairing
from triage_node.store.backend import LONG_SECONDS
from triage_node.store.database import Store
from triage_node.store.folder import DATABASE


def migrate(store: Store) -> None:
    """Of nodes that start together one does the work, and the others wait for it."""
    root = store.folder.root
    with explained(store):
        with store.read() as db:
            is_current = revision(store, db) == _head()
        if not is_current:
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


@contextmanager
def existing_store(settings: Storage) -> Iterator[Store]:
    """For a command that runs beside the node. It makes no new store, and migrates none."""
    root = settings.data_dir
    try:
        (root if pairing.is_marked(root) else root / DATABASE).stat()
    except OSError as error:
        raise TriageError(
            f"there is no node's data in {root}: {error.strerror}; give --data-dir or --config"
        ) from None
    with closing(Store.of(settings)) as store, explained(store):
        with store.read() as db:
            check_pair(store, db, root)
            if revision(store, db) != _head():
                raise TriageError(f"{store.name} is from another version of triage-node")
        yield store


@contextmanager
def new_or_existing_store(settings: Storage) -> Iterator[Store]:
    """An older store is left for the node to migrate, since an older node may be using it."""
    with closing(Store.of(settings)) as store, explained(store):
        with store.read() as db:
            is_new = revision(store, db) is None
        if is_new:
            migrate(store)
    with existing_store(settings) as store:
        yield store


def revision(store: Store, db: Connection) -> str | None:
    """None for an empty database. One that this version does not know is refused."""
    found = MigrationContext.configure(db).get_current_revision()
    known = ScriptDirectory.from_config(_config()).walk_revisions()
    if found and found not in (script.revision for script in known):
        raise TriageError(f"{store.name} is from a later version of triage-node")
    return found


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


def _head() -> str | None:
    return ScriptDirectory.from_config(_config()).get_current_head()


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "triage_node.store:migrations")
    return config
