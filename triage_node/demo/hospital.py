"""The other end of the demo's connections: a modality, a PACS and a viewer, on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import Dataset
from pydicom.uid import UID, ComprehensiveSRStorage
from pynetdicom import AE, build_context, evt

from triage_node.dicom.pacs import FIND
from triage_node.dicom.status import Status
from triage_node.errors import TriageError
from triage_node.network import associate
from triage_node.peers import Destination
from triage_node.settings.access import Access

LOOPBACK = "127.0.0.1"
_DEMO = Access(ae_title="DEMO")


@contextmanager
def receiving_reports(reports: dict[UID, Dataset]) -> Iterator[str]:
    """A PACS that files reports under their studies. Gives its address."""

    def keep(event: evt.Event) -> Status:
        reports[event.dataset.StudyInstanceUID] = event.dataset
        return Status.SUCCESS

    ae = AE(_DEMO.ae_title)
    ae.add_supported_context(ComprehensiveSRStorage)
    server = ae.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, keep)])
    assert server
    try:
        yield f"{_DEMO.ae_title}@{LOOPBACK}:{server.server_address[1]}"
    finally:
        ae.shutdown()


def send_film(node: Access, film: Dataset) -> None:
    context = build_context(film.SOPClassUID, film.file_meta.TransferSyntaxUID)
    with associate(_DEMO, Destination(node.ae_title, LOOPBACK, node.port), [context]) as call:
        status = call.send_c_store(film)
    if status.get("Status") != Status.SUCCESS:
        raise TriageError(status.get("ErrorComment", "the node did not answer"))


def find_similar(node: Access, study_uid: UID) -> list[Dataset]:
    similar = Destination(node.similar_ae_title, LOOPBACK, node.port)
    query = Dataset()
    query.QueryRetrieveLevel = "STUDY"
    query.StudyInstanceUID = study_uid
    with associate(_DEMO, similar, [build_context(FIND)]) as call:
        return [answer for _, answer in call.send_c_find(query, FIND) if answer]
