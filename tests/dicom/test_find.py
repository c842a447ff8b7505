from dataclasses import replace

import pytest
from sqlalchemy import update

from tests.dicom.queries import find, findscu
from tests.exams import admit, altered, assessed, blank, settle, study_of
from triage_node.dicom import find as service
from triage_node.model.assessment import Assessment, Priority
from triage_node.store import audit, films, indexed, results, schema
from triage_node.store.audit import Disclosure
from triage_node.store.identity import Identity

TODAY = "20250304"
STAT = assessed(Priority.STAT)


def descriptions(port, **keys):
    answers, _ = find(port, "SERIES", Modality="SR", SeriesDescription="", **keys)
    return [answer.SeriesDescription.partition(":")[0] for answer in answers]


def test_findscu_walks_from_a_patient_down_to_a_film_and_its_report(serve, store):
    film = blank(PatientName="Müller^Jörg", StudyID="7", SeriesNumber=2, InstanceNumber=5)
    settle(store, film, STAT, report_to=[])
    admit(store, blank(**study_of(film), SeriesInstanceUID=film.SeriesInstanceUID))
    admit(store, blank(PatientID=film.PatientID, PatientName=film.PatientName, Modality="DX"))
    admit(store, blank())
    port = serve()

    counts = {f"NumberOfPatientRelated{what}": "" for what in ("Studies", "Series", "Instances")}
    (patient,), status = findscu(port, "PATIENT", "-P", PatientName="MÜLLER*", **counts)
    assert (status, patient.PatientID) == (0, film.PatientID)
    assert [patient[key].value for key in counts] == [2, 3, 4]

    keys = {"PatientID": film.PatientID}
    counts = {f"NumberOfStudyRelated{what}": "" for what in ("Series", "Instances")}
    (study,), _ = findscu(port, "STUDY", "-P", ModalitiesInStudy="SR", StudyID="", **keys, **counts)
    assert (study.ModalitiesInStudy, study.StudyID) == (["CR", "SR"], "7")
    assert [study[key].value for key in counts] == [2, 3]

    keys["StudyInstanceUID"] = study.StudyInstanceUID
    series, _ = findscu(
        port, "SERIES", "-P", NumberOfSeriesRelatedInstances="", Modality="", **keys
    )
    assert {s.Modality: s.NumberOfSeriesRelatedInstances for s in series} == {"CR": 2, "SR": 1}

    keys["SeriesInstanceUID"] = film.SeriesInstanceUID
    (image,), _ = findscu(port, "IMAGE", "-P", InstanceNumber="05", SOPClassUID="", **keys)
    assert (image.SOPInstanceUID, image.SOPClassUID) == (film.SOPInstanceUID, film.SOPClassUID)
    assert image.RetrieveAETitle == "TRIAGE"


def test_list_of_todays_stat_series_has_no_report_that_was_corrected(serve, store):
    urgent, mistaken = blank(StudyDate=TODAY), blank(StudyDate=TODAY)
    for film in (urgent, blank(StudyDate="20250303")):
        settle(store, film, STAT, report_to=[])
    old = settle(store, mistaken, STAT, report_to=[])
    new = settle(store, altered(mistaken, PixelData=b"\1" * 8), assessed(), report_to=[])
    with store.write() as db:
        results.replace(db, old.film, by=new.film)
    port = serve()

    (series,), _ = findscu(port, "SERIES", StudyDate=TODAY, SeriesDescription="TRIAGE STAT*")
    assert series.StudyInstanceUID == urgent.StudyInstanceUID
    assert descriptions(port, StudyInstanceUID=mistaken.StudyInstanceUID) == ["TRIAGE ROUTINE"]


def test_film_that_came_again_is_listed_once_and_as_it_stands(serve, store):
    film = blank(InstanceNumber=1)
    settle(store, film, STAT)
    admit(store, altered(film, InstanceNumber=2))
    (image,), _ = find(serve(), "IMAGE", InstanceNumber="", NumberOfStudyRelatedInstances="")
    assert (image.InstanceNumber, image.NumberOfStudyRelatedInstances) == (1, 1)


def test_indexed_film_is_at_the_pacs_unless_it_was_a_plain_picture(serve, store):
    with store.write() as db:
        indexed.add(db, "a", Identity.of(blank(PatientID="DICOM")), "a.dcm")
        indexed.add(db, "b", replace(Identity.of(blank(PatientID="PNG")), sop_class=""), "b.png")
    answers, _ = find(serve(pacs=["ORTHANC@127.0.0.1:4242"]), "STUDY", PatientID="")
    assert {a.PatientID: a.RetrieveAETitle for a in answers} == {"DICOM": "ORTHANC", "PNG": ""}


def test_notice_is_listed_until_a_film_of_its_study_is_assessed(serve, store):
    lateral, port = blank(), serve()
    settle(store, lateral, Assessment.declined("lateral"), report_to=[])
    assert descriptions(port) == ["TRIAGE NOT ASSESSED"]
    settle(store, blank(**study_of(lateral)), STAT, report_to=[])
    assert descriptions(port) == ["TRIAGE STAT"]


def test_silent_node_neither_lists_nor_counts_a_report(serve, store):
    settle(store, blank(), STAT, report_to=[])
    port = serve(silent=True)
    (study,), _ = find(port, "STUDY", ModalitiesInStudy="", NumberOfStudyRelatedInstances="")
    assert (study.ModalitiesInStudy, study.NumberOfStudyRelatedInstances) == ("CR", 1)
    assert descriptions(port) == []


def test_answer_names_the_pacs_for_a_film_that_the_node_has_deleted(serve, store):
    settle(store, blank(), STAT, report_to=[])
    with store.write() as db:
        db.execute(update(schema.films).values(deleted_at=1))
    port = serve(pacs=["ORTHANC@127.0.0.1:4242"])
    series, _ = find(port, "SERIES", Modality="")
    assert {s.Modality: s.RetrieveAETitle for s in series} == {"CR": "ORTHANC", "SR": "TRIAGE"}
    assert find(port, "STUDY")[0][0].RetrieveAETitle == "ORTHANC"
    (study,), _ = find(serve(), "STUDY", InstanceAvailability="")
    assert (study.RetrieveAETitle, study.InstanceAvailability) == ("", "UNAVAILABLE")


def test_name_is_found_whatever_the_character_sets_of_film_and_query(serve, store):
    name, japanese = "Yamada^Tarou=山田^太郎=やまだ^たろう", ["", "ISO 2022 IR 87"]
    admit(store, blank(PatientName=name))
    admit(store, blank(PatientName="Иванов^Пётр", SpecificCharacterSet="ISO_IR 144"))
    port = serve()
    for charset, asked, found in [
        (japanese, "山田*", name),
        ("ISO_IR 144", "ИВАНОВ^*", "Иванов^Пётр"),
    ]:
        (answer,), _ = find(port, "STUDY", SpecificCharacterSet=charset, PatientName=asked)
        assert answer.PatientName == found


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_bad_query_fails_with_a_comment_that_names_the_cause(serve):
    port = serve()
    for level, keys, comment in [
        ("PATIENT", {}, "Level must be STUDY, SERIES or IMAGE"),
        ("STUDY", {"StudyDate": "2025-03-04"}, "StudyDate must be YYYYMMDD"),
        ("STUDY", {"StudyDate": "20250304-20250303"}, "ends before it begins"),
        ("STUDY", {"StudyTime": "25"}, "StudyTime must be HHMMSS"),
        ("STUDY", {"StudyInstanceUID": "1.2.*"}, "takes no wildcard"),
        ("STUDY", {"StudyInstanceUID": ["1.2"] * 1001}, "over 1000 UIDs"),
        ("STUDY", {"PatientID": "?" * 300}, "over 256 characters"),
        ("STUDY", {"SpecificCharacterSet": "KLINGON"}, "Character Set is unknown"),
    ]:
        _, (status,) = find(port, level, **keys)
        assert (status.Status, comment in status.ErrorComment) == (0xA900, True), status


def test_caller_is_warned_of_a_key_that_was_not_matched(serve, store):
    admit(store, blank())
    port = serve()
    for value, pending in [("", 0xFF00), ("House", 0xFF01)]:
        (answer,), statuses = find(port, "STUDY", ReferringPhysicianName=value)
        assert (statuses[0].Status, answer.ReferringPhysicianName) == (pending, "")


def test_answers_end_at_the_limit_with_a_failure_and_only_they_are_audited(
    serve, store, monkeypatch
):
    monkeypatch.setattr(service, "MAX_ANSWERS", 2)
    sent = [blank() for _ in range(3)]
    for film in sent:
        admit(store, film)
    answers, statuses = find(serve(), "STUDY", PatientName="test*", PatientID="")
    assert [answer.PatientID for answer in answers] == [sent[2].PatientID, sent[1].PatientID]
    assert statuses[-1].Status == 0xA700
    assert "narrow the query" in statuses[-1].ErrorComment
    with store.read() as db:
        (inquiry,) = audit.read(db)
    assert (inquiry.action, inquiry.terms) == ("find", {"PatientName": "test*"})
    assert inquiry.shown == tuple(Disclosure(a.PatientID, "", a.StudyInstanceUID) for a in answers)


def test_findscu_can_cancel(serve, store):
    with store.write() as db:
        for number in map(str, range(600)):
            identity = Identity(*[number] * 12)
            films.admit(db, number, identity, size=1, called_chest=True, now=0, quiet_seconds=1)
    answers, status = findscu(serve(), "STUDY", "-S", "--cancel", "1")
    assert status == 0xFE00
    assert len(answers) < 600
