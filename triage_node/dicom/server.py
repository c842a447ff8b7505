"""Who may associate with the node, and for what."""

import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import structlog
from pydicom import uid
from pynetdicom import _config, build_context, evt, sop_class
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext

from triage_node.dicom.intake import Intake
from triage_node.dicom.similar import SimilarCases
from triage_node.errors import TriageError
from triage_node.imaging import TRANSFER_SYNTAXES
from triage_node.network import (
    AE_TITLE,
    SIMILAR_AE_TITLE,
    application_entity,
    hang_up,
    tune_socket,
)
from triage_node.peers import Peer
from triage_node.settings import Settings
from triage_node.store import Store

RADIOGRAPHS = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.SecondaryCaptureImageStorage,
)
QUERY_MODELS = (
    sop_class.StudyRootQueryRetrieveInformationModelFind,  # type: ignore[attr-defined]
    sop_class.PatientRootQueryRetrieveInformationModelFind,  # type: ignore[attr-defined]
)
_ECHO = build_context(sop_class.Verification)  # type: ignore[attr-defined]
_SERVICES: dict[str, list[PresentationContext]] = {
    AE_TITLE: [_ECHO, *(build_context(kind, list(TRANSFER_SYNTAXES)) for kind in RADIOGRAPHS)],
    SIMILAR_AE_TITLE: [_ECHO, *map(build_context, QUERY_MODELS)],
}

# Reasons of an A-ASSOCIATE-RJ, PS3.8 9.3.4.
_UNKNOWN_CALLING_TITLE, _UNKNOWN_CALLED_TITLE = 3, 7

log = structlog.get_logger()


@contextmanager
def serving_dicom(store: Store, settings: Settings, on_job: Callable[[], None]) -> Iterator[None]:
    # Films are written as they arrive, unparsed, to a spool from which a rename can move them.
    _config.STORE_RECV_CHUNKED_DATASET = True
    tempfile.tempdir = str(store.folder.spool)

    ae = application_entity()
    ae.maximum_pdu_size = 0
    ae.maximum_associations = 200
    handlers: list[evt.EventHandlerType] = [
        (evt.EVT_CONN_OPEN, tune_socket),
        (evt.EVT_REQUESTED, _screen, [settings.peers]),
        (evt.EVT_C_STORE, Intake(store, settings.quiet_seconds, on_job).handle),
        (evt.EVT_C_FIND, SimilarCases(store).handle),
    ]
    address = (str(settings.host), settings.port)
    try:
        server = ae.start_server(address, block=False, contexts=[_ECHO], evt_handlers=handlers)
    except OSError as error:
        raise TriageError(
            f"cannot listen for DICOM on {settings.host} port {settings.port}: {error.strerror}"
        ) from None
    assert server
    assert server.socket
    server.socket.listen(socket.SOMAXCONN)  # socketserver's backlog of 5 stalls a burst of callers
    try:
        yield
    finally:
        server.shutdown()
        for association in ae.active_associations:
            hang_up(association)


def _screen(event: Event, peers: Sequence[Peer]) -> None:
    """Offer a known caller the services of the AE title that it called."""
    caller = event.assoc.requestor
    assert caller.primitive
    calling, called = caller.primitive.calling_ae_title, caller.primitive.called_ae_title
    if peers and not any(peer.matches(calling, caller.address) for peer in peers):
        reason, cause = _UNKNOWN_CALLING_TITLE, "the caller is not in the setting peers"
    elif called not in _SERVICES:
        reason, cause = _UNKNOWN_CALLED_TITLE, f"the node is {' or '.join(_SERVICES)}"
    else:
        event.assoc.acceptor.supported_contexts = _SERVICES[called]
        return
    event.assoc.acse.send_reject(result=1, source=1, diagnostic=reason)
    log.warning(
        "association rejected", peer=f"{calling}@{caller.address}", called=called, cause=cause
    )
    event.assoc.kill()  # waits until the rejection has been sent
