"""All that is particular to SQLite."""

import sqlite3
from contextlib import closing

from sqlalchemy import URL, Connection, create_engine, event

from triage_node.errors import TriageError
from triage_node.store.backend import BRIEF_BYTES, LOCK_SECONDS, traces_remain
from triage_node.store.folder import DataFolder
from triage_node.store.turns import Turns


class Sqlite:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self.name = str(folder.database)
        try:
            # Closing a descriptor drops a process's SQLite locks, so an old file is not opened.
            folder.database.touch(0o600, exist_ok=False)
        except FileExistsError:
            pass
        except OSError as error:
            raise TriageError(f"cannot make {self.name}: {error.strerror}") from None
        self.engine = create_engine(
            URL.create("sqlite", database=self.name),
            connect_args={"timeout": LOCK_SECONDS, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _configure)
        self.turn = Turns(folder.root).turn

    def begin_read(self, db: Connection) -> None:
        db.exec_driver_sql("BEGIN")

    def begin_write(self, db: Connection, seconds: float) -> None:
        _wait_at_most(db, seconds)  # for a program that takes no turns
        try:
            # A transaction that reads first and takes the write lock later fails at once.
            db.exec_driver_sql("BEGIN IMMEDIATE")
        finally:
            _wait_at_most(db, LOCK_SECONDS)

    def size(self) -> int:
        return self._folder.database.stat().st_size

    def scrub(self) -> bool:
        """`secure_delete` zeroes the rows, but not the odd copy that an index left in a page when
        it was rebalanced. Only VACUUM removes those, and it locks a running node out meanwhile.
        """
        rewrite = self.size() < BRIEF_BYTES or not self._folder.is_occupied()
        with closing(self.engine.raw_connection()) as connection:
            cursor = connection.cursor()
            try:
                if rewrite:
                    private = str(self._folder.spool).replace("'", "''")
                    cursor.execute(f"PRAGMA temp_store_directory = '{private}'")
                    cursor.execute("VACUUM")
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                fault = "a query is reading it" if cursor.fetchall()[0][0] else None
            except sqlite3.OperationalError as error:
                fault = str(error)
        if fault:
            raise traces_remain(fault)
        return rewrite


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    connection.execute("PRAGMA case_sensitive_like = ON")  # as in DICOM, and an index can serve it


def _wait_at_most(db: Connection, seconds: float) -> None:
    with closing(db.connection.cursor()) as cursor:
        cursor.execute(f"PRAGMA busy_timeout = {max(0, round(1000 * seconds))}")
