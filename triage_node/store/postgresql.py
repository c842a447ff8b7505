"""All that is particular to PostgreSQL. As on SQLite, there is one writer at a time."""

import re
from contextlib import closing

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

from triage_node.errors import TriageError
from triage_node.store import dialect
from triage_node.store.backend import BRIEF_BYTES, LOCK_SECONDS, traces_remain
from triage_node.store.folder import DataFolder
from triage_node.store.turns import Queue

CONNECTIONS = 10  # at most, in one process
IDLE_SECONDS = 6  # a writer that is silent for longer is ended, before those behind it give up
WRITE_LOCK = int.from_bytes(b"triage")

# The URL may set others. With these, a server that has vanished is given up within seconds.
_DEFAULTS = {
    "application_name": "triage-node",
    "connect_timeout": 4,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 4,
    "tcp_user_timeout": 6000,
}
# The server does the same for a node that has vanished, and confirms only what is on its disk.
_SESSION = f"""
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5;
SET tcp_user_timeout = '20s'; SET lock_timeout = '{LOCK_SECONDS}s'; SET jit = off;
SET extra_float_digits = 3;
SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_TABLES = """
SELECT oid::regclass::text, pg_total_relation_size(oid) FROM pg_class
WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace
"""


class Postgresql:
    def __init__(self, folder: DataFolder, url: str) -> None:
        self._folder = folder
        given = _parsed(url)
        place = ":".join(given[key] for key in ("host", "port") if key in given)
        self.name = f"the PostgreSQL database {place}/{given.get('dbname', '')}"
        # Plans are made for the values at hand, which partial indexes and LIKE depend on.
        fixed = {"autocommit": True, "client_encoding": "utf8", "prepare_threshold": None}
        self.engine = create_engine(
            dialect.URL,
            connect_args=_DEFAULTS | given | fixed,
            pool_size=CONNECTIONS,
            max_overflow=0,
            pool_timeout=LOCK_SECONDS,
            pool_pre_ping=True,
            pool_use_lifo=True,
            hide_parameters=True,
            use_native_hstore=False,
        )
        event.listen(self.engine, "connect", self._configure, insert=True)
        event.listen(self.engine, "handle_error", _classify)
        self.turn = Queue().turn  # so that waiting writers do not take every connection

    def begin_read(self, db: Connection) -> None:
        db.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def begin_write(self, db: Connection, seconds: float) -> None:
        # A snapshot for the whole transaction would date from before the wait for the lock.
        db.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE;"
            f"SET LOCAL idle_in_transaction_session_timeout = '{IDLE_SECONDS}s';"
            f"SET LOCAL lock_timeout = {max(1, round(1000 * seconds))};"
            f"SELECT pg_advisory_xact_lock({WRITE_LOCK});"
            f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'"
        )

    def size(self) -> int:
        return 0

    def scrub(self) -> bool:
        return True

    def _configure(self, connection: psycopg.Connection, _record: object) -> None:
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise TriageError(
                f"{self.name} has the encoding {encoding}, which cannot hold every name; "
                "make it with `createdb --encoding UTF8 --locale C --template template0`"
            )
        connection.execute(_SESSION)


def _parsed(url: str) -> dict[str, str]:
    """A stray @ or / makes a part of the password a host or a port, which errors would quote."""
    try:
        given = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, ValueError):
        given = None
    if (
        given is None
        or any("@" in given.get(key, "") for key in ("host", "dbname"))
        or not re.fullmatch(r"[0-9,]*", given.get("port", ""))
    ):
        raise TriageError(
            "setting database_url: must be postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with any @ / ? or % in the password percent-encoded"
        )
    return given


def _classify(context: ExceptionContext) -> OperationalError | None:
    """The driver files these elsewhere, though they are the server's faults and not a film's."""
    error = context.original_exception
    kinds = psycopg.InternalError, psycopg.InterfaceError, psycopg.errors.InsufficientPrivilege
    if isinstance(error, kinds) and not context.is_pre_ping:
        return OperationalError(None, None, error, connection_invalidated=context.is_disconnect)
    return None
