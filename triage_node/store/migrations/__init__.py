"""Brings a database up to date. It stands apart, so that workers start without Alembic."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy.exc import DatabaseError

from triage_node.errors import TriageError
from triage_node.settings.storage import Storage
from triage_node.store.database import Store
from triage_node.store.folder import DATABASE


def migrate(store: Store) -> None:
    config = _config()
    try:
        with _explained(store), store.write() as db:
            config.attributes["connection"] = db
            command.upgrade(config, "head")
    except CommandError as error:
        raise TriageError(
            f"{store.name} is from a later version of triage-node: {error}"
        ) from None


@contextmanager
def existing_store(settings: Storage) -> Iterator[Store]:
    """For a command that runs beside the node. It makes no new store, and migrates none."""
    data_dir = settings.data_dir
    try:
        (data_dir if settings.database_url else data_dir / DATABASE).stat()
    except OSError as error:
        raise TriageError(
            f"there is no node's data in {data_dir}: {error.strerror}; give --data-dir or --config"
        ) from None
    with closing(Store.of(settings)) as store, _explained(store):
        if _revision(store) != ScriptDirectory.from_config(_config()).get_current_head():
            raise TriageError(f"{store.name} is from another version of triage-node")
        yield store


@contextmanager
def new_or_existing_store(settings: Storage) -> Iterator[Store]:
    """An older store is left for the node to migrate, since an older node may be using it."""
    with closing(Store.of(settings)) as store, _explained(store):
        if _revision(store) is None:
            migrate(store)
    with existing_store(settings) as store:
        yield store


def _revision(store: Store) -> str | None:
    with store.read() as db:
        return MigrationContext.configure(db).get_current_revision()


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "triage_node.store:migrations")
    return config


@contextmanager
def _explained(store: Store) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        raise TriageError(f"cannot use {store.name}: {error.orig}") from None
