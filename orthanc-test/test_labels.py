"""A study's priority as a label in a real Orthanc."""

import random
import time

import pytest
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

from tests.exams import assessed, blank, bundled, settle, study_of
from triage_node.archive.search import Archive
from triage_node.delivery import orthanc as labelling
from triage_node.delivery.channel import RefusedError, WithheldError
from triage_node.delivery.routing import audience
from triage_node.errors import TriageError
from triage_node.model.assessment import Assessment, Priority
from triage_node.settings import Settings
from triage_node.store import results
from triage_node.store.outbox import Message

STAT, HIGH, ROUTINE = (assessed(Priority(name)) for name in ("stat", "high", "routine"))


@pytest.fixture
def orthanc(recent_site):
    return recent_site[0]


def channel_to(orthanc, **settings):
    return labelling.channels(Settings(**orthanc.settings | settings))[0]


@pytest.fixture
def send(orthanc, store):
    with channel_to(orthanc).call(Archive(store, bundled())) as send:
        yield lambda result, failures=0, age=0: send(
            Message(0, failures, result.film.id, time.time() - age, b"")
        )


def held(orthanc, **attributes):
    """A film that Orthanc holds and does not route, and a function that gives its labels."""
    film = blank(SOPClassUID=SecondaryCaptureImageStorage, Modality="OT", **attributes)
    instance = orthanc.upload(film)
    return film, lambda: sorted(orthanc.study_of(instance)["Labels"])


def id_of(orthanc, film):
    return orthanc.study_of(orthanc.upload(film))["ID"]


def correct(store, earlier, film, assessment):
    film.SOPInstanceUID = earlier.film.identity.instance_uid
    result = settle(store, film, assessment)
    with store.write() as db:
        results.replace(db, earlier.film, by=result.film)
    return result


def test_orthanc_filters_by_each_priority(orthanc, store, send):
    outcomes = {"stat": STAT, "high": HIGH, "routine": ROUTINE}
    outcomes["not-assessed"] = Assessment.declined("the image is blank")
    studies = {}
    for name, assessment in outcomes.items():
        film, _ = held(orthanc)
        send(settle(store, film, assessment))
        studies[name] = id_of(orthanc, film)
    for name, study in studies.items():
        assert set(orthanc.labelled(f"triage-{name}")) & set(studies.values()) == {study}


def test_label_replaces_an_earlier_one_and_leaves_the_sites_own(orthanc, store, send):
    film, labels = held(orthanc)
    for own in ("teaching", "triage-audit"):
        orthanc.http.put(f"/studies/{id_of(orthanc, film)}/labels/{own}").raise_for_status()
    send(settle(store, film, ROUTINE))
    send(settle(store, blank(**study_of(film)), STAT))
    assert labels() == ["teaching", "triage-audit", "triage-stat"]


@pytest.mark.parametrize("seed", range(3))
def test_retries_in_any_order_end_with_the_studys_priority(seed, orthanc, store, send):
    film, labels = held(orthanc)
    sent = [settle(store, blank(**study_of(film)), each) for each in (ROUTINE, STAT, HIGH)]
    sent.append(correct(store, sent[1], blank(**study_of(film)), ROUTINE))
    for result in random.Random(seed).sample(2 * sent, 8):
        send(result)
        assert labels() == ["triage-high"]


def test_correction_lowers_the_label_or_takes_it_to_another_study(orthanc, store, send):
    (film, labels), (other, other_labels) = held(orthanc), held(orthanc)
    send(first := settle(store, film, STAT))
    send(second := correct(store, first, blank(**study_of(film)), HIGH))
    assert labels() == ["triage-high"]
    send(third := correct(store, second, other, HIGH))
    assert (labels(), other_labels()) == ([], ["triage-high"])

    orthanc.http.delete(f"/studies/{id_of(orthanc, other)}").raise_for_status()
    send(correct(store, third, blank(**study_of(film)), HIGH))
    assert labels() == ["triage-high"]


def test_priority_that_rises_while_its_label_is_written_is_not_lost(
    orthanc, store, send, monkeypatch
):
    film, labels = held(orthanc)
    read_labels = labelling.Api.labels

    def overtaken(api, study):
        monkeypatch.undo()
        send(settle(store, blank(**study_of(film)), STAT))
        return read_labels(api, study)

    monkeypatch.setattr(labelling.Api, "labels", overtaken)
    send(settle(store, film, ROUTINE))
    assert labels() == ["triage-stat"]


@pytest.mark.parametrize("patient", ["*", "a?", "ab\\ac", "AB", " Müller 李", "../..", ""])
def test_patient_id_is_text_where_patients_share_a_study_uid(patient, orthanc, store, send):
    uid = generate_uid()
    film, labels = held(orthanc, PatientID=patient, StudyInstanceUID=uid)
    _, other_labels = held(orthanc, PatientID="ab", StudyInstanceUID=uid)
    send(settle(store, film, STAT))
    assert (labels(), other_labels()) == (["triage-stat"], [])


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
@pytest.mark.parametrize("ending", ["*", "?", "7\\7"])
def test_study_uid_is_text(ending, orthanc, store, send):
    stem = generate_uid()[:50]
    film, labels = held(orthanc, PatientID="one", StudyInstanceUID=stem + ending)
    _, other_labels = held(orthanc, PatientID="one", StudyInstanceUID=stem + "7")
    send(settle(store, film, STAT))
    assert (labels(), other_labels()) == (["triage-stat"], [])


def test_prior_gets_no_label_and_raises_none(orthanc, store, send):
    film, labels = held(orthanc)
    prior = settle(store, film, STAT, is_prior=True)
    assert audience(Settings(**orthanc.settings), prior) == []
    send(settle(store, blank(**study_of(film)), ROUTINE))
    assert labels() == ["triage-routine"]


def test_study_that_is_not_there_yet_is_waited_for_but_not_for_ever(orthanc, store, send):
    film = blank()
    result = settle(store, film, HIGH)
    for waited in ({"failures": 100, "age": 3500}, {"failures": 0, "age": 7200}):
        with pytest.raises(RefusedError, match="not in Orthanc yet"):
            send(result, **waited)
    with pytest.raises(WithheldError, match="never reached Orthanc"):
        send(result, failures=100, age=3700)

    _, labels = held(orthanc, **study_of(film))
    send(result, failures=3)
    assert labels() == ["triage-high"]


def test_check_names_the_version_or_the_fault(orthanc):
    assert channel_to(orthanc).check().startswith("it is Orthanc 1.")
    with pytest.raises(TriageError, match="refuses the login; check orthanc_user"):
        channel_to(orthanc, orthanc_password="wrong").check()
    with pytest.raises(TriageError, match="HTTP status 404; check orthanc_url"):
        channel_to(orthanc, orthanc_url=orthanc.settings["orthanc_url"] + "/elsewhere").check()


def test_check_says_that_an_older_orthanc_has_no_labels(old_orthanc):
    with pytest.raises(TriageError, match=r"it is Orthanc 1\.\d+\.\d+, and labels need 1\.12 or"):
        channel_to(old_orthanc).check()
