"""The other end of the demo's connections: a modality, a PACS and a viewer, on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import Dataset
from pydicom.uid import UID, ComprehensiveSRStorage
from pynetdicom import build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from triage_node.dicom.server import QUERY_MODELS
from triage_node.dicom.status import Status
from triage_node.errors import TriageError
from triage_node.network import AE_TITLE, SIMILAR_AE_TITLE, application_entity, tune_socket

LOOPBACK = "127.0.0.1"
TITLE = "DEMO"


class RefusedError(TriageError):
    pass


@contextmanager
def receiving_reports(reports: dict[UID, Dataset]) -> Iterator[str]:
    """A PACS that files reports under their studies. Gives its address."""

    def keep(event: evt.Event) -> Status:
        reports[event.dataset.StudyInstanceUID] = event.dataset
        return Status.SUCCESS

    ae = application_entity(TITLE)
    ae.add_supported_context(ComprehensiveSRStorage)
    server = ae.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, keep)])
    assert server
    try:
        yield f"{TITLE}@{LOOPBACK}:{server.server_address[1]}"
    finally:
        ae.shutdown()


def send_film(port: int, film: Dataset) -> None:
    context = build_context(film.SOPClassUID, film.file_meta.TransferSyntaxUID)
    with _calling(port, AE_TITLE, context) as association:
        status = association.send_c_store(film)
    if status.get("Status") != Status.SUCCESS:
        raise RefusedError(status.get("ErrorComment", "the node did not answer"))


def find_similar(port: int, study_uid: UID) -> list[Dataset]:
    query = Dataset()
    query.QueryRetrieveLevel = "STUDY"
    query.StudyInstanceUID = study_uid
    study_root = QUERY_MODELS[0]
    with _calling(port, SIMILAR_AE_TITLE, build_context(study_root)) as association:
        return [answer for _, answer in association.send_c_find(query, study_root) if answer]


@contextmanager
def _calling(port: int, title: str, context: PresentationContext) -> Iterator[Association]:
    association = application_entity(TITLE).associate(
        LOOPBACK, port, [context], title, evt_handlers=[(evt.EVT_CONN_OPEN, tune_socket)]
    )
    if not association.is_established:
        raise RefusedError(f"the node does not accept {UID(context.abstract_syntax or '').name}")
    try:
        yield association
    finally:
        association.release()
