"""Indexing the chest films that the PACS holds for a range of days, at a set rate."""

import time
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from triage_node.archive.indexing import Fate, Indexer, Label, Outcome
from triage_node.dicom.inbox import Inbox
from triage_node.dicom.pacs import FIND, MOVE, Pacs, RequestFailedError, asking
from triage_node.housekeeping.holdings import chest_films, studies
from triage_node.line import Line
from triage_node.store import Store, indexed


def days_between(first: date, last: date) -> Sequence[date]:
    """Newest first, so that a long pull is of use early."""
    return [last - timedelta(days) for days in range((last - first).days + 1)]


class Pull:
    def __init__(
        self, store: Store, indexer: Indexer, line: Line, inbox: Inbox, films_a_minute: float
    ) -> None:
        self._store, self._indexer, self._line, self._inbox = store, indexer, line, inbox
        self._interval, self._next_at = 60 / films_a_minute, 0.0

    def day(self, day: date) -> Iterator[Outcome]:
        """One day at a time, since a PACS caps the number of answers to a query."""
        with asking(self._line, FIND, MOVE) as pacs:
            for study in studies(pacs, f"{day:%Y%m%d}"):
                try:
                    for keys in chest_films(pacs, study):
                        yield self._film(pacs, keys)
                except RequestFailedError as error:
                    yield Outcome(f"{self._line.to}/{study.uid}", Fate.SKIPPED, str(error))

    def _film(self, pacs: Pacs, keys: dict[str, str]) -> Outcome:
        uid = keys["SOPInstanceUID"]
        source = f"{self._line.to}/{uid}"
        with self._store.read() as db:
            if indexed.knows(db, uid):
                return Outcome(source, Fate.KNOWN)
        time.sleep(max(0, self._next_at - time.monotonic()))
        self._next_at = time.monotonic() + self._interval
        with self._inbox.expecting(uid) as path:
            try:
                pacs.move("IMAGE", to=self._inbox.title, **keys)
            except RequestFailedError as error:
                advice = f"check that it can reach {self._inbox}, and is among the peers"
                return Outcome(source, Fate.SKIPPED, f"{error}; {advice}")
            if not path.exists():
                return Outcome(source, Fate.SKIPPED, f"it did not arrive at {self._inbox}")
            return self._indexer.add(path, source, Label())
