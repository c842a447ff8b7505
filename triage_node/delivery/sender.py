"""Sends one destination its reports. Each has a thread, so that a dead one delays no other."""

import time
from io import BytesIO

import structlog
from pydicom import dcmread
from pydicom.uid import ComprehensiveSRStorage, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from triage_node.loop import Loop
from triage_node.network import application_entity, hang_up, tune_socket
from triage_node.peers import Destination
from triage_node.store import Store, outbox
from triage_node.store.outbox import Message

log = structlog.get_logger()


class Sender(Loop):
    """A refusal postpones one message. An outage postpones all, so that they keep their order."""

    def __init__(self, store: Store, destination: Destination, longest_wait: float) -> None:
        super().__init__(f"sender to {destination}")
        self._store = store
        self._destination = destination
        self._longest_wait = longest_wait
        self._failed_calls = 0
        self._next_call = 0.0
        self._association: Association | None = None
        self._ae = application_entity()
        self._ae.add_requested_context(
            ComprehensiveSRStorage, [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
        )

    def hurry(self) -> None:
        """There is a new report, for which even a destination that was down is tried at once."""
        self._next_call = 0.0
        self.wake()

    def stop(self) -> None:
        """Let a report that is on its way arrive, but do not wait for a stalled destination."""
        super().stop()
        self.join(timeout=1)
        if self.is_alive() and self._association:
            hang_up(self._association)

    def step(self) -> bool:
        if time.monotonic() < self._next_call or not self._next_message():
            return False
        association = self._call()
        if association is None:
            return False
        try:
            while association.is_established and (message := self._next_message()):
                if not self._send(association, message):
                    return True  # the others get a new association
        finally:
            association.release()
        return False

    def _next_message(self) -> Message | None:
        if self.stopping:
            return None
        with self._store.read() as db:
            return outbox.next_due(db, self._destination, time.time())

    def _call(self) -> Association | None:
        to = self._destination
        handlers = [(evt.EVT_CONN_OPEN, tune_socket), (evt.EVT_CONN_OPEN, self._connected)]
        try:
            association = self._ae.associate(
                to.host, to.port, ae_title=to.ae_title, evt_handlers=list(handlers)
            )
        except OSError as error:
            fault = f"its address was not found: {error.strerror}"
        else:
            if association.is_established:
                self._failed_calls = 0
                return association
            fault = _why_not(association)
        log.warning("destination unavailable", destination=str(to), cause=fault)
        self._next_call = time.monotonic() + self._wait(self._failed_calls)
        self._failed_calls += 1
        return None

    def _connected(self, event: evt.Event) -> None:
        self._association = event.assoc

    def _send(self, association: Association, message: Message) -> bool:
        """Send a message and record what came of it. False if the destination gave no answer."""
        status = association.send_c_store(dcmread(BytesIO(message.content))).get("Status")
        about = {"film": message.film_id, "destination": str(self._destination)}
        if status is not None and code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
            with self._store.write() as db:
                outbox.mark_delivered(db, message, time.time())
            log.info("report delivered", **about)
            return True
        fault = "no answer" if status is None else f"status 0x{status:04X}"
        with self._store.write() as db:
            outbox.postpone(db, message, fault, time.time() + self._wait(message.failures))
        log.warning("report not delivered", cause=fault, **about)
        return status is not None

    def _wait(self, failures: int) -> float:
        return min(self._longest_wait, 2.0 ** min(failures, 20))


def _why_not(association: Association) -> str:
    if association.is_rejected:
        return "it rejected the association; check its AE title, and that it knows the node"
    if association.rejected_contexts:
        return "it does not accept Comprehensive SR"
    return "it does not answer"
