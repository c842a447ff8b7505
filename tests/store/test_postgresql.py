"""A server that is shared, restarted, frozen or wrongly named."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Barrier

import pytest
from sqlalchemy import event, func, select, update
from sqlalchemy.dialects.postgresql import array

from benchmarks.worklist import fill
from tests.exams import admit, assessed, blank, claim, settle
from tests.nodes import free_port
from tests.postgres import PASSWORD, Postgres
from triage_node.errors import TriageError
from triage_node.logs import cause
from triage_node.settings import Settings
from triage_node.settings.loading import check_settings
from triage_node.store import (
    STORAGE_ERRORS,
    Store,
    cases,
    database,
    erasure,
    listing,
    postgresql,
    schema,
)
from triage_node.store.migrations import migrate

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)

COUNT = update(schema.origin).values(last_case=schema.origin.c.last_case + 1)


def count(store):
    with store.write() as db:
        db.execute(update(schema.origin).values(last_case=cases.last_key(db) + 1))


def counted(store):
    with store.read() as db:
        return cases.last_key(db)


def test_nodes_that_start_together_migrate_once_and_lose_no_update(tmp_path, database_url):
    together = Barrier(4)

    def node(_):
        with closing(Store(tmp_path, database_url)) as store:
            together.wait()
            migrate(store)
            for _ in range(20):
                count(store)
            together.wait(30)
            return counted(store)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(node, range(4))) == [80] * 4


def test_read_is_a_snapshot(store):
    with store.read() as db:
        assert cases.last_key(db) == 0
        count(store)
        assert cases.last_key(db) == 0
    assert counted(store) == 1


def test_writer_gives_up_on_a_lock_that_stays(store, database_url, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.05)
    with closing(Store(store.folder.root, database_url)) as other:
        with store.write(5), pytest.raises(STORAGE_ERRORS, match="lock timeout"):
            count(other)
        count(other)


def test_frozen_writer_loses_the_lock_and_commits_nothing(store, database_url, monkeypatch):
    with closing(Store(store.folder.root, database_url)) as other, ExitStack() as frozen:
        with monkeypatch.context() as patch:
            patch.setattr(postgresql, "IDLE_SECONDS", 0.5)
            frozen.enter_context(store.write()).execute(COUNT)
        count(other)
        with pytest.raises(STORAGE_ERRORS):
            frozen.close()
    assert counted(store) == 1


def test_frozen_server_is_given_up(store, monkeypatch):
    with monkeypatch.context() as patch, store.read() as db:
        pid = db.scalar(select(func.pg_backend_pid()))
        patch.setattr(db.connection.driver_connection, "patience", 0.2)
        os.kill(pid, signal.SIGSTOP)
        try:
            with pytest.raises(STORAGE_ERRORS, match="does not answer"):
                cases.last_key(db)
        finally:
            os.kill(pid, signal.SIGCONT)
    count(store)


def test_connections_are_bounded(store, monkeypatch):
    monkeypatch.setattr(store._engine.pool, "_timeout", 0.01)
    with ExitStack() as stack:
        for _ in range(postgresql.CONNECTIONS):
            stack.enter_context(store.read())
        with pytest.raises(STORAGE_ERRORS):
            counted(store)


def test_every_fault_of_a_restart_is_a_storage_error_and_passes(tmp_path, database_url):
    with Postgres() as server, closing(Store(tmp_path, server.database())) as store:
        migrate(store)
        for round_, end in enumerate((server.stop, server.crash), start=1):
            count(store)
            writing, reading = ExitStack(), ExitStack()
            writing.enter_context(store.write()).execute(COUNT)
            lazy = select(func.unnest(array([1, 2, 3]))).execution_options(yield_per=1)
            rows = reading.enter_context(reading.enter_context(store.read()).execute(lazy))
            counted(store)  # which leaves a connection in the pool
            end()
            for step in (writing.close, rows.all, lambda: count(store), lambda: counted(store)):
                with pytest.raises(STORAGE_ERRORS) as caught:
                    step()
                assert cause(caught.value).isprintable()
                assert PASSWORD not in str(caught.value)
            reading.close()
            server.start()
            assert counted(store) == round_
        server.restart()
        count(store)  # on a stale connection


def test_two_nodes_never_claim_the_same_job(store, database_url):
    ids = [admit(store, blank()) for _ in range(12)]
    with closing(Store(store.folder.root, database_url)) as other, ThreadPoolExecutor(4) as threads:
        assert sorted(job.film_id for job in threads.map(claim, [store, other] * 6)) == ids


def test_worklist_and_its_search_read_no_whole_table(store):
    fill(store, stored=2000, unread=10)
    steps = []

    def explain(_db, cursor, statement, parameters, *_):
        steps.extend(row[0] for row in cursor.execute(f"EXPLAIN {statement}", parameters))

    with store.write() as db:
        db.exec_driver_sql("ANALYZE")
        db.exec_driver_sql("SET LOCAL enable_seqscan = off")  # which suits so few rows
        event.listen(db, "before_cursor_execute", explain)
        clock = listing.Clock.at(time.time(), Settings())
        found = listing.page(db, listing.Filter(listing.State.READ, "a000505"), clock, 0, 50)
    assert found.study_ids == [505]
    assert "Seq Scan" not in (plan := "\n".join(steps))
    assert "by_state" in plan
    assert "Index Cond: ((accession_number >= 'A000505'" in plan


def test_scrub_leaves_nothing_in_the_tables_files(store, postgres, database_url):
    def traces():
        postgres.execute("CHECKPOINT")
        sql = "SELECT oid FROM pg_database WHERE datname = current_database()"
        folder = postgres.folder / "data" / "base" / str(postgres.execute(sql, database_url)[0][0])
        return [path for path in folder.iterdir() if b"FORGET-ME" in path.read_bytes()]

    settle(store, blank(PatientID="FORGET-ME"), assessed(), report_to=[])
    with store.write() as db:
        erasure.delete_rows(db, erasure.of_patient(db, "FORGET-ME", None))
    assert traces()
    assert store.scrub()
    assert not traces()


def test_wrong_settings_are_explained_without_the_password(tmp_path, postgres, database_url):
    place = f"127.0.0.1:{postgres.port}"
    latin = postgres.database("ENCODING LATIN1 TEMPLATE template0 LOCALE_PROVIDER libc")
    for url, message in {
        f"postgres://triage:sesame@{place}/postgres": "password authentication failed",
        f"postgresql://triage:sesame@127.0.0.1:{free_port()}/a": "Connection refused",
        postgres.url("absent"): '"absent" does not exist',
        latin: "encoding LATIN1",
        f"postgresql://triage:a@sesame@{place}/a": "percent-encoded",
        f"postgresql://triage:sesame/a@{place}/a": "percent-encoded",
        f"postgresql://triage:%sesame@{place}/a": "percent-encoded",
        f"mysql://triage:sesame@{place}/a": "must begin with postgresql://",
    }.items():
        with pytest.raises(TriageError, match=message) as caught:
            migrate(Store.of(check_settings({"data_dir": tmp_path, "database_url": url})))
        assert "sesame" not in str(caught.value)
    assert "sesame" not in repr(check_settings({"database_url": database_url}))


def test_missing_extra_is_named(tmp_path, database_url):
    with pytest.MonkeyPatch.context() as patch:  # undone before the database is dropped
        patch.delitem(sys.modules, postgresql.__name__)
        patch.setitem(sys.modules, "psycopg", None)
        with pytest.raises(TriageError, match=r"triage-node\[postgresql\]"):
            Store(tmp_path, database_url)
