"""The pages' and the API's part of the audit record. Nothing is shown before it is on record."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import Connection

from triage_node.store import Store, audit
from triage_node.store.audit import Disclosure, Inquiry

REPEAT_SECONDS = 15 * 60
_REMEMBERED = 100_000


class Subject(Protocol):
    @property
    def patient_id(self) -> str: ...
    @property
    def issuer(self) -> str: ...
    @property
    def study_uid(self) -> str: ...


@dataclass(frozen=True)
class Caller:
    name: str
    address: str

    def record(
        self, db: Connection, action: str, terms: Mapping[str, str], subjects: Iterable[Subject]
    ) -> None:
        shown = _disclosures(subjects)
        audit.add(db, Inquiry(time.time(), self.name, self.address, action, terms, shown))


class Views:
    """Records what is new to a caller, so that a page which asks every two seconds floods nothing.

    A request is recorded in full. If it is repeated within `REPEAT_SECONDS`, only the studies that
    are not on record for the caller in that time are added.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recorded: OrderedDict[Hashable, float] = OrderedDict()
        self._lock = threading.Lock()

    def record(
        self, caller: Caller, action: str, terms: Mapping[str, str], subjects: Iterable[Subject]
    ) -> None:
        now, request, news = time.monotonic(), (action, *terms.items()), _disclosures(subjects)
        fresh: list[Hashable] = [request]
        if self._is_recent((caller, request), now):
            fresh, news = [], [each for each in news if not self._is_recent((caller, each), now)]
            if not news:
                return
        with self._store.write() as db:
            caller.record(db, action, terms, news)
        with self._lock:
            for each in (*fresh, *news):
                self._recorded[caller, each] = now
                self._recorded.move_to_end((caller, each))
            while len(self._recorded) > _REMEMBERED:
                self._recorded.popitem(last=False)

    def _is_recent(self, key: Hashable, now: float) -> bool:
        recorded_at = self._recorded.get(key)
        return recorded_at is not None and now - recorded_at < REPEAT_SECONDS


def _disclosures(subjects: Iterable[Subject]) -> list[Disclosure]:
    return list(dict.fromkeys(Disclosure(s.patient_id, s.issuer, s.study_uid) for s in subjects))
