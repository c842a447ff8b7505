"""C-STORE. Success is answered only when the file and its job are on disk. No pixel is decoded."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import structlog
from pydicom import Dataset
from pynetdicom.events import Event

from triage_node.dicom.status import Status
from triage_node.imaging import read_header
from triage_node.logs import cause
from triage_node.store import STORAGE_ERRORS, Store, films
from triage_node.store.identity import Identity, called_chest

log = structlog.get_logger()


@dataclass(frozen=True)
class Intake:
    store: Store
    quiet_seconds: float
    on_job: Callable[[], None]

    def handle(self, event: Event) -> Status | Dataset:
        peer = event.assoc.requestor.ae_title
        try:
            film_id = self._admit(event.dataset_path)
        except STORAGE_ERRORS as error:
            log.exception("film refused", peer=peer)
            return Status.OUT_OF_RESOURCES.because(f"Not stored: {cause(error)}")
        except Exception as error:
            log.exception("film refused", peer=peer)
            return Status.CANNOT_PROCESS.because(cause(error))
        if film_id is None:
            log.info("film already held", peer=peer)
        else:
            self.on_job()
            log.info("film received", film=film_id, peer=peer)
        return Status.SUCCESS

    def _admit(self, spooled: Path) -> int | None:
        header = read_header(spooled)
        identity, chest = Identity.of(header), called_chest(header)
        digest = self.store.folder.keep_film(spooled)
        with self.store.write() as db:
            return films.admit(
                db,
                digest,
                identity,
                called_chest=chest,
                now=time.time(),
                quiet_seconds=self.quiet_seconds,
            )
