"""One job, from the stored file to the commit of its result, its case and its report."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import structlog
from pydicom import Dataset
from pydicom.uid import generate_uid
from sqlalchemy import Connection

from triage_node.delivery.report import build_report
from triage_node.delivery.routing import audience
from triage_node.imaging import Frame, UnreadableFilmError, read_film
from triage_node.model.assessment import Assessment, Priority
from triage_node.model.model import Model
from triage_node.settings import Settings
from triage_node.store import Store, cases, films, jobs, outbox, reports, results, studies, worklist
from triage_node.store.cases import Case
from triage_node.store.films import StoredFilm
from triage_node.store.identity import is_processed_copy
from triage_node.store.jobs import Job
from triage_node.store.reading import Reading
from triage_node.store.results import Result
from triage_node.worker.versions import corrects, repeats, same_picture

SPARE_COPY = "it is a processed copy, and another film of the study was assessed"

log = structlog.get_logger()


@dataclass(frozen=True)
class Draft:
    """A report, with the priority of the study's other films when it was written."""

    uid: str
    content: bytes
    others: Priority
    supersedes: Sequence[str]


@dataclass(frozen=True)
class Examiner:
    store: Store
    model: Model
    settings: Settings

    def examine(self, job: Job) -> None:
        # While the job is held, no other version of its film is taken and no notice is issued
        # for its study. So the slow work can be done before the transaction.
        with self.store.read() as db:
            film = films.get(db, job.film_id)
            known = results.of_instance(db, film.identity.instance_uid)
        versions = [old for old in known if old.film.source is None and old.film != film]
        result, frame, header = self._assess(film, versions)
        original = next((earlier for earlier in versions if repeats(result, earlier)), None)
        outdated = [] if original else [old for old in versions if corrects(result, old)]
        corrected = [old.film for old in outdated]
        if film.is_prior and not all(old.is_prior for old in corrected):
            result = replace(result, film=replace(film, is_prior=False))  # a late correction
        draft = None
        if result.assessed and not original:
            with self.store.read() as db:
                draft = self._draft(db, result, header, corrected)

        with self.store.write() as db:
            if not jobs.finish(db, job):
                return
            if draft:
                draft = self._up_to_date(db, draft, result, header, corrected)
            results.add(db, result, time.time())
            if result.film != film:
                films.make_current(db, film.id)
            if original:
                results.replace(db, film, by=original.film)
            else:
                indexed = [old for old in known if old.film.source and corrects(result, old)]
                self._take_over(db, result, frame, [*indexed, *outdated])
            if draft:
                told = outbox.recipients(db, draft.supersedes)
                destinations = audience(self.settings, result, told)
                reports.add(db, result, draft.uid, draft.content, destinations)
            for study_id in sorted({film.study_id, *(old.study_id for old in corrected)}):
                worklist.refresh(db, study_id)
        log.info(
            "film examined",
            film=film.id,
            category=result.assessment.category,
            priority=result.assessment.priority.value,
            reason=result.assessment.reason,
            repeats=original and original.film.id,
            corrects=[earlier.id for earlier in corrected],
        )

    def _take_over(
        self, db: Connection, result: Result, frame: Frame, earlier: Sequence[Result]
    ) -> None:
        """Make the film a case in place of its earlier versions, with what was confirmed of it."""
        confirmed: dict[str, bool] = {}
        for old in earlier:
            # An indexed copy may have been compressed, and its labels go by the UID.
            is_same = old.film.source or same_picture(result, old)
            if is_same and (case := cases.of_film(db, old.film.id)):
                confirmed |= case.confirmed
            cases.remove(db, old.film.id)
            results.replace(db, old.film, by=result.film)
        if case := Case.of(result.film, self.model.encoder.identity, result.assessment, frame):
            cases.put(db, replace(case, confirmed=confirmed))

    def _assess(
        self, stored: StoredFilm, versions: Sequence[Result]
    ) -> tuple[Result, Frame, Dataset]:
        def declined(reason: str) -> tuple[Result, Frame, Dataset]:
            result = Result(stored, Assessment.declined(reason), self.model.identity)
            return result, Frame(), Dataset()

        try:
            film = read_film(self.store.folder.film(stored.digest))
        except UnreadableFilmError as error:
            return declined(str(error))
        self.store.folder.uncache(stored.digest)
        # A film that was assessed before is assessed again, since this may correct it.
        if not any(old.assessed for old in versions) and self._is_spare_copy(stored, film.header):
            return declined(SPARE_COPY)
        reading = Reading.of(film, self.model)
        self.store.folder.keep_reduced(stored.digest, reading.reduced)
        result = Result(stored, reading.assessment, self.model.identity, reading.pixel_digest)
        return result, film.frame, film.header

    def _is_spare_copy(self, film: StoredFilm, header: Dataset) -> bool:
        """The model knows plain films, so a processed one counts only if it stands alone."""
        if not is_processed_copy(header):
            return False
        with self.store.read() as db:
            return studies.priority(db, film.study_id) != Priority.NOT_ASSESSED

    def _draft(
        self, db: Connection, result: Result, header: Dataset, corrected: Sequence[StoredFilm]
    ) -> Draft:
        film, uid = result.film, generate_uid(prefix=None)
        others = studies.priority(db, film.study_id, without=[old.id for old in corrected])
        found = [reports.on_film(db, old.id) for old in corrected]
        superseded = list(filter(None, [*found, reports.standing_notice(db, film.study_id)]))
        report = build_report(
            header,
            result.assessment,
            result.model,
            uid=uid,
            replaces=next(iter(superseded), None),
            study_priority=others,
        )
        return Draft(uid, reports.encode(report), others, [r.SOPInstanceUID for r in superseded])

    def _up_to_date(
        self,
        db: Connection,
        draft: Draft,
        result: Result,
        header: Dataset,
        corrected: Sequence[StoredFilm],
    ) -> Draft:
        """Another worker may have finished another film of the study meanwhile."""
        study_id = result.film.study_id
        others = studies.priority(db, study_id, without=[old.id for old in corrected])
        return draft if others == draft.others else self._draft(db, result, header, corrected)
