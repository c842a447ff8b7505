"""What the store needs of a database. All other SQL is the same on SQLite and on PostgreSQL."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection, Engine

from triage_node.errors import TriageError

# How long a write waits for another. Orthanc waits 10 s for a status, and should get one.
LOCK_SECONDS = 8
BRIEF_BYTES = 200 << 20  # of database, which can be rewritten well within that time
LONG_SECONDS = 3600  # for work on the whole database


class Backend(Protocol):
    engine: Engine
    name: str  # for messages, so it holds no password

    def turn(self, deadline: float) -> AbstractContextManager[None]:
        """Puts waiting writers in order. The deadline is by `time.monotonic`."""

    def begin_read(self, db: Connection) -> None:
        """Begin a transaction that sees one snapshot."""

    def begin_write(self, db: Connection, seconds: float) -> None:
        """Begin the only transaction that may write, after waiting at most so long for another."""

    def size(self) -> int:
        """In bytes, of what the database takes in the data folder."""

    def scrub(self) -> bool:
        """Leave nothing of deleted rows. False if the database is too large to rewrite just now."""


def traces_remain(fault: str) -> TriageError:
    return TriageError(f"the database may keep traces ({fault}); run the command again")
