"""Opening the store, and its transactions."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, event, exc

from triage_node.errors import TriageError
from triage_node.settings.storage import Storage
from triage_node.store import pairing
from triage_node.store.backend import LOCK_SECONDS, Backend, traces_remain
from triage_node.store.folder import DataFolder
from triage_node.store.sqlite import Sqlite
from triage_node.store.text import storable

# A full disk, or a database that is locked, busy or away: no film's fault, and worth another try.
STORAGE_ERRORS = (OSError, exc.OperationalError, exc.TimeoutError)


class Store:
    """The database is SQLite in the data folder, or with a URL one that several nodes can share."""

    def __init__(self, data_dir: Path, database_url: str | None = None) -> None:
        self.folder = DataFolder(data_dir)
        self._backend = _backend(self.folder, database_url)
        self._engine = self._backend.engine
        self.name = self._backend.name
        event.listen(self._engine, "begin", self._begin)
        event.listen(self._engine, "before_cursor_execute", _make_storable, retval=True)

    @classmethod
    def of(cls, settings: Storage) -> Self:
        url = settings.database_url
        return cls(settings.data_dir, url.get_secret_value() if url else None)

    @property
    def is_shared(self) -> bool:
        """Whether other nodes may be using it too."""
        return not isinstance(self._backend, Sqlite)

    def read(self) -> AbstractContextManager[Connection]:
        """A snapshot, which neither waits for a writer nor holds one up."""
        return self._engine.connect()

    @contextmanager
    def write(self, patience: float | None = None) -> Iterator[Connection]:
        """A transaction, which is on disk when the block ends. No other runs beside it.

        After a storage error it may still have been committed, with only the answer lost.
        """
        deadline = time.monotonic() + (patience or LOCK_SECONDS)
        with (
            self._backend.turn(deadline),
            self._engine.connect() as db,
            db.execution_options(write_by=deadline).begin(),
        ):
            yield db

    def insist(self, change: Callable[[Connection], None], give_up: Callable[[], bool]) -> None:
        """Commit a change, and wait out a locked database or a full disk to do so."""
        while True:
            try:
                with self.write() as db:
                    return change(db)
            except STORAGE_ERRORS:
                if give_up():
                    raise
                time.sleep(1)

    def size_in_folder(self) -> int:
        """The bytes that the database takes of the data folder's disk."""
        return self._backend.size()

    def scrub(self) -> bool:
        """Leave nothing of deleted rows. False if the database is too large to rewrite just now."""
        rewritten = self._backend.scrub()
        if (old := self.folder.root / pairing.MOVED).exists():
            raise traces_remain(f"delete {old}, which is from before the move")
        return rewritten

    def close(self) -> None:
        self._engine.dispose()

    def _begin(self, db: Connection) -> None:
        if (deadline := db.get_execution_options().get("write_by")) is None:
            self._backend.begin_read(db)
        else:
            self._backend.begin_write(db, deadline - time.monotonic())


def _make_storable(
    _db: Connection, _cursor: object, statement: str, parameters: Any, *_: object
) -> tuple[str, Any]:
    return statement, storable(parameters)


def _backend(folder: DataFolder, url: str | None) -> Backend:
    if url is None:
        if not pairing.has_sqlite(folder.root):
            pairing.check_for_sqlite(folder.root)  # before a file is made
        return Sqlite(folder)
    try:
        from triage_node.store.postgresql import Postgresql
    except ImportError:
        raise TriageError(
            "database_url needs the extra triage-node[postgresql], which installs psycopg"
        ) from None
    return Postgresql(folder, url)
