import pytest
from pydicom.uid import ImplicitVRLittleEndian

from tests.exams import admit, altered, chest, claim, damaged, leg, study_of
from triage_node.housekeeping import close_quiet_studies
from triage_node.imaging import read_image
from triage_node.model.file import load_model
from triage_node.store import films, reports, results
from triage_node.worker.examine import Examiner


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture
def examine(store, model):
    """Take a film through the queue, and return its report if it gets one."""

    def examine(film):
        film_id = admit(store, film)
        Examiner(store, model, []).examine(claim(store))
        with store.read() as db:
            return reports.on_film(db, film_id)

    return examine


def standing(store):
    with store.read() as db:
        return [result.film.id for result in results.standing(db)]


def cited(report):
    return [
        instance.ReferencedSOPInstanceUID
        for study in report.get("PredecessorDocumentsSequence", [])
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    ]


def test_chest_gets_a_report_and_keeps_a_reduced_copy(store, examine):
    film = chest()
    assert examine(film).StudyInstanceUID == film.StudyInstanceUID
    with store.read() as db:
        assert max(read_image(store.folder.reduced(films.get(db, 1).digest)).shape) == 1024


def test_leg_is_recorded_without_a_report(store, examine):
    assert examine(leg()) is None
    assert standing(store) == [1]


def test_same_film_in_another_transfer_syntax_gets_no_second_report(store, examine):
    film = chest()
    examine(film)
    film.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    assert examine(film) is None
    assert standing(store) == [1]


@pytest.mark.parametrize("change", [{"PatientName": "Other^Name"}, {"PatientID": "other"}])
def test_corrected_patient_data_gets_a_report_that_cites_the_first(store, examine, change):
    film = chest()
    first, second = examine(film), examine(altered(film, **change))
    assert cited(second) == [first.SOPInstanceUID]
    assert all(second.get(keyword) == value for keyword, value in change.items())
    assert standing(store) == [2]


def test_other_pixels_under_an_old_uid_correct_the_same_study(store, examine):
    film = chest()
    first = examine(film)
    second = examine(chest(crop=20, SOPInstanceUID=film.SOPInstanceUID, **study_of(film)))
    assert cited(second) == [first.SOPInstanceUID]
    assert standing(store) == [2]


def test_old_uid_on_another_patients_film_corrects_nothing(store, examine):
    film = chest()
    examine(film)
    assert cited(examine(chest(crop=20, SOPInstanceUID=film.SOPInstanceUID))) == []
    assert standing(store) == [1, 2]


def test_damaged_copy_does_not_withdraw_a_priority(store, examine):
    film = chest()
    examine(film)
    assert examine(damaged(film)) is None
    assert 1 in standing(store)


def test_late_frontal_cites_the_notice_that_its_study_was_not_assessed(store, examine):
    early = damaged(chest(BodyPartExamined="CHEST"))
    examine(early)
    close_quiet_studies(store, [], now=30)
    with store.read() as db:
        notice = reports.on_film(db, 1)
    assert cited(examine(chest(**study_of(early)))) == [notice.SOPInstanceUID]
    assert cited(examine(chest(crop=20, **study_of(early)))) == []


def test_worker_that_lost_its_lease_commits_nothing(store, model):
    admit(store, chest())
    stale = claim(store, now=0)
    claim(store, now=10)
    Examiner(store, model, []).examine(stale)
    assert standing(store) == []
