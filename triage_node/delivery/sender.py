"""Sends one destination its reports. Each has a thread, so that a dead one delays no other."""

import time
from io import BytesIO

import structlog
from pydicom import dcmread
from pydicom.uid import ComprehensiveSRStorage, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from triage_node import metrics
from triage_node.archive.search import Archive
from triage_node.line import Line
from triage_node.loop import Loop
from triage_node.network import UnavailableError
from triage_node.peers import Destination
from triage_node.settings import Settings
from triage_node.store import Store, outbox
from triage_node.store.outbox import Message

# Offered apart, so that a report goes as it is stored where it may. To convert it costs far more.
REPORTS = [
    build_context(ComprehensiveSRStorage, syntax)
    for syntax in (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
]

log = structlog.get_logger()


class Sender(Loop):
    """A refusal postpones one message. An outage postpones all, so that they keep their order."""

    def __init__(self, store: Store, settings: Settings, destination: Destination) -> None:
        super().__init__(f"sender to {destination}")
        self._store = store
        self._line = Line(settings, destination)
        self._address = str(destination)
        self._longest_wait = settings.retry_seconds
        self._failed_calls = 0
        self._next_call = 0.0
        for outcome in ("delivered", "refused", "unavailable"):
            metrics.DELIVERIES.labels(self._address, outcome)

    def hurry(self) -> None:
        """There is a new report, for which even a destination that was down is tried at once."""
        self._next_call = 0.0
        self.wake()

    def stop(self) -> None:
        """Let a report that is on its way arrive, but do not wait for a stalled destination."""
        super().stop()
        self.join(timeout=1)
        self._line.cut()

    def step(self) -> bool:
        if time.monotonic() < self._next_call or not (first := self._next_message()):
            return False
        try:
            with self._line.call(REPORTS) as association:
                self._failed_calls = 0
                while message := self._next_message():
                    if not self._send(association, message):
                        return True  # the others get a new association
        except UnavailableError as error:
            self._note_outage(first, str(error))
        return False

    def _next_message(self) -> Message | None:
        if self.stopping:
            return None
        with self._store.read() as db:
            return outbox.next_due(db, self._line.to, time.time())

    def _send(self, association: Association, message: Message) -> bool:
        """Send a message and record what came of it. False if the destination gave no answer."""
        try:
            status = association.send_c_store(dcmread(BytesIO(message.content))).get("Status")
        except RuntimeError:  # the association has ended
            status = None
        if status is not None and code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
            self._note_delivery(message)
        else:
            self._note_refusal(message, "no answer" if status is None else f"status 0x{status:04X}")
        return status is not None

    def _note_delivery(self, message: Message) -> None:
        now = time.time()
        self._store.insist(lambda db: outbox.mark_delivered(db, message, now), self.is_stopping)
        metrics.DELIVERIES.labels(self._address, "delivered").inc()
        metrics.DELIVERY_SECONDS.labels(self._address).observe(now - message.received_at)
        log.info("report delivered", film=message.film_id, destination=self._address)

    def _note_refusal(self, message: Message, fault: str) -> None:
        until = time.time() + self._wait(message.failures)
        self._store.insist(lambda db: outbox.postpone(db, message, fault, until), self.is_stopping)
        metrics.DELIVERIES.labels(self._address, "refused").inc()
        log.warning(
            "report not delivered", film=message.film_id, destination=self._address, cause=fault
        )

    def _note_outage(self, message: Message, fault: str) -> None:
        self._next_call = time.monotonic() + self._wait(self._failed_calls)
        self._failed_calls += 1
        metrics.DELIVERIES.labels(self._address, "unavailable").inc()
        log.warning("destination unavailable", destination=self._address, cause=fault)
        with self._store.write() as db:
            outbox.note_outage(db, message, fault)

    def _wait(self, failures: int) -> float:
        return min(self._longest_wait, 2.0 ** min(failures, 20))


def senders_for(archive: Archive, settings: Settings) -> list[Sender]:
    return [Sender(archive.store, settings, pacs) for pacs in settings.pacs if not settings.silent]
