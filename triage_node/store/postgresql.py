"""All that is particular to PostgreSQL. As on SQLite, there is one writer at a time."""

import re
import time
from contextlib import closing
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

from triage_node.errors import TriageError
from triage_node.store import dialect, patience
from triage_node.store.backend import BRIEF_BYTES, LOCK_SECONDS, LONG_SECONDS, traces_remain
from triage_node.store.folder import DataFolder
from triage_node.store.turns import Queue

CONNECTIONS = 10  # at most, in one process
IDLE_SECONDS = 6  # a writer that is silent for longer is ended, before those behind it give up
ANSWER_SECONDS = 4  # that a write may take beyond its wait for a lock
QUERY_SECONDS = 60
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
_SERVER_FAULTS = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.InternalError,  # such as an idle writer's end, or a standby that is read-only
    psycopg.errors.InsufficientPrivilege,
    psycopg.errors.UndefinedTable,
    psycopg.errors.UndefinedColumn,  # a later version has migrated the database
)
_TABLES = """
SELECT oid::regclass::text, pg_total_relation_size(oid) FROM pg_class
WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace
"""
_OLDER = """
SELECT pid FROM pg_stat_activity
WHERE datname = current_database() AND age(backend_xmin) >= age(%s::xid)
    AND pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker'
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
            creator=lambda: self._connect(_DEFAULTS | given | fixed),
            pool_size=CONNECTIONS,
            max_overflow=0,
            pool_timeout=LOCK_SECONDS,
            pool_pre_ping=True,
            pool_use_lifo=True,
            hide_parameters=True,
            use_native_hstore=False,
        )
        event.listen(self.engine, "checkin", _forget_patience)
        event.listen(self.engine, "handle_error", _classify)
        self.turn = Queue().turn  # so that waiting writers do not take every connection

    def begin_read(self, db: Connection) -> None:
        db.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        _driver(db).patience = QUERY_SECONDS

    def begin_write(self, db: Connection, seconds: float) -> None:
        _driver(db).patience = max(seconds, LOCK_SECONDS) + ANSWER_SECONDS
        idle = IDLE_SECONDS if seconds <= LOCK_SECONDS else QUERY_SECONDS  # a migration pauses
        # A snapshot for the whole transaction would date from before the wait for the lock.
        db.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE;"
            f"SET LOCAL idle_in_transaction_session_timeout = '{idle}s';"
            f"SET LOCAL lock_timeout = {max(1, round(1000 * seconds))};"
            f"SELECT pg_advisory_xact_lock({WRITE_LOCK});"
            f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'"
        )

    def size(self) -> int:
        return 0

    def scrub(self) -> bool:
        """The tables are written anew. The server's write-ahead log is beyond a client's reach."""
        with closing(self.engine.raw_connection()) as pooled:
            connection = cast(patience.Connection, pooled.driver_connection)
            connection.patience = LONG_SECONDS
            try:
                _outlast_snapshots(connection)
                sizes = dict(connection.execute(_TABLES).fetchall())
                rewrite = sum(sizes.values()) < BRIEF_BYTES or not self._folder.is_occupied()
                # The planner's statistics quote values, too.
                connection.execute(f"VACUUM (FULL {rewrite}, ANALYZE) {', '.join(sizes)}")
            except psycopg.Error as error:
                raise traces_remain(str(error)) from None
        return rewrite

    def _connect(self, parameters: dict[str, Any]) -> patience.Connection:
        connection = patience.Connection.connect(**parameters)
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise TriageError(
                f"{self.name} has the encoding {encoding}, which cannot hold every name; "
                "make it with `createdb --encoding UTF8 --locale C --template template0`"
            )
        connection.execute(_SESSION)
        return connection


def _driver(db: Connection) -> patience.Connection:
    return cast(patience.Connection, db.connection.driver_connection)


def _forget_patience(connection: patience.Connection | None, _record: object) -> None:
    if connection:
        vars(connection).pop("patience", None)


def _outlast_snapshots(connection: patience.Connection) -> None:
    """A deleted row is kept for as long as an older query could see it."""
    ((now,),) = connection.execute("SELECT pg_current_xact_id()::xid::text")
    deadline = time.monotonic() + LOCK_SECONDS
    while connection.execute(_OLDER, [now]).fetchall():
        if time.monotonic() > deadline:
            raise traces_remain("a query is reading it")
        time.sleep(0.05)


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
    """The server's faults become one kind, with one line of text that quotes no row."""
    error = context.original_exception
    if context.is_pre_ping or not isinstance(error, _SERVER_FAULTS):
        return None
    brief = psycopg.OperationalError(" ".join(str(error).partition("\n")[0].split()))
    return OperationalError(None, None, brief, connection_invalidated=context.is_disconnect)
