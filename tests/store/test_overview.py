from dataclasses import replace

import pytest

from tests.exams import admit, assessed, blank, chest, settle
from triage_node.model.assessment import Priority
from triage_node.store import retention
from triage_node.store.folder import Disk
from triage_node.store.overview import DAY, survey


def test_new_store_has_nothing_to_tell(store):
    seen = survey(store, now=0)
    assert (seen.queued, seen.queued_since, seen.last_film_at, seen.days_left) == (0, *[None] * 3)


def test_queue_and_the_last_days_priorities_are_counted(store):
    settle(store, blank(), assessed(Priority.STAT))
    admit(store, blank(), now=10)
    admit(store, blank(), now=20)
    seen = survey(store, now=30)
    assert (seen.queued, seen.queued_since, seen.last_film_at) == (2, 10, 20)
    assert seen.last_day[Priority.STAT] == 1
    assert survey(store, now=2 * DAY).last_day[Priority.STAT] == 0


def test_days_left_go_by_what_came_less_what_was_deleted(store):
    film = chest()
    ids = [admit(store, chest(), now=day * DAY) for day in range(4)]
    seen = survey(store, now=4 * DAY)
    assert seen.bytes_a_day == pytest.approx(len(film.PixelData), rel=0.1)
    roomy = Disk(total=2**40, free=2**30 + round(10 * seen.bytes_a_day))
    assert replace(seen, disk=roomy).days_left == pytest.approx(10)
    with store.write() as db:
        retention.mark_deleted(db, ids[:2], now=4 * DAY)
    assert survey(store, 4 * DAY).bytes_a_day == pytest.approx(seen.bytes_a_day / 2, rel=0.1)
