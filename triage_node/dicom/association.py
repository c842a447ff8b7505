"""An association that the node has accepted, where it must differ from pynetdicom's."""

from pathlib import Path

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_MOVE, DimseServiceType
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.service_class import ServiceClass

from triage_node.dicom.identifier import MOVE_MODELS
from triage_node.dicom.lobby import Caller
from triage_node.dicom.receiver import Receiver
from triage_node.link import Link
from triage_node.transport import PDU_BYTES, SILENCE_SECONDS


class Accepted(Link):
    """The handler of EVT_C_MOVE sends its own responses.

    pynetdicom's service would call the destination itself, apart from the node's limits and
    errors, and can refuse a request with a comment only once it has that second association.
    """

    dimse: Receiver

    def __init__(self, caller: Caller, spool: Path) -> None:
        super().__init__("acceptor", caller.connection, (caller.address, caller.port))
        self.acceptor.maximum_length = PDU_BYTES
        self.dimse = Receiver(self, spool)

    def serve(self, request: A_ASSOCIATE) -> None:
        """Negotiate, and answer one request after another until the association ends."""
        self.requestor.primitive = request
        self.dul.start_after_request()
        try:
            self.acse.negotiate_association()
            while self.is_established and not self.transport.fault:
                self._step()
        finally:
            self.dimse.discard()

    def _step(self) -> None:
        if not self.dimse.has_news():
            if not self.dul.listen(SILENCE_SECONDS):
                self.abort()
            return
        context_id, message = self.dimse.get_msg()
        if message and context_id is not None:
            self._answer(message, context_id)
        elif self.acse.is_release_requested():
            self.acse.send_release(is_response=True)
        else:
            self.kill()

    def _answer(self, message: DimseServiceType, context_id: int) -> None:
        context = self._accepted_cx.get(context_id)
        is_move = isinstance(message, C_MOVE) and message.is_valid_request
        if is_move and context and context.abstract_syntax in MOVE_MODELS:
            self.dimse.cancel_req.clear()  # one that came too late for its own request
            cancelled = ServiceClass(self).is_cancelled
            details = {"request": message, "context": context.as_tuple, "_is_cancelled": cancelled}
            evt.trigger(self, evt.EVT_C_MOVE, details)
        else:
            Association._serve_request(self, message, context_id)


def is_unwanted(event: evt.Event) -> bool:
    """Whether the caller has cancelled its request by now, or has gone."""
    assert isinstance(event.assoc, Accepted)
    while event.assoc.dul.listen():
        pass
    return event.is_cancelled or not event.assoc.is_established
