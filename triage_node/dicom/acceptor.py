"""Turns a caller's request into an association, or rejects it, and sees it to its end."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from pathlib import Path

import structlog
from pynetdicom.events import EventHandlerType
from pynetdicom.pdu import A_ASSOCIATE_RJ, A_ASSOCIATE_RQ
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.presentation import PresentationContext

from triage_node.dicom.association import Accepted
from triage_node.dicom.lobby import Caller
from triage_node.transport import Transport, describe

MAX_ASSOCIATIONS = 200
IDLE_SECONDS = 2  # after which an association must give way, if there is no other room

log = structlog.get_logger()


class Rejection(Enum):
    """The result, source and reason of an A-ASSOCIATE-RJ, PS3.8 9.3.4."""

    MALFORMED = (1, 2, 1)
    UNKNOWN_VERSION = (1, 2, 2)
    UNKNOWN_CALLING_TITLE = (1, 1, 3)
    UNKNOWN_CALLED_TITLE = (1, 1, 7)
    BUSY = (2, 3, 2)


class RejectedError(Exception):
    def __init__(self, rejection: Rejection, cause: str) -> None:
        super().__init__(cause)
        self.rejection = rejection


@dataclass(frozen=True)
class Offer:
    """What one caller may negotiate, and what then serves its requests."""

    contexts: Sequence[PresentationContext]
    handlers: Sequence[EventHandlerType]


class Acceptor:
    """`screen` gets a request and the address that it came from, and may raise RejectedError."""

    def __init__(self, screen: Callable[[A_ASSOCIATE, str], Offer], spool: Path) -> None:
        self._screen = screen
        self._spool = spool
        self._open: set[Transport] = set()
        self._closed = False
        self._change = threading.Condition()

    def admit(self, caller: Caller) -> None:
        # Screening may look up a name, so even that is not done on the lobby's thread.
        threading.Thread(target=self._serve, args=[caller], name="caller", daemon=True).start()

    def close(self) -> None:
        with self._change:
            self._closed = True
            for transport in self._open:
                transport.cut_off("the node is stopping")
            self._change.wait_for(lambda: not self._open, timeout=2)

    def _serve(self, caller: Caller) -> None:
        about = {"peer": caller.address}
        with caller.connection:
            try:
                request = _decode(bytes(caller.request))
                about["peer"] = f"{request.calling_ae_title}@{caller.address}"
                about["called"] = request.called_ae_title
                offer = self._screen(request, caller.address)
                if fault := self._run(caller, request, offer):
                    log.warning("association broken off", cause=describe(fault), **about)
            except RejectedError as error:
                log.warning("association rejected", cause=str(error), **about)
                _reject(caller, error.rejection)
            except Exception:
                log.exception("association failed", **about)

    def _run(self, caller: Caller, request: A_ASSOCIATE, offer: Offer) -> OSError | None:
        association = Accepted(caller, self._spool)
        association.acceptor.supported_contexts = list(offer.contexts)
        for handler in offer.handlers:
            association.bind(*handler)

        transport = association.transport
        self._seat(transport)
        try:
            association.serve(request)
        finally:
            with self._change:
                self._open.remove(transport)
                self._change.notify()
        return transport.fault

    def _seat(self, transport: Transport) -> None:
        with self._change:
            if self._closed:
                raise RejectedError(Rejection.BUSY, "the node is stopping")
            seated = [other for other in self._open if not other.fault]
            if len(seated) >= MAX_ASSOCIATIONS:
                idlest = max(seated, key=lambda other: other.silent_for)
                if idlest.silent_for < IDLE_SECONDS:
                    raise RejectedError(Rejection.BUSY, f"{len(seated)} associations are at work")
                idlest.cut_off("it was idle, and another caller needed its place")
            self._open.add(transport)


@lru_cache(maxsize=8)
def _decode(encoded: bytes) -> A_ASSOCIATE:
    """A sender makes the same request each time, and often lists over a hundred contexts in it."""
    pdu = A_ASSOCIATE_RQ()
    try:
        pdu.decode(encoded)
        request = pdu.to_primitive()
    except Exception:
        raise RejectedError(Rejection.MALFORMED, "its request is malformed") from None
    if pdu.protocol_version != 1:
        raise RejectedError(Rejection.UNKNOWN_VERSION, "it speaks another version of the protocol")
    return request


def _reject(caller: Caller, rejection: Rejection) -> None:
    pdu = A_ASSOCIATE_RJ()
    pdu.result, pdu.source, pdu.reason_diagnostic = rejection.value
    with suppress(OSError):
        caller.connection.sendall(pdu.encode())
