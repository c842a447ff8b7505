from sqlalchemy import select

from tests.exams import assessed, blank, settle, study_of
from triage_node.model.assessment import Assessment, Priority
from triage_node.store import erasure, schema, worklist

HIGH, STAT = assessed(Priority.HIGH), assessed(Priority.STAT)


def entries(store):
    with store.read() as db:
        return db.execute(select(schema.worklist)).all()


def report(store, film, assessment, **arrival):
    return settle(store, film, assessment, report_to=[], **arrival).film


def test_study_has_its_most_urgent_films_place_and_its_first_films_wait(store):
    report(store, first := blank(), assessed(), now=10)
    lead = report(store, blank(**study_of(first)), STAT, now=20)
    report(store, blank(**study_of(first)), HIGH, now=30)
    (entry,) = entries(store)
    assert (entry.film_id, entry.priority, entry.waiting_since) == (lead.id, "stat", 10)


def test_study_with_no_report_is_not_listed(store):
    film = settle(store, blank(), Assessment.declined("a leg")).film
    with store.write() as db:
        worklist.refresh(db, film.study_id)
        assert not worklist.mark_read(db, film.study_id, "reader", 1)
    assert entries(store) == []


def test_film_that_comes_after_the_reading_reopens_the_study(store):
    film = report(store, first := blank(), assessed(), now=10)
    with store.write() as db:
        worklist.mark_read(db, film.study_id, "first", 15)
        worklist.mark_read(db, film.study_id, "second", 16)
        worklist.refresh(db, film.study_id)
    assert [(e.read_by, e.read_at) for e in entries(store)] == [("first", 15)]
    report(store, blank(**study_of(first)), STAT, now=20)
    assert [(e.read_at, e.priority, e.waiting_since) for e in entries(store)] == [
        (None, "stat", 20)
    ]


def test_old_film_in_a_live_study_neither_raises_it_nor_sets_it_apart(store):
    report(store, first := blank(), STAT, now=10, is_prior=True)
    assert entries(store)[0].is_prior
    report(store, blank(**study_of(first)), assessed(), now=20)
    (entry,) = entries(store)
    assert (entry.is_prior, entry.priority, entry.waiting_since) == (False, "routine", 20)


def test_erased_study_leaves_the_list(store):
    film = report(store, blank(), STAT)
    with store.write() as db:
        erasure.delete_rows(db, [film])
    assert entries(store) == []


def test_urgent_result_of_an_earlier_film_reopens_a_read_study(store):
    film = report(store, first := blank(), assessed(), now=20)
    with store.write() as db:
        worklist.mark_read(db, film.study_id, "reader", 25)
    report(store, blank(**study_of(first)), STAT, now=10)
    assert [(e.priority, e.read_at) for e in entries(store)] == [("stat", None)]
