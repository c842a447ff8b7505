"""Brings a database up to date. It stands apart, so that workers start without Alembic."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.exc import DatabaseError

from triage_node.errors import TriageError
from triage_node.store.database import Store


def migrate(store: Store) -> None:
    config = Config()
    config.set_main_option("script_location", "triage_node.store:migrations")
    try:
        with store.write() as db:
            config.attributes["connection"] = db
            command.upgrade(config, "head")
    except DatabaseError as error:
        raise TriageError(f"cannot use {store.folder.database}: {error.orig}") from None
    except CommandError as error:
        raise TriageError(
            f"{store.folder.database} is from a later version of triage-node: {error}"
        ) from None
