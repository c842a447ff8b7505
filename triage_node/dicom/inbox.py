"""Where the PACS sends the films that `index` pulls. They never pass the node's own intake."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self
from uuid import uuid4

from pydicom import Dataset
from pynetdicom import build_context, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import A_ASSOCIATE

from triage_node.dicom.acceptor import Acceptor, Offer, RejectedError, Rejection
from triage_node.dicom.intake import RADIOGRAPHS, film_of
from triage_node.dicom.lobby import open_lobby
from triage_node.dicom.status import Status
from triage_node.imaging import TRANSFER_SYNTAXES
from triage_node.peers import Right
from triage_node.settings import Settings


class Inbox:
    """It takes only the film that it expects, so that a live one cannot go unreported here."""

    def __init__(self, settings: Settings, spool: Path) -> None:
        self.title = settings.index_ae_title
        self._settings, self._spool = settings, spool
        self._expected: dict[str, Path] = {}

    def __str__(self) -> str:
        return f"{self.title} on port {self._settings.index_port}"

    @contextmanager
    def listening(self) -> Iterator[Self]:
        with (
            closing(Acceptor(self._screen, self._spool)) as acceptor,
            open_lobby(self._settings, self._settings.index_port, "pulled films", acceptor.admit),
        ):
            yield self

    @contextmanager
    def expecting(self, instance_uid: str) -> Iterator[Path]:
        """Where the film will lie, if it comes, until the end of the block."""
        path = self._expected[instance_uid] = self._spool / uuid4().hex
        try:
            yield path
        finally:
            del self._expected[instance_uid]
            path.unlink(missing_ok=True)

    def _screen(self, request: A_ASSOCIATE, address: str) -> Offer:
        if Right.STORE not in self._settings.rights(request.calling_ae_title, address):
            raise RejectedError(Rejection.UNKNOWN_CALLING_TITLE, "the caller may not store here")
        if request.called_ae_title != self.title:
            raise RejectedError(Rejection.UNKNOWN_CALLED_TITLE, f"this port is {self.title}")
        contexts = [build_context(kind, list(TRANSFER_SYNTAXES)) for kind in RADIOGRAPHS]
        return Offer(contexts, [(evt.EVT_C_STORE, self._receive)])

    def _receive(self, event: Event) -> Status | Dataset:
        assert isinstance(event.request, C_STORE)
        if not (path := self._expected.get(event.request.AffectedSOPInstanceUID or "")):
            return Status.NOT_AUTHORIZED.because("This film was not asked for")
        film_of(event).path.replace(path)
        return Status.SUCCESS
