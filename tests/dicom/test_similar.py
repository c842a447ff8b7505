from dataclasses import replace

import numpy as np
import pytest

from tests.dicom.queries import find, findscu
from tests.exams import assessed, blank, bundled, settle
from triage_node.archive.search import Archive, Basis, Match, Order, Region
from triage_node.dicom.similar import Options, describe
from triage_node.model.assessment import Priority
from triage_node.store import cases
from triage_node.store.cases import Selection

SIMILAR = "TRIAGE_SIMILAR"


@pytest.fixture
def films(store):
    """Two films of one patient, and eight other patients'. The last has a confirmed effusion."""
    films = [blank(PatientID="P"), blank(PatientID="P"), *(blank() for _ in range(8))]
    bins = len(bundled().encoder.widths)
    for number, histogram in enumerate(np.random.default_rng(0).dirichlet([1] * bins, 10)):
        priority = Priority.ROUTINE if number % 2 else Priority.HIGH
        result = settle(store, films[number], assessed(priority, histogram.astype(np.float32)))
    with store.write() as db:
        cases.put(db, replace(cases.of_film(db, result.film.id), confirmed={"effusion": True}))
    return films


def test_findscu_can_ask_every_query_that_the_archive_answers(serve, store, films):
    port, archive, seen = serve(), Archive(store, bundled()), set()
    for count, text, options in [
        (1, "*CHEST PA*", {}),
        (2, "", {}),
        (1, "order=l1", {"order": Order.L1}),
        (1, "*roi=0,.5,.5,.5 top=3*", {"region": Region(0, 0.5, 0.5, 0.5), "top": 3}),
        (1, "finding=Effusion", {"finding": "effusion"}),
    ]:
        uids = [film.StudyInstanceUID for film in films[:count]]
        keys = {"StudyInstanceUID": "\\".join(uids), "StudyDescription": text}
        answers, status = findscu(port, "STUDY", called=SIMILAR, **keys)
        found = tuple((answer.StudyInstanceUID, answer.StudyDescription) for answer in answers)
        matches = archive.similar(Selection(study_uid=uids), **options)
        assert status == 0
        assert found == tuple((m.result.film.identity.study_uid, describe(m)) for m in matches)
        seen.add(found)
    assert len(seen) == 5
    assert {text.split(" ", 2)[2] for _, text in found} == {
        "model: HIGH effusion",
        "confirmed: effusion; model: ROUTINE",
    }


def test_patient_root_is_answered_at_every_level_with_where_to_retrieve(serve, films):
    port, keys = serve(), {"PatientID": "P", "StudyInstanceUID": films[0].StudyInstanceUID}
    for level, key in [("PATIENT", "PatientComments"), ("IMAGE", "StudyDescription")]:
        (answer,), _ = findscu(port, level, "-P", called=SIMILAR, **keys, **{key: "top=1"})
        assert answer.PatientID in [film.PatientID for film in films[2:]]
        assert (answer[key].value[:3], answer.RetrieveAETitle) == ("#01", "TRIAGE")


def test_bad_option_fails_with_a_comment(serve, films):
    port, named = serve(), {"AccessionNumber": films[0].AccessionNumber}
    for text, comment in [
        ("findings=edema", "The options are"),
        ("top=1 top=2", "once"),
        ("finding=", "with a value"),
        ("finding=?", "must be a name"),
        ("finding=efusion", "Neither the model nor"),
        ("top=0", "from 1 to 100"),
        ("order=best", "findings or l1"),
        ("roi=0,0,2,2", "within the image"),
    ]:
        _, (status,) = find(port, "STUDY", SIMILAR, StudyDescription=text, **named)
        assert (status.Status, comment in status.ErrorComment) == (0xA900, True), status


def test_description_of_an_earlier_answer_is_not_taken_for_options():
    assert Options.parse("#01 d=0.412 model: HIGH effusion") == Options()


def test_long_description_keeps_the_finding_that_was_asked_for_and_says_that_more_follow():
    names = ["abnormal", "cardiomegaly", "effusion", "infiltrate", "pneumothorax"]
    match = Match(1, 0.5, None, Priority.STAT, dict.fromkeys(names, Basis.MODEL))
    text = describe(match, first="pneumothorax")
    assert text == "#01 d=0.500 model: STAT pneumothorax, cardiomegaly, effusion, +"
