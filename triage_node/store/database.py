"""Opening the store, and its transactions. All that is particular to SQLite is here."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import OperationalError

from triage_node.errors import TriageError
from triage_node.store.folder import DataFolder
from triage_node.store.turns import Turns

# A full disk or a locked database: no fault of a film's, and worth another try.
STORAGE_ERRORS = (OSError, OperationalError)

# How long a write waits for another. Orthanc waits 10 s for a status, and should get one.
LOCK_SECONDS = 8
_BRIEF = 200 << 20  # bytes of database that can be rewritten well within that time


class Store:
    def __init__(self, data_dir: Path) -> None:
        self.folder = DataFolder(data_dir)
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.folder.database)),
            connect_args={"timeout": LOCK_SECONDS, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", _begin)
        self._turns = Turns(data_dir)

    def read(self) -> AbstractContextManager[Connection]:
        """A snapshot, which neither waits for a writer nor holds one up."""
        return self._engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, which is on disk when the block ends."""
        deadline = time.monotonic() + LOCK_SECONDS
        with (
            self._turns.turn(deadline),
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

    def scrub(self) -> bool:
        """Leave nothing of deleted rows. False if the database is too large to rewrite just now.

        `secure_delete` zeroes the rows, but not the odd copy that an index left in a page when it
        was rebalanced. Only VACUUM removes those, and it locks a running node out meanwhile.
        """
        rewrite = self.folder.database.stat().st_size < _BRIEF or not self.folder.is_occupied()
        with closing(self._engine.raw_connection()) as connection:
            cursor = connection.cursor()
            try:
                if rewrite:
                    private = str(self.folder.spool).replace("'", "''")
                    cursor.execute(f"PRAGMA temp_store_directory = '{private}'")
                    cursor.execute("VACUUM")
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                fault = "a query is reading it" if cursor.fetchall()[0][0] else None
            except sqlite3.OperationalError as error:
                fault = str(error)
        if fault:
            raise TriageError(f"the database may keep traces ({fault}); run the command again")
        return rewrite

    def close(self) -> None:
        self._engine.dispose()


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    connection.execute("PRAGMA case_sensitive_like = ON")  # as in DICOM, and an index can serve it


def _begin(db: Connection) -> None:
    if (deadline := db.get_execution_options().get("write_by")) is None:
        db.exec_driver_sql("BEGIN")
        return
    _wait_at_most(db, deadline - time.monotonic())  # for a program that takes no turns
    try:
        # A transaction that reads first and takes the write lock later fails instead of waiting.
        db.exec_driver_sql("BEGIN IMMEDIATE")
    finally:
        _wait_at_most(db, LOCK_SECONDS)


def _wait_at_most(db: Connection, seconds: float) -> None:
    with closing(db.connection.cursor()) as cursor:
        cursor.execute(f"PRAGMA busy_timeout = {max(0, round(1000 * seconds))}")
