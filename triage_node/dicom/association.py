"""An association that the node has accepted, where it must differ from pynetdicom's."""

import time

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_MOVE, DimseServiceType
from pynetdicom.service_class import ServiceClass

from triage_node.dicom.identifier import MOVE_MODELS


class Accepted(Association):
    """The handler of EVT_C_MOVE sends its own responses.

    pynetdicom's service would call the destination itself, apart from the node's limits and
    errors, and can refuse a request with a comment only once it has that second association.
    """

    def _serve_request(self, msg: DimseServiceType, context_id: int) -> None:
        context = self._accepted_cx.get(context_id)
        is_move = isinstance(msg, C_MOVE) and msg.is_valid_request
        if is_move and context and context.abstract_syntax in MOVE_MODELS:
            cancelled = ServiceClass(self).is_cancelled
            details = {"request": msg, "context": context.as_tuple, "_is_cancelled": cancelled}
            evt.trigger(self, evt.EVT_C_MOVE, details)
            self.dimse.cancel_req.clear()
        else:
            super()._serve_request(msg, context_id)
        self.dul._idle_timer.restart()  # a caller that waited for its answer was not idle


def is_over(association: Association) -> bool:
    """`is_established` does not change while a request is being served."""
    return association.acse.is_aborted() or not association.dul.is_alive()


def wait_until_sent(association: Association) -> None:
    """pynetdicom queues without bound, and reads no C-CANCEL while it has anything to send."""
    while not (association.dul.to_provider_queue.empty() or is_over(association)):
        time.sleep(0.001)
