import threading
import time
from contextlib import closing

import pytest
from sqlalchemy import update

from tests.nodes import wait_for
from triage_node.errors import TriageError
from triage_node.housekeeping.membership import Membership
from triage_node.settings import Settings
from triage_node.store import Store, schema

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def enrolled(store, serves=True, model="a", **settings):
    """Its thread is not started, so it renews only when it is stepped."""
    member = Membership(store, Settings(**settings), model, serves=serves)
    member.enrol(threading.Event())
    return member


def leading(*members):
    for member in members:
        member.step()
    return [member.leads() for member in members]


def test_eldest_node_leads_and_the_next_takes_over_as_soon_as_it_leaves(store):
    first, worker, second = enrolled(store), enrolled(store, serves=False), enrolled(store)
    assert leading(first, worker, second) == [True, False, False]
    first.leave()
    assert (first.leads(), leading(worker, second)) == (False, [False, True])


def test_stalled_leader_knows_first_that_its_lead_is_over_and_comes_back_last(store):
    stalled, second = enrolled(store, lease_seconds=2), enrolled(store)
    wait_for(lambda: leading(second) == [True])
    assert not stalled.leads()
    assert leading(stalled, second) == [False, True]


def test_clock_that_is_an_hour_ahead_takes_no_lead(store, monkeypatch):
    first, true_time = enrolled(store), time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + 3600)
    second = enrolled(store)
    assert leading(second, first) == [False, True]
    assert second.clock_offset == pytest.approx(3600, abs=30)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({}, "destinations"),
        ({"pacs": "A@a:1", "silent": True}, "silent"),
        ({"pacs": "A@a:1", "lowest_priority": {"A": "stat"}}, "lowest_priority"),
    ],
)
def test_worker_machine_that_would_route_otherwise_stands_aside(store, settings, named):
    enrolled(store, pacs="A@a:1")
    assert enrolled(store, serves=False, **settings).trouble.endswith(f"differs in: {named}")
    assert enrolled(store, serves=False, pacs="A@a:1").may_work()


def test_worker_machine_waits_for_a_node_and_needs_its_folder(store, database_url, tmp_path):
    worker = enrolled(store, serves=False)
    assert worker.trouble == "no node is running"
    enrolled(store)
    worker.step()
    assert worker.may_work()
    with closing(Store(tmp_path / "unmounted", database_url)) as elsewhere:
        assert enrolled(elsewhere, serves=False).trouble.endswith("differs in: data folder")
    store.folder.root.rename(tmp_path / "gone")
    worker.step()
    assert worker.trouble == "the data folder cannot be read"


def test_node_with_other_destinations_is_refused_even_just_after_an_outage(store):
    running = enrolled(store, pacs="A@a:1", lease_seconds=1)
    with store.write() as db:
        db.execute(update(schema.members).values(until=schema.members.c.until - 60))
    threading.Timer(1, running.step).start()
    with pytest.raises(TriageError, match="differs in: destinations"):
        enrolled(store)


def test_dead_node_gives_way_to_new_destinations_and_stands_aside_if_it_returns(store):
    old = enrolled(store, pacs="A@old:1", lease_seconds=0.5)
    new = enrolled(store, pacs="A@new:1", lease_seconds=2)
    assert leading(new, old) == [True, False]
    assert "destinations" in old.trouble


def test_model_is_unanimous_only_when_the_worker_machines_have_it_too(store):
    node, worker = enrolled(store, model="new"), enrolled(store, serves=False, model="old")
    node.step()
    assert not node.is_unanimous
    worker.leave()
    node.step()
    assert node.is_unanimous
