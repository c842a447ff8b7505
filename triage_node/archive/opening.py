"""A node's archive, for a program that runs beside the node or without it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from triage_node.archive.search import Archive
from triage_node.errors import TriageError
from triage_node.model.file import load_model
from triage_node.model.model import Model
from triage_node.settings.loading import load_settings
from triage_node.settings.storage import Storage
from triage_node.store import cases, pairing
from triage_node.store.opening import existing_store


@contextmanager
def open_archive(data_dir: str | Path | Storage, model: Model | None = None) -> Iterator[Archive]:
    """The cases of a data folder, ready to be searched. The model must be the node's.

    A folder's PostgreSQL is named by TRIAGE_DATABASE_URL, or by settings given in its place.
    """
    where = data_dir if isinstance(data_dir, Storage) else Storage(data_dir=Path(data_dir))
    if pairing.is_marked(where.data_dir) and not where.database_url:
        where = load_settings(data_dir=where.data_dir)
    with existing_store(where) as store:
        archive = Archive(store, model or load_model())
        with store.read() as db:
            present = cases.dictionaries(db)
        if present and archive.model.encoder.identity not in present:
            raise TriageError(
                f"the cases in {where.data_dir} were encoded by another model; name that one, "
                "or run the node with this one until it has encoded them again"
            )
        archive.feed.catch_up()
        yield archive
