from tests.exams import admit, assessed, blank, settle, study_of
from triage_node.delivery.report import describe_report
from triage_node.housekeeping.notices import close_quiet_studies
from triage_node.model.assessment import CHEST_LATERAL, Assessment
from triage_node.settings import Settings
from triage_node.store import reports

LATERAL = Assessment.declined("it is a lateral view", CHEST_LATERAL)
UNREADABLE = Assessment.declined("the pixel data is cut short")


def notice_at(now, store, result):
    close_quiet_studies(store, Settings(), now)
    with store.read() as db:
        return reports.standing_notice(db, result.film.study_id)


def test_lone_lateral_is_reported_once_after_the_quiet_period(store):
    film = blank()
    result = settle(store, film, LATERAL)
    assert notice_at(29, store, result) is None
    notice = notice_at(30, store, result)
    assert notice.SeriesDescription.startswith("TRIAGE NOT ASSESSED")
    settle(store, blank(**study_of(film)), LATERAL)
    assert notice_at(999, store, result).SOPInstanceUID == notice.SOPInstanceUID


def test_notice_gives_the_reason_of_the_unreadable_film_before_that_of_the_lateral(store):
    film = blank()
    result = settle(store, film, LATERAL)
    settle(store, blank(**study_of(film), BodyPartExamined="CHEST"), UNREADABLE)
    assert UNREADABLE.reason in describe_report(notice_at(30, store, result))


def test_study_with_a_film_in_the_queue_is_not_quiet(store):
    film = blank()
    result = settle(store, film, LATERAL)
    admit(store, blank(**study_of(film)))
    assert notice_at(999, store, result) is None


def test_study_with_an_assessed_film_gets_no_notice(store):
    film = blank()
    result = settle(store, film, LATERAL)
    settle(store, blank(**study_of(film)), assessed(), report_to=[])
    assert notice_at(999, store, result) is None


def test_film_that_nothing_calls_a_chest_gets_no_notice(store):
    assert notice_at(999, store, settle(store, blank(), UNREADABLE)) is None


def test_study_whose_notice_cannot_be_built_holds_up_no_other(store):
    lost, other = (settle(store, blank(), LATERAL) for _ in range(2))
    path = store.folder.film(lost.film.digest)
    moved = path.rename(store.folder.spool / "moved")
    assert notice_at(30, store, other)
    moved.rename(path)
    assert notice_at(90, store, lost)
