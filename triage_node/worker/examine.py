"""One job, from the stored file to the commit of its result, its case and its report."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

import structlog
from pydicom.uid import generate_uid

from triage_node.delivery.report import build_report
from triage_node.imaging import UnreadableFilmError, read_film, read_header, to_jpeg
from triage_node.model.assessment import Assessment
from triage_node.model.file import load_model
from triage_node.model.model import Model
from triage_node.peers import Destination
from triage_node.settings import Settings
from triage_node.store import Store, cases, films, jobs, reports, results
from triage_node.store.films import StoredFilm
from triage_node.store.jobs import Job
from triage_node.store.results import Result
from triage_node.worker.versions import corrects, repeats

REDUCED_SIZE = 1024

log = structlog.get_logger()


def site_model(settings: Settings) -> Model:
    model = load_model(settings.model)
    return model.with_urgent(settings.urgent) if settings.urgent else model


@dataclass(frozen=True)
class Examiner:
    store: Store
    model: Model
    destinations: Sequence[Destination]

    def examine(self, job: Job) -> None:
        # While the job is held, no other version of its film is taken and no notice is issued
        # for its study. So the slow work can be done before the transaction.
        with self.store.read() as db:
            film = films.get(db, job.film_id)
            versions = results.of_instance(db, film.identity.instance_uid)
        result = self._assess(film)
        original = next((earlier for earlier in versions if repeats(result, earlier)), None)
        corrected = [] if original else [old for old in versions if corrects(result, old)]
        uid = generate_uid(prefix=None)
        report = self._report(result, uid, corrected) if result.assessed and not original else None

        with self.store.write() as db:
            if not jobs.finish(db, job):
                return
            results.add(db, result, time.time())
            for earlier in corrected:
                results.replace(db, earlier.film, by=film)
            if original:
                results.replace(db, film, by=original.film)
            elif (histogram := result.assessment.histogram) is not None:
                cases.add(db, film.id, self.model.encoder.identity, histogram)
            if report:
                reports.add(db, result, uid, report, self.destinations)
        log.info(
            "film examined",
            film=film.id,
            category=result.assessment.category,
            priority=result.assessment.priority.value,
            reason=result.assessment.reason,
            repeats=original and original.film.id,
            corrects=[earlier.film.id for earlier in corrected],
        )

    def _assess(self, stored: StoredFilm) -> Result:
        try:
            film = read_film(self.store.folder.film(stored.digest))
        except UnreadableFilmError as error:
            return Result(stored, Assessment.declined(str(error)), self.model.identity)
        self.store.folder.keep_reduced(stored.digest, to_jpeg(film.image, REDUCED_SIZE))
        pixel_digest = hashlib.sha256(film.image.tobytes()).hexdigest()
        return Result(stored, self.model.assess_film(film), self.model.identity, pixel_digest)

    def _report(self, result: Result, uid: str, corrected: Sequence[Result]) -> bytes:
        with self.store.read() as db:
            earlier = (reports.on_film(db, old.film.id) for old in corrected)
            replaces = next(filter(None, earlier), None) or reports.standing_notice(
                db, result.film.study_id
            )
        header = read_header(self.store.folder.film(result.film.digest))
        return reports.encode(
            build_report(header, result.assessment, result.model, uid=uid, replaces=replaces)
        )
