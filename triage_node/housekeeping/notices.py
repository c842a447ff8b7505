"""The one report on a chest study in which no film could be assessed."""

from collections.abc import Sequence

import structlog
from pydicom.uid import generate_uid

from triage_node.delivery.report import build_report
from triage_node.delivery.routing import audience
from triage_node.imaging import read_header
from triage_node.model.assessment import CHEST_FRONTAL, CHEST_LATERAL
from triage_node.settings import Settings
from triage_node.store import Store, reports, results, studies, worklist
from triage_node.store.results import Result
from triage_node.store.studies import QuietStudy

log = structlog.get_logger()


def close_quiet_studies(store: Store, settings: Settings, now: float) -> bool:
    """Whether there were any."""
    with store.read() as db:
        quiet = studies.quiet(db, now)
    for study in quiet:
        try:
            _close(store, settings, study)
        except Exception:
            log.exception("study not closed", study=study.id)
            with store.write() as db:
                studies.end_quiet(db, study, look_again_at=now + 60)
    return bool(quiet)


def _close(store: Store, settings: Settings, study: QuietStudy) -> None:
    with store.read() as db:
        reported = reports.any_on_study(db, study.id)
        subject = None if reported else _most_telling(results.of_study(db, study.id))
    uid = generate_uid(prefix=None)
    notice = subject and _notice(store, subject, uid)
    with store.write() as db:
        if not (studies.end_quiet(db, study) and subject and notice):
            return
        reports.add(db, subject, uid, notice, audience(settings, subject))
        worklist.refresh(db, study.id)
    log.info("study not assessed", film=subject.film.id, reason=subject.assessment.reason)


def _most_telling(found: Sequence[Result]) -> Result | None:
    """The chest film whose reason says most. That a lateral is not assessed is no news."""
    chests = [
        result
        for result in found
        if result.film.called_chest or result.assessment.category in (CHEST_FRONTAL, CHEST_LATERAL)
    ]
    return min(chests, key=lambda r: r.assessment.category == CHEST_LATERAL, default=None)


def _notice(store: Store, result: Result, uid: str) -> bytes:
    header = read_header(store.folder.film(result.film.digest))
    return reports.encode(build_report(header, result.assessment, result.model, uid=uid))
