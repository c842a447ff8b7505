"""The store, as a command that runs beside the node opens it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from triage_node.errors import TriageError
from triage_node.settings.storage import Storage
from triage_node.store import pairing
from triage_node.store.database import Store
from triage_node.store.folder import DATABASE
from triage_node.store.migrations import check_pair, explained, is_current, migrate, revision


@contextmanager
def existing_store(settings: Storage) -> Iterator[Store]:
    """It makes no new store, and migrates none."""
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
            if not is_current(store, db):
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
