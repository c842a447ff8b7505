"""The priority by HL7 to a RIS. It is only ever raised."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO

from pydicom import dcmread
from sqlalchemy import Connection

from triage_node.archive.search import Archive
from triage_node.delivery.channel import Channel, RefusedError, RejectedError, Send, WithheldError
from triage_node.delivery.hl7_message import build_message, control_id, read_acknowledgement
from triage_node.delivery.hl7_mllp import Mllp
from triage_node.model.assessment import Priority
from triage_node.settings import Settings
from triage_node.settings.hl7 import Receiver
from triage_node.store import Store, orders, results, worklist
from triage_node.store.outbox import Message
from triage_node.store.results import Result

ATTEMPTS = 100

# The node cannot see an order's priority, and any but the highest might be below a clinician's.
_SENT = {"order": {Priority.STAT}, "result": {Priority.STAT, Priority.HIGH}}

# HL7 v2.5.1, 2.9. AE and CR find fault with the message. AR and CE may be the receiver's own state.
_ACCEPTED, _FOR_GOOD, _FOR_NOW = ("AA", "CA"), ("AE", "CR"), ("AR", "CE")


class Hl7Channel:
    def __init__(self, settings: Settings, receiver: Receiver) -> None:
        self.address = str(receiver)
        self._settings = settings
        self._mllp = Mllp(settings, receiver)

    def wants(self, result: Result, told: bool) -> bool:
        is_urgent = result.assessment.priority in _SENT[self._settings.hl7_message]
        return is_urgent and not result.film.is_prior

    @contextmanager
    def call(self, archive: Archive) -> Iterator[Send]:
        yield partial(self._send, archive.store)

    def cut(self) -> None:
        self._mllp.cut()

    def check(self) -> str:
        self._mllp.connect().close()
        return "it takes a connection; no message was sent"

    def _send(self, store: Store, message: Message) -> None:
        with store.read() as db:
            result = self._still_news(db, message)
        report = dcmread(BytesIO(message.content))
        try:
            answer = self._mllp.exchange(build_message(self._settings, result, report))
            _honour(answer, control_id(self._settings, report))
        except RefusedError as error:
            if message.failures + 1 < ATTEMPTS:
                raise
            raise RejectedError(f"{error}, at the last of {ATTEMPTS} attempts") from None

    def _still_news(self, db: Connection, message: Message) -> Result:
        """Asked before each attempt, since much can happen while a message waits."""
        if not (result := results.if_standing(db, message.film_id)):
            raise WithheldError("the film has been corrected")
        identity, priority = result.film.identity, result.assessment.priority
        if not self.wants(result, told=False):
            raise WithheldError("hl7_message has changed, and sends no such priority")
        if not identity.accession_number:
            raise WithheldError("the film has no accession number")
        if not identity.patient_id:
            raise WithheldError("the film has no patient ID")
        if priority != Priority.STAT and orders.ever_stat(db, identity.accession_number):
            raise WithheldError("the order has had a stat film")
        if worklist.is_read(db, result.film.study_id):
            raise WithheldError("the study has been read")
        if orders.has_accepted(db, self.address, result):
            raise WithheldError("the order has this priority already")
        return result


def channels(settings: Settings) -> list[Channel]:
    return [Hl7Channel(settings, receiver) for receiver in settings.hl7]


def _honour(answer: bytes, sent: str) -> None:
    ack = read_acknowledgement(answer)
    if not ack or ack.code not in _ACCEPTED + _FOR_GOOD + _FOR_NOW:
        raise RefusedError("its answer is no acknowledgement")
    if ack.control_id != sent:
        raise RefusedError(f"it answered {ack.code} for another message than {sent}")
    if ack.code not in _ACCEPTED:
        error = f" with error {ack.error}" if ack.error else ""
        refusal = RejectedError if ack.code in _FOR_GOOD else RefusedError
        raise refusal(f"it answered {ack.code}{error} to message {sent}")
