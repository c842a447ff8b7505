import threading
from contextlib import contextmanager

import pytest
from pydicom.uid import ComprehensiveSRStorage, RLELossless
from pynetdicom import AE, evt
from sqlalchemy import update

from tests.callers import CR, call
from tests.certificates import Authority, settings_of
from tests.dicom.queries import identifier, move, movescu
from tests.exams import admit, assessed, blank, settle, study_of
from tests.nodes import LOOPBACK, free_port, wait_for
from triage_node.dicom.pacs import MOVE
from triage_node.store import audit, schema
from triage_node.store.audit import Disclosure


@pytest.fixture
def film(store):
    """With its report, and beside another patient's."""
    settle(store, blank(), assessed(), report_to=[])
    settle(store, film := blank(), assessed(), report_to=[])
    return film


@contextmanager
def viewer(on_store=lambda event: 0, tls=None):
    """A destination for uncompressed films and reports. Gives its address and the requests."""
    ae, port, requests = AE("VIEWER"), free_port(), []
    ae.add_supported_context(CR)
    ae.add_supported_context(ComprehensiveSRStorage)
    handlers = [(evt.EVT_C_STORE, lambda event: requests.append(event.request) or on_store(event))]
    ae.start_server((LOOPBACK, port), block=False, evt_handlers=handlers, ssl_context=tls)
    try:
        yield f"VIEWER@{LOOPBACK}:{port}", requests
    finally:
        ae.shutdown()


def test_movescu_gets_a_patients_film_and_report_and_is_audited(serve, store, film):
    own = free_port()
    port = serve(move_destinations=[f"VIEWER@{LOOPBACK}:{own}"])
    received, status = movescu(port, own, "PATIENT", "-P", PatientID=film.PatientID)
    by_modality = {instance.Modality: instance for instance in received}
    assert (status, len(received), by_modality["CR"]) == (0, 2, film)
    assert by_modality["SR"].SeriesDescription == "TRIAGE ROUTINE"
    with store.read() as db:
        (inquiry,) = audit.read(db)
    assert (inquiry.action, inquiry.terms["MoveDestination"]) == ("move", "VIEWER")
    assert inquiry.shown == (Disclosure(film.PatientID, "", film.StudyInstanceUID),)


def test_silent_node_moves_the_film_and_not_its_report(serve, film):
    with viewer() as (address, requests):
        port = serve(pacs=[address], silent=True)
        status, _ = move(port, "VIEWER", "STUDY", StudyInstanceUID=film.StudyInstanceUID)
    (request,) = requests
    assert (status.Status, request.AffectedSOPInstanceUID) == (0, film.SOPInstanceUID)
    assert request.MoveOriginatorApplicationEntityTitle == "PACS"


def test_what_cannot_be_sent_is_listed_with_its_cause_and_the_rest_goes(serve, store, film):
    packed = blank(**study_of(film))
    packed.compress(RLELossless)
    admit(store, packed)
    with store.write() as db:
        gone = update(schema.films).filter_by(instance_uid=film.SOPInstanceUID)
        db.execute(gone.values(deleted_at=1))
    with viewer() as (address, _):
        port = serve(move_destinations=[address], pacs=["ORTHANC@127.0.0.1:4242"])
        status, failed = move(port, "VIEWER", "STUDY", StudyInstanceUID=film.StudyInstanceUID)
        alone, _ = move(port, "VIEWER", "IMAGE", SOPInstanceUID=film.SOPInstanceUID)
    assert (status.Status, status.NumberOfCompletedSuboperations) == (0xB000, 1)
    assert set(failed.FailedSOPInstanceUIDList) == {film.SOPInstanceUID, packed.SOPInstanceUID}
    assert "does not take RLE Lossless" in status.ErrorComment
    assert (alone.Status, "ask ORTHANC" in alone.ErrorComment) == (0xA702, True)


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_move_that_cannot_be_made_says_why(serve, store, film):
    admit(store, blank(StudyInstanceUID=film.StudyInstanceUID))
    study, patient = {"StudyInstanceUID": film.StudyInstanceUID}, {"PatientID": film.PatientID}
    with viewer(lambda event: 0xA700) as (address, _):
        port = serve(move_destinations=[address, f"DOWN@{LOOPBACK}:{free_port()}"])
        for to, keys, code, comment in [
            ("STRANGER", study, 0xA801, "move_destinations"),
            ("VIEWER", patient | {"StudyInstanceUID": "*"}, 0xA900, "needs a StudyInstanceUID"),
            ("VIEWER", study, 0xA900, "several patients"),
            ("VIEWER", study | {"PatientID": film.PatientID[:4] + "*"}, 0xC000, "nothing"),
            ("DOWN", study | patient, 0xA702, "does not answer"),
            ("VIEWER", study | patient, 0xA702, "status 0xA700"),
        ]:
            status, _ = move(port, to, "STUDY", **keys)
            assert (status.Status, comment in status.ErrorComment) == (code, True), status


def test_move_that_cannot_be_audited_sends_nothing(serve, store, film, logged):
    with store.write() as db:
        db.exec_driver_sql("DROP TABLE disclosures")
    with viewer() as (address, requests):
        port = serve(move_destinations=[address])
        status, _ = move(port, "VIEWER", "IMAGE", SOPInstanceUID=film.SOPInstanceUID)
    assert (status.Status, requests) == (0xA701, [])
    assert logged("query not audited")


def test_cancelled_move_says_what_remains(serve, store, film):
    for _ in range(30):
        admit(store, blank(**study_of(film)))
    query = identifier("STUDY", {"StudyInstanceUID": film.StudyInstanceUID})
    cancelled = threading.Event()
    with (
        viewer(lambda event: 0 if cancelled.wait(30) else 0xA700) as (address, requests),
        call(serve(move_destinations=[address]), MOVE) as association,
    ):
        responses = association.send_c_move(query, "VIEWER", MOVE)
        wait_for(lambda: requests)
        association.send_c_cancel(1, query_model=MOVE)
        cancelled.set()
        *_, (status, _) = responses
    assert status.Status == 0xFE00
    assert status.NumberOfRemainingSuboperations == 32 - len(requests) > 0


def test_move_uses_tls_where_that_is_set(serve, film, tmp_path):
    authority = Authority(tmp_path)
    own, other = authority.issue("node"), authority.issue("viewer")
    with viewer(tls=other.server()) as (address, requests):
        port = serve(move_destinations=[address], **settings_of(own))
        status, _ = move(port, "VIEWER", "IMAGE", tls=other, SOPInstanceUID=film.SOPInstanceUID)
    assert (status.Status, len(requests)) == (0, 1)
