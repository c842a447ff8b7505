"""Moving a data folder's database from SQLite to PostgreSQL, in one transaction."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import zip_longest
from typing import Any

from sqlalchemy import Connection, Row, Table, func, inspect, select

from triage_node.errors import TriageError
from triage_node.settings.storage import Storage
from triage_node.store import films, migrations, pairing
from triage_node.store.backend import LONG_SECONDS
from triage_node.store.database import Store
from triage_node.store.folder import DATABASE, sync
from triage_node.store.opening import existing_store
from triage_node.store.schema import metadata
from triage_node.store.text import shortened, storable

_BATCH = 500  # rows, of which the largest have some tens of kilobytes

# It is told of each table, with the number of its rows, once that has been verified.
Progress = Callable[[str, int], None]


def move(settings: Storage, progress: Progress) -> bool:
    """False if it had been done before. A second call completes one that was cut short."""
    root = settings.data_dir
    if not settings.database_url:
        raise TriageError("set database_url, or TRIAGE_DATABASE_URL, to the database to move to")
    if not pairing.has_sqlite(root):
        with existing_store(settings):
            pairing.confirm(root)
            return False
    with closing(Store(root)) as source, closing(Store.of(settings)) as target:
        if source.folder.is_occupied():
            raise TriageError(f"a node is using {root}; stop it first")
        with source.folder.occupied():
            with migrations.explained(source), source.write() as old:
                migrations.revision(source, old)
                migrations.upgrade(old)
            _close_alone(source)
            with migrations.explained(target):
                _transfer(source, target, progress)
            _close_alone(source)
            source.folder.database.replace(root / pairing.MOVED)
            sync(root)
            pairing.confirm(root)
    return True


def _transfer(source: Store, target: Store, progress: Progress) -> None:
    with source.write() as old, target.write(LONG_SECONDS) as new:
        if is_empty := not inspect(new).get_table_names():
            migrations.upgrade(new)
            _copy(old, new)
        elif migrations.revision(target, new) != migrations.revision(source, old):
            raise _not_empty(target)
        for table in metadata.sorted_tables:
            if (count := _count_if_same(old, new, table)) is None:
                fault = TriageError(f"nothing was moved: the copy of {table.name} differs")
                raise fault if is_empty else _not_empty(target)
            progress(table.name, count)
        pairing.propose(source.folder.root, films.first_start(new))


def _copy(old: Connection, new: Connection) -> None:
    for table in reversed(metadata.sorted_tables):
        new.execute(table.delete())  # what the migrations put there
    for table in metadata.sorted_tables:
        for rows in _batches(old, table):
            new.execute(table.insert(), [row._asdict() for row in rows])
        if (key := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, key.name)
            new.execute(select(func.setval(sequence, func.max(key))))
        new.exec_driver_sql(f'ANALYZE "{table.name}"')


def _count_if_same(old: Connection, new: Connection, table: Table) -> int | None:
    count = 0
    with closing(_batches(old, table)) as olds, closing(_batches(new, table)) as news:
        for before, after in zip_longest(olds, news, fillvalue=()):
            if len(before) != len(after) or not all(map(_is_same, before, after)):
                return None
            count += len(before)
    return count


def _is_same(before: Row[Any], after: Row[Any]) -> bool:
    return all(
        was == now or (isinstance(was, str) and now in (storable(was), storable(shortened(was))))
        for was, now in zip(before, after, strict=True)
    )


def _batches(db: Connection, table: Table) -> Generator[Sequence[Row[Any]], None, None]:
    ordered = table.select().order_by(*table.primary_key).execution_options(yield_per=_BATCH)
    with db.execute(ordered) as rows:
        yield from rows.partitions()


def _close_alone(source: Store) -> None:
    """SQLite removes its log when the last program closes the database."""
    source.close()
    if (source.folder.root / f"{DATABASE}-wal").exists():
        raise TriageError(f"another program has {source.name} open; end it first")


def _not_empty(target: Store) -> TriageError:
    return TriageError(f"nothing was moved: {target.name} is not empty; make a new one")
