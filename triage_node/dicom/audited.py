"""What every C-FIND and C-MOVE goes through: nothing leaves before its record is on disk."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import structlog
from pydicom import Dataset
from pynetdicom.events import Event

from triage_node.dicom.association import is_unwanted
from triage_node.dicom.identifier import Query
from triage_node.dicom.status import Status
from triage_node.errors import TriageError
from triage_node.logs import cause
from triage_node.store import STORAGE_ERRORS, Store, audit
from triage_node.store.audit import Disclosure, Inquiry
from triage_node.store.identity import Identity
from triage_node.store.matching import BadQueryError

Response = tuple[Status | Dataset, Dataset | None]
_Found = TypeVar("_Found")

log = structlog.get_logger()


class FailureError(TriageError):
    """A request ends with this status, and with the message as its Error Comment."""

    def __init__(self, status: Status, comment: str) -> None:
        super().__init__(comment)
        self.status = status


@dataclass(frozen=True)
class Outcome(Generic[_Found]):
    """What a search found, and whose data that is."""

    found: _Found
    shown: Iterable[Disclosure]


def disclosures(identities: Iterable[Identity]) -> Sequence[Disclosure]:
    return [Disclosure(it.patient_id, it.issuer, it.study_uid) for it in identities]


def audited(
    store: Store,
    event: Event,
    action: str,
    search: Callable[[Query], Outcome[_Found]],
    **terms: str,
) -> tuple[Query, _Found]:
    """Search, and record the request whatever comes of it. Raises FailureError."""
    caller = event.assoc.requestor
    inquiry = Inquiry(time.time(), caller.ae_title, caller.address, action, terms)
    try:
        query = Query.of(event)
        inquiry = replace(inquiry, terms={**query.given, **terms})
        outcome = search(query)
    except Exception as error:
        failure = _failure(error, inquiry.who)
        _record(store, replace(inquiry, fault=str(failure)))
        raise failure from None
    shown = list(dict.fromkeys(outcome.shown))
    _record(store, replace(inquiry, shown=shown))
    log.info("query accepted", peer=inquiry.who, action=action, studies=len(shown))
    return query, outcome.found


def respond(event: Event, responses: Iterable[Response]) -> Iterator[Response]:
    """Pass on the responses to a C-FIND until they end or fail, or the caller cancels."""
    try:
        for response in responses:
            if is_unwanted(event):
                yield Status.CANCELLED, None
                return
            yield response
    except Exception as error:
        failure = _failure(error, event.assoc.requestor.ae_title)
        yield failure.status.because(str(failure)), None


def _record(store: Store, inquiry: Inquiry) -> None:
    try:
        with store.write() as db:
            audit.add(db, inquiry)
    except STORAGE_ERRORS as error:
        log.exception("query not audited", peer=inquiry.who)
        raise FailureError(Status.OUT_OF_RESOURCES, f"Cannot be audited: {cause(error)}") from None


def _failure(error: Exception, peer: str) -> FailureError:
    match error:
        case FailureError():
            return error
        case BadQueryError():
            return FailureError(Status.BAD_IDENTIFIER, str(error))
        case TriageError():
            return FailureError(Status.CANNOT_PROCESS, str(error))
    log.error("query failed", peer=peer, exc_info=error)
    return FailureError(Status.CANNOT_PROCESS, cause(error))
