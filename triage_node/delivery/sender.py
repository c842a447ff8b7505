"""Sends one channel its messages. Each has a thread, so that a dead one delays no other."""

import threading
import time
from collections.abc import Callable

import structlog

from triage_node import metrics
from triage_node.archive.search import Archive
from triage_node.delivery.channel import (
    Channel,
    RefusedError,
    RejectedError,
    Send,
    UnansweredError,
    WithheldError,
)
from triage_node.delivery.routing import channels
from triage_node.loop import Loop
from triage_node.network import UnavailableError
from triage_node.settings import Settings
from triage_node.store import jobs, outbox
from triage_node.store.outbox import NEVER, Message

# The age at which a call waits for no more reports. A PACS may act on them only when it ends.
_LINGER_SECONDS = 0.25

log = structlog.get_logger()


class Sender(Loop):
    """A refusal postpones one message. An outage postpones all, so that they keep their order."""

    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        channel: Channel,
        leads: Callable[[], bool] = lambda: True,
    ) -> None:
        """It sends only while its node `leads`, as messages keep their order only with one."""
        super().__init__(f"sender to {channel.address}")
        self._leads = leads
        self._archive = archive
        self._store = archive.store
        self._channel = channel
        self._address = channel.address
        self._longest_wait = settings.retry_seconds
        self._failed_calls = 0
        self._next_call = 0.0
        self._news = threading.Event()
        for outcome in ("delivered", "refused", "rejected", "withheld", "unavailable"):
            metrics.DELIVERIES.labels(self._address, outcome)

    def hurry(self) -> None:
        """There is a new report, for which even a destination that was down is tried at once."""
        self._next_call = 0.0
        self._news.set()
        self.wake()

    def stop(self) -> None:
        """Let a report that is on its way arrive, but do not wait for a stalled destination."""
        super().stop()
        self._news.set()
        self.join(timeout=1)
        self._channel.cut()

    def step(self) -> bool:
        if time.monotonic() < self._next_call or not (message := self._next_message()):
            return False
        try:
            with self._channel.call(self._archive) as send:
                until = time.monotonic() + _LINGER_SECONDS
                while due := self._message_by(until):
                    message = due
                    is_usable = self._send(send, message)
                    self._failed_calls = 0
                    if not is_usable:
                        return True
        except UnavailableError as error:
            self._note_outage(message, str(error))
        return False

    def _next_message(self) -> Message | None:
        if self.stopping or not self._leads():
            return None
        with self._store.read() as db:
            return outbox.next_due(db, self._address, time.time())

    def _message_by(self, deadline: float) -> Message | None:
        """While films are being assessed, their reports may as well share a call."""
        while True:
            self._news.clear()
            if message := self._next_message():
                return message
            with self._store.read() as db:
                if self.stopping or not jobs.any_at_all(db):
                    return None
            if not self._news.wait(deadline - time.monotonic()):
                return None

    def _send(self, send: Send, message: Message) -> bool:
        """Send a message and record what came of it. False if the others need a new call."""
        try:
            send(message)
        except RefusedError as error:
            self._note_refusal(message, str(error))
            return not isinstance(error, UnansweredError)
        except RejectedError as error:
            self._note_rejection(message, str(error))
        except WithheldError as error:
            self._note_withholding(message, str(error))
        except UnavailableError:
            raise
        except Exception:  # or this message would stand before all others for ever
            log.exception("message not made", film=message.film_id, destination=self._address)
            self._note_refusal(message, "a fault in the node; see its log")
            return False
        else:
            self._note_delivery(message)
        return True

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

    def _note_rejection(self, message: Message, fault: str) -> None:
        self._store.insist(lambda db: outbox.postpone(db, message, fault, NEVER), self.is_stopping)
        metrics.DELIVERIES.labels(self._address, "rejected").inc()
        log.error("report rejected", film=message.film_id, destination=self._address, cause=fault)

    def _note_withholding(self, message: Message, why: str) -> None:
        self._store.insist(lambda db: outbox.withdraw(db, message), self.is_stopping)
        metrics.DELIVERIES.labels(self._address, "withheld").inc()
        log.info("report withheld", film=message.film_id, destination=self._address, cause=why)

    def _note_outage(self, message: Message, fault: str) -> None:
        self._next_call = time.monotonic() + self._wait(self._failed_calls)
        self._failed_calls += 1
        metrics.DELIVERIES.labels(self._address, "unavailable").inc()
        log.warning("destination unavailable", destination=self._address, cause=fault)
        with self._store.write() as db:
            outbox.note_outage(db, message, fault)

    def _wait(self, failures: int) -> float:
        return min(self._longest_wait, 2.0 ** min(failures, 20))


def senders_for(
    archive: Archive, settings: Settings, leads: Callable[[], bool] = lambda: True
) -> list[Sender]:
    used = [] if settings.silent else channels(settings)
    return [Sender(archive, settings, channel, leads) for channel in used]
