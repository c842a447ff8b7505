"""Fetches the chest films that reached the PACS and not the node, as when it was down."""

from collections.abc import Iterator
from datetime import datetime

import structlog

from triage_node import metrics
from triage_node.dicom.pacs import FIND, MOVE, Pacs, RequestFailedError, asking
from triage_node.errors import TriageError
from triage_node.housekeeping.holdings import Study, chest_films, studies
from triage_node.line import Line
from triage_node.store import Store, erasure, films
from triage_node.store.overview import HOUR

log = structlog.get_logger()


class CatchUp:
    def __init__(self, store: Store, line: Line, hours: float) -> None:
        self._store = store
        self._line = line
        self._hours = hours
        self._complete: set[Study] = set()

    def run(self, now: float) -> None:
        if self._store.folder.disk().is_low:
            return
        with self._store.read() as db:
            since = max(now - self._hours * HOUR, films.first_start(db))
        try:
            with asking(self._line, FIND, MOVE) as pacs:
                listed = _studies(pacs, datetime.fromtimestamp(since))
                self._complete &= set(listed)
                for study in listed:
                    if study not in self._complete and self._fetch(pacs, study):
                        self._complete.add(study)
        except TriageError as error:
            log.warning("cannot catch up", pacs=str(self._line.to), cause=str(error))
            metrics.CATCH_UPS.labels("failed").inc()
        else:
            complete = len(self._complete) == len(listed)
            metrics.CATCH_UPS.labels("complete" if complete else "failed").inc()

    def _fetch(self, pacs: Pacs, study: Study) -> bool:
        """False if the study has to be tried again. One refused film holds up no other."""
        refusals = []
        try:
            for keys in self._missed(pacs, study):
                try:
                    pacs.move("IMAGE", **keys)
                    log.info("missed film fetched")
                except RequestFailedError as error:
                    refusals.append(error)
        except RequestFailedError as error:
            refusals.append(error)
        for refusal in refusals:
            log.warning("film not fetched", pacs=str(self._line.to), cause=str(refusal))
        return not refusals

    def _missed(self, pacs: Pacs, study: Study) -> Iterator[dict[str, str]]:
        """The keys that name each chest film that the node lacks, and has not erased."""
        for keys in chest_films(pacs, study):
            uid = keys["SOPInstanceUID"]
            with self._store.read() as db:
                has_come = films.has_instance(db, uid) or erasure.was_erased(db, uid)
            if not has_come:
                yield keys


def _studies(pacs: Pacs, since: datetime) -> list[Study]:
    listed = studies(pacs, f"{since:%Y%m%d}-")
    return [study for study in listed if study.latest_start >= f"{since:%Y%m%d%H%M%S}"]
