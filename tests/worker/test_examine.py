from dataclasses import replace
from types import SimpleNamespace

import pytest
from pydicom.uid import ImplicitVRLittleEndian

from tests.exams import (
    admit,
    altered,
    assessed,
    blank,
    chest,
    claim,
    damaged,
    leg,
    settle,
    study_of,
)
from triage_node.delivery.report import describe_report
from triage_node.housekeeping.notices import close_quiet_studies
from triage_node.imaging import read_image
from triage_node.model.assessment import CHEST_LATERAL, Assessment, Priority
from triage_node.model.file import load_model
from triage_node.settings import Settings
from triage_node.store import aside, cases, films, jobs, outbox, reports, results, schema, worklist
from triage_node.store.results import Result
from triage_node.worker.examine import SPARE_COPY, Examiner


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture
def examine(store, model):
    """Take a film through the queue, and return its report if it gets one."""

    def examine(film, **settings):
        film_id = admit(store, film)
        Examiner(store, model, Settings(**settings)).examine(claim(store))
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
    close_quiet_studies(store, Settings(), now=30)
    with store.read() as db:
        notice = reports.on_film(db, 1)
    assert cited(examine(chest(**study_of(early)))) == [notice.SOPInstanceUID]
    assert cited(examine(chest(crop=20, **study_of(early)))) == []


def test_worker_that_lost_its_lease_commits_nothing(store, model):
    admit(store, chest())
    stale = claim(store, now=0)
    claim(store, now=10)
    Examiner(store, model, Settings()).examine(stale)
    assert standing(store) == []


def judged(store, film, priority, **settings):
    """The report on a film, from a model that gives it this priority."""
    film_id = admit(store, film)
    model = SimpleNamespace(
        encoder=load_model().encoder, identity="test", assess_film=lambda _: assessed(priority)
    )
    Examiner(store, model, Settings(**settings)).examine(claim(store))
    with store.read() as db:
        return reports.on_film(db, film_id)


def unsent(store):
    with store.read() as db:
        return {address: backlog.count for address, backlog in outbox.waiting(db).items()}


@pytest.mark.parametrize("frontal_first", [True, False])
def test_frontal_and_lateral_get_one_report_in_either_order(store, examine, frontal_first):
    frontal = chest()
    steps = [
        lambda: examine(frontal),
        lambda: settle(store, blank(**study_of(frontal)), Assessment.declined("-", CHEST_LATERAL)),
    ]
    for step in steps if frontal_first else reversed(steps):
        step()
    close_quiet_studies(store, Settings(), now=999)
    with store.read() as db:
        (report,) = filter(None, (reports.on_film(db, film_id) for film_id in (1, 2)))
    assert "NOT ASSESSED" not in report.SeriesDescription


def test_later_routine_film_does_not_read_as_lowering_its_study(store):
    first = chest()
    judged(store, first, Priority.STAT)
    report = judged(store, chest(**study_of(first)), Priority.ROUTINE)
    assert report.SeriesDescription == "TRIAGE STAT by another film; this one routine"
    assert describe_report(report).startswith("Priority: STAT")
    assert "This film alone is routine" in describe_report(report)
    assert cited(report) == []


def test_later_urgent_film_raises_its_study(store):
    first = chest()
    judged(store, first, Priority.ROUTINE)
    report = judged(store, chest(**study_of(first)), Priority.HIGH)
    assert report.SeriesDescription == "TRIAGE HIGH: effusion"


def test_film_that_another_worker_finishes_meanwhile_counts_in_the_report(store, monkeypatch):
    film = chest()
    encode, pending = reports.encode, [blank(**study_of(film))]

    def encode_while_overtaken(report):
        if pending:
            settle(store, pending.pop(), assessed(Priority.STAT))
        return encode(report)

    monkeypatch.setattr(reports, "encode", encode_while_overtaken)
    assert judged(store, film, Priority.ROUTINE).SeriesDescription.startswith("TRIAGE STAT")


def test_correction_lowers_the_study_and_reaches_whoever_got_the_first_report(store):
    site = {
        "pacs": ["PACS@a:1", "WARD@b:1", "PAGER@c:1"],
        "lowest_priority": {"WARD": "high", "PAGER": "stat"},
    }
    judged(store, chest(), Priority.ROUTINE, **site)
    assert unsent(store) == {"PACS@a:1": 1}
    film = chest()
    judged(store, film, Priority.HIGH, **site)
    redone = chest(crop=20, SOPInstanceUID=film.SOPInstanceUID, **study_of(film))
    assert judged(store, redone, Priority.ROUTINE, **site).SeriesDescription == "TRIAGE ROUTINE"
    assert unsent(store) == {"PACS@a:1": 3, "WARD@b:1": 2}


def test_silent_node_queues_only_the_correction_of_what_it_had_sent(store):
    film = chest()
    judged(store, film, Priority.STAT, pacs="PACS@a:1")
    assert judged(store, chest(), Priority.STAT, pacs="PACS@a:1", silent=True)
    assert unsent(store) == {"PACS@a:1": 1}
    judged(store, altered(film, PatientID="other"), Priority.STAT, pacs="PACS@a:1", silent=True)
    assert unsent(store) == {"PACS@a:1": 2}


def test_processed_copy_is_assessed_only_if_it_stands_alone(store, examine):
    marks = {"ImageType": ["DERIVED", "SECONDARY"], "SeriesDescription": "PA Bone Suppression"}
    original = chest()
    examine(original)
    assert examine(chest(crop=4, **marks, **study_of(original))) is None
    with store.read() as db:
        assert results.standing(db)[-1].assessment.reason == SPARE_COPY
    assert examine(chest(crop=8, ImageType=["DERIVED", "PRIMARY"], **study_of(original)))
    assert examine(chest(**marks))


def set_aside_with_notice(store, film):
    film_id, job = admit(store, film), claim(store)
    with store.write() as db:
        jobs.finish(db, job)
        failure = Result(films.get(db, film_id), Assessment.declined("hung"), "", set_aside=True)
        results.add(db, failure, now=0)
    close_quiet_studies(store, Settings(), now=30)
    return film_id


def test_film_that_was_set_aside_is_reported_after_a_retry_citing_its_notice(store, model):
    film_id = set_aside_with_notice(store, chest(BodyPartExamined="CHEST"))
    with store.write() as db:
        notice = reports.on_film(db, film_id)
        assert [aside.requeue(db, now=40), aside.requeue(db, now=40)] == [1, 0]
    Examiner(store, model, Settings()).examine(claim(store))
    with store.read() as db:
        assert cited(reports.on_film(db, film_id)) == [notice.SOPInstanceUID]


def listed(store):
    with store.read() as db:
        return db.execute(schema.worklist.select()).all()


def mark_read(store):
    with store.write() as db:
        worklist.mark_read(db, 1, "reader", now=1)


def test_study_stays_listed_with_its_outcome_while_it_is_retried(store):
    film_id = set_aside_with_notice(store, blank(BodyPartExamined="CHEST"))
    with store.write() as db:
        aside.requeue(db, now=40)
    assert [row.film_id for row in listed(store)] == standing(store) == [film_id]


def test_corrected_study_that_was_not_assessed_stays_listed(store, examine):
    examine(child := chest(PatientAge="007Y"))
    close_quiet_studies(store, Settings(), now=30)
    examine(altered(child, PatientName="Right^Name"))
    assert [(row.film_id, row.priority) for row in listed(store)] == [(2, "not_assessed")]


def test_film_corrected_to_a_child_leaves_the_adult(store, examine):
    examine(film := chest())
    examine(altered(film, PatientID="child", PatientAge="015Y"))
    assert (standing(store), listed(store)) == ([2], [])


def test_late_correction_is_no_prior_and_does_not_reopen_a_read_study(store, model, examine):
    examine(film := chest())
    mark_read(store)
    admit(store, altered(film, PatientName="Right^Name"), now=99, is_prior=True)
    Examiner(store, model, Settings()).examine(claim(store))
    assert [(row.film_id, row.is_prior, row.read_by) for row in listed(store)] == [
        (2, False, "reader")
    ]


def test_new_film_that_cannot_be_assessed_reopens_a_read_study(store, model, examine):
    examine(film := chest())
    mark_read(store)
    admit(store, damaged(chest(**study_of(film))), now=99)
    Examiner(store, model, Settings()).examine(claim(store))
    assert [(row.film_id, row.read_at) for row in listed(store)] == [(1, None)]


@pytest.mark.parametrize(("crop", "kept"), [(0, {"effusion": True}), (40, {})])
def test_answers_follow_a_correction_only_to_the_same_picture(store, examine, crop, kept):
    examine(film := chest())
    with store.write() as db:
        cases.put(db, replace(cases.of_film(db, 1), confirmed={"effusion": True}))
    examine(chest(crop, SOPInstanceUID=film.SOPInstanceUID, PatientName="N", **study_of(film)))
    with store.read() as db:
        assert cases.of_film(db, 2).confirmed == kept
