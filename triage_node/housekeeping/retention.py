"""Deletes received files that are old and safe in the PACS. Their cases and reports stay."""

from collections.abc import Sequence
from contextlib import suppress

import structlog

from triage_node.dicom.pacs import FIND, RequestFailedError, asking
from triage_node.errors import TriageError
from triage_node.line import Line
from triage_node.settings import Settings
from triage_node.store import Store, retention
from triage_node.store.films import StoredFilm
from triage_node.store.overview import DAY

_BATCH = 100

log = structlog.get_logger()


class Retention:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._line = Line(settings, settings.archive) if settings.archive else None
        self._stopping = False

    def run(self, now: float) -> None:
        if not (self._line or self._settings.delete_by_age):
            return
        try:
            while not self._stopping and (expired := self._expired(now)):
                self._review(expired, now)
        except TriageError as error:
            log.warning("old films kept, as the pacs cannot be asked", cause=str(error))

    def stop(self) -> None:
        self._stopping = True
        if self._line:
            self._line.cut()

    def _expired(self, now: float) -> list[StoredFilm]:
        """A film that the PACS lacked is asked after once a day."""
        with self._store.read() as db:
            return retention.expired(db, now - self._settings.keep_days * DAY, now - DAY, _BATCH)

    def _review(self, expired: Sequence[StoredFilm], now: float) -> None:
        spare = expired if self._settings.delete_by_age else self._in_pacs(expired)
        for film in spare:  # before the commit, for which a full disk has no room
            self._store.folder.film(film.digest).unlink(missing_ok=True)
        with self._store.write() as db:
            retention.mark_reviewed(db, [film.id for film in expired], now)
            retention.mark_deleted(db, [film.id for film in spare], now)
        log.info("old films reviewed", deleted=len(spare), kept=len(expired) - len(spare))

    def _in_pacs(self, expired: Sequence[StoredFilm]) -> list[StoredFilm]:
        assert self._line
        with self._store.read() as db:
            distinct = [film for film in expired if not retention.shares_its_uid(db, film)]
        held = []
        with asking(self._line, FIND) as pacs:
            for film in distinct:
                with suppress(RequestFailedError):
                    if pacs.holds(film.identity):
                        held.append(film)
        return held
