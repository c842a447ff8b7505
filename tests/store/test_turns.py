import fcntl
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy.exc import OperationalError

from tests.nodes import wait_for
from triage_node.store import Store, database
from triage_node.store.folder import try_lock

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def waiting(store):
    return store._backend.turn.__self__._threads._threads


def write(store, name, order):
    with store.write():
        order.append(name)


def test_threads_write_in_the_order_of_their_arrival(store):
    order = []
    with ThreadPoolExecutor(8) as threads:
        with store.write():
            for number in range(8):
                threads.submit(write, store, number, order)
                wait_for(lambda number=number: len(waiting(store)) == number + 2)
        write(store, "again", order)
    assert order == [*range(8), "again"]


def test_busy_process_does_not_overtake_one_that_waits(store):
    def is_waiting():
        with (store.folder.root / "next.lock").open() as file:
            return not try_lock(file.fileno(), fcntl.LOCK_EX)

    order = []
    with closing(Store(store.folder.root)) as other, ThreadPoolExecutor(1) as threads:
        with store.write():
            threads.submit(write, other, "waiting", order)
            wait_for(is_waiting)
        write(store, "busy", order)
    assert order == ["waiting", "busy"]


def test_writers_give_up_on_a_lock_that_stays_and_leave_the_queue_clear(store, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.05)
    order = []
    with closing(Store(store.folder.root)) as other, store.write():
        for writer in (store, other):
            with pytest.raises(OperationalError, match="locked"):
                write(writer, "too soon", order)
    with closing(sqlite3.connect(store.folder.database)) as stranger:
        stranger.execute("BEGIN IMMEDIATE")
        with pytest.raises(OperationalError, match="locked"):
            write(store, "too soon", order)
    write(store, "afterwards", order)
    assert order == ["afterwards"]
    assert not waiting(store)
