"""Who may associate with the node, and for what."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

import structlog
from pydicom import Dataset
from pynetdicom import (
    ALL_TRANSFER_SYNTAXES,
    AllStoragePresentationContexts,
    build_context,
    evt,
    sop_class,
)
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import A_ASSOCIATE

from triage_node.archive.search import Archive
from triage_node.dicom.acceptor import Acceptor, Offer, RejectedError, Rejection
from triage_node.dicom.find import Finder
from triage_node.dicom.identifier import FIND_MODELS, MOVE_MODELS
from triage_node.dicom.intake import RADIOGRAPHS, Intake
from triage_node.dicom.lobby import open_lobby
from triage_node.dicom.move import Mover
from triage_node.dicom.similar import SimilarCases
from triage_node.dicom.status import Status
from triage_node.imaging import TRANSFER_SYNTAXES
from triage_node.peers import Right
from triage_node.settings import Settings
from triage_node.settings.access import Access
from triage_node.store import Store
from triage_node.store.catalogue import Catalogue

_ECHO = build_context(sop_class.Verification)  # type: ignore[attr-defined]
_FIND = [build_context(model) for model in FIND_MODELS]
_MOVE = [build_context(model) for model in MOVE_MODELS]
# What is no radiograph is accepted too, and intake drops it.
_OTHERS = {cx.abstract_syntax for cx in AllStoragePresentationContexts if cx.abstract_syntax} - set(
    RADIOGRAPHS
)
_STORAGE = [
    *(build_context(kind, list(TRANSFER_SYNTAXES)) for kind in RADIOGRAPHS),
    *(build_context(kind, ALL_TRANSFER_SYNTAXES) for kind in sorted(_OTHERS)),
]

log = structlog.get_logger()


@dataclass(frozen=True)
class Service:
    """What is offered under a called AE title to those who have a right."""

    title: str
    right: Right
    offer: Offer


@contextmanager
def serving_dicom(
    store: Store, settings: Settings, on_job: Callable[[], None], archive: Archive
) -> Iterator[None]:
    services = _services(store, settings, on_job, archive)
    acceptor = Acceptor(partial(_screen, settings, services), store.folder.spool)
    with closing(acceptor), open_lobby(settings, settings.port, "DICOM", acceptor.admit):
        yield


def _services(
    store: Store, settings: Settings, on_job: Callable[[], None], archive: Archive
) -> list[Service]:
    catalogue = Catalogue(with_reports=not settings.silent)
    intake = Intake(store, settings, on_job)
    finder, mover = Finder(store, settings, catalogue), Mover(store, settings, catalogue)
    similar = SimilarCases(archive, finder)
    moving = Offer(_MOVE, [(evt.EVT_C_MOVE, mover.handle)])
    title, similar_title = settings.ae_title, settings.similar_ae_title
    return [
        Service(title, Right.STORE, Offer(_STORAGE, [(evt.EVT_C_STORE, intake.handle)])),
        Service(title, Right.QUERY, Offer(_FIND, [(evt.EVT_C_FIND, finder.handle)])),
        Service(title, Right.QUERY, moving),
        Service(similar_title, Right.SIMILAR, Offer(_FIND, [(evt.EVT_C_FIND, similar.handle)])),
        # Orthanc and many viewers retrieve an answer from where they found it.
        Service(similar_title, Right.QUERY, moving),
    ]


def _screen(access: Access, services: list[Service], request: A_ASSOCIATE, address: str) -> Offer:
    """Offer a known caller echo, and what its rights allow under the AE title that it called."""
    rights = access.rights(request.calling_ae_title, address)
    if not rights:
        raise RejectedError(
            Rejection.UNKNOWN_CALLING_TITLE, "the caller is not in the setting peers"
        )
    called = [service for service in services if service.title == request.called_ae_title]
    if not called:
        titles = f"{access.ae_title} or {access.similar_ae_title}"
        raise RejectedError(Rejection.UNKNOWN_CALLED_TITLE, f"the node is {titles}")

    # pynetdicom serves a C-STORE whatever context it comes in, even that of echo. So a right
    # also rests on the handlers, of which a later one replaces an earlier.
    contexts = [_ECHO]
    handlers: list[evt.EventHandlerType] = [(evt.EVT_C_STORE, _refuse)]
    proposed = {cx.abstract_syntax for cx in request.presentation_context_definition_list}
    for service in called:
        if service.right in rights:
            contexts += service.offer.contexts
            handlers += service.offer.handlers
        elif any(cx.abstract_syntax in proposed for cx in service.offer.contexts):
            peer = f"{request.calling_ae_title}@{address}"
            log.warning("service declined", peer=peer, lacks=str(service.right))
    return Offer(contexts, handlers)


def _refuse(event: Event) -> Dataset:
    caller = event.assoc.requestor
    log.warning("film refused", peer=f"{caller.ae_title}@{caller.address}", lacks="store")
    return Status.NOT_AUTHORIZED.because("The caller may not store here")
