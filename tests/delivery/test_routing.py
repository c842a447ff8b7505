import pytest

from tests.exams import assessed, blank, settle
from triage_node.delivery.routing import audience, follow_moved_pacs
from triage_node.model.assessment import Assessment, Priority
from triage_node.settings import Settings
from triage_node.store import outbox
from triage_node.store.films import StoredFilm
from triage_node.store.identity import Identity
from triage_node.store.results import Result


def result(priority, is_prior=False):
    film = StoredFilm(1, 1, "", 0, Identity.of(blank()), called_chest=True, is_prior=is_prior)
    return Result(film, Assessment(None, priority), "model")


@pytest.mark.parametrize(
    ("priority", "titles"),
    [
        (Priority.STAT, "ABC"),
        (Priority.HIGH, "AB"),
        (Priority.ROUTINE, "A"),
        (Priority.NOT_ASSESSED, "A"),
    ],
)
def test_destination_gets_its_lowest_priority_and_above(priority, titles):
    settings = Settings(pacs="A@a:1,B@b:1,C@c:1", lowest_priority="B=high,C=stat")
    assert "".join(address[0] for address in audience(settings, result(priority))) == titles


def test_prior_goes_only_where_every_report_goes():
    settings = Settings(pacs="A@a:1,B@b:1,C@c:1", lowest_priority="B=high,C=stat")
    assert audience(settings, result(Priority.STAT, is_prior=True)) == ["A@a:1"]


def test_correction_follows_its_recipient_to_a_new_address():
    settings = Settings(pacs="A@new:1", lowest_priority="A=stat")
    assert audience(settings, result(Priority.ROUTINE), ["A@old:1"]) == ["A@new:1"]


@pytest.mark.parametrize(
    ("before", "after", "waiting"),
    [
        ("A@old:1,B@b:1", "A@new:2,B@b:1", {"A@new:2", "B@b:1"}),
        ("A@old:1", "RENAMED@new:2", {"RENAMED@new:2"}),
        ("A@a:1,A@b:1", "A@a:1", {"A@a:1"}),
        ("A@a:1,GONE@b:1", "A@a:1", {"A@a:1", "GONE@b:1"}),
        ("A@old:1", "B@b:1,C@c:1", {"A@old:1"}),
        ("A@old:1,GONE@b:1", "A@new:2", {"A@new:2", "GONE@b:1"}),
        ("A@old:1,B@b:1", "C@c:1", {"A@old:1", "B@b:1"}),
        ("A@old:1", "", {"A@old:1"}),
    ],
)
def test_waiting_reports_follow_a_pacs_whose_successor_is_plain(store, before, after, waiting):
    settle(store, blank(), assessed(), report_to=Settings(pacs=before).pacs)
    follow_moved_pacs(store, Settings(pacs=after))
    with store.read() as db:
        counts = {address: backlog.count for address, backlog in outbox.waiting(db).items()}
    assert counts == dict.fromkeys(waiting, 1)
