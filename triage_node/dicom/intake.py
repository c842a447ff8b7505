"""C-STORE. Success is answered only when the file and its job are on disk. No pixel is decoded."""

import errno
import time
from collections.abc import Callable
from enum import StrEnum

import structlog
from pydicom import Dataset, uid
from pynetdicom.events import Event

from triage_node import metrics
from triage_node.dicom.status import Status
from triage_node.imaging import UnreadableFilmError, read_header
from triage_node.imaging.dates import taken_before
from triage_node.logs import cause
from triage_node.settings import Settings
from triage_node.store import STORAGE_ERRORS, Store, films
from triage_node.store.identity import OTHER_MODALITIES, Identity, called_chest, is_processed_copy
from triage_node.store.spool import Spooled

RADIOGRAPHS = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.SecondaryCaptureImageStorage,
)

log = structlog.get_logger()


class Outcome(StrEnum):
    RECEIVED = "received"
    DUPLICATE = "duplicate"
    IGNORED = "ignored"
    NOT_STORED = "not_stored"
    MALFORMED = "malformed"


class Intake:
    def __init__(self, store: Store, settings: Settings, on_job: Callable[[], None]) -> None:
        self._store = store
        self._settings = settings
        self._on_job = on_job
        for outcome in Outcome:
            metrics.STORES.labels(outcome)

    def handle(self, event: Event) -> Status | Dataset:
        peer = event.assoc.requestor.ae_title
        status: Status | Dataset = Status.SUCCESS
        try:
            outcome, film_id = self._admit(event)
        except STORAGE_ERRORS as error:
            outcome = Outcome.NOT_STORED
            status = Status.OUT_OF_RESOURCES.because(f"Not stored: {cause(error)}")
            log.error("film refused", peer=peer, cause=cause(error))
        except Exception as error:
            outcome, status = Outcome.MALFORMED, Status.CANNOT_PROCESS.because(cause(error))
            log.exception("film refused", peer=peer)
        else:
            log.info(f"film {outcome}", film=film_id, peer=peer)
        metrics.STORES.labels(outcome).inc()
        return status

    def _admit(self, event: Event) -> tuple[Outcome, int | None]:
        # What is no radiograph is answered with success. A router retries a refusal for ever.
        kinds = {event.context.abstract_syntax, event.request.AffectedSOPClassUID}
        if kinds.isdisjoint(RADIOGRAPHS):
            return Outcome.IGNORED, None
        if self._store.folder.disk().spare < 0:
            raise OSError(errno.ENOSPC, "the disk is low")
        film = film_of(event)
        header = read_header(film.path)
        identity = Identity.of(header)
        is_capture = uid.SecondaryCaptureImageStorage in kinds
        if is_capture and identity.modality in OTHER_MODALITIES:
            return Outcome.IGNORED, None

        chest, is_copy = called_chest(header), is_processed_copy(header)
        is_prior = taken_before(header, time.time() - 3600 * self._settings.prior_hours)
        self._store.folder.keep_film(film.path, film.digest)
        with self._store.write() as db:
            film_id = films.admit(
                db,
                film.digest,
                identity,
                size=film.size,
                called_chest=chest,
                now=time.time(),
                quiet_seconds=self._settings.quiet_seconds,
                awaits_original=is_copy,
                is_prior=is_prior,
            )
        if film_id is None:
            return Outcome.DUPLICATE, None
        self._on_job()
        return Outcome.RECEIVED, film_id


def film_of(event: Event) -> Spooled:
    """The file in which a C-STORE's film was received. It is removed when the handler returns."""
    film = getattr(event.request, "_dataset_file", None)
    if not isinstance(film, Spooled):
        raise UnreadableFilmError("the request came without a film")
    return film
