"""Deleting the rows of a patient. The audit record is no part of them."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select

from triage_node.errors import TriageError
from triage_node.store import studies as study_store
from triage_node.store import worklist
from triage_node.store.films import SELECT, StoredFilm
from triage_node.store.schema import cases, erased, films, jobs, outbox, reports, results, studies


def of_patient(db: Connection, patient_id: str, issuer: str | None) -> list[StoredFilm]:
    """The issuer is needed only where several have given out this ID."""
    if not patient_id:
        raise TriageError("the patient's ID is empty; name a film without one by --study")
    found = _films(db, studies.c.patient_id == patient_id)
    if (folded := patient_id.casefold()) != patient_id:  # as a labels file gives it
        unnamed = films.c.source.is_not(None), films.c.patient_name == "", studies.c.issuer == ""
        found += _films(db, studies.c.patient_id == folded, *unnamed)
    issuers = sorted({film.identity.issuer for film in found})
    if issuer is None and len(issuers) > 1:
        choices = " or ".join(map(repr, issuers))
        raise TriageError(f"several patients have this ID; give --issuer {choices}")
    return _with_versions(db, [film for film in found if issuer in (None, film.identity.issuer)])


def of_study(db: Connection, study_uid: str) -> list[StoredFilm]:
    found = _films(db, studies.c.study_uid == study_uid)
    if len({film.study_id for film in found}) > 1:
        raise TriageError("several patients have a study with this UID; give the patient's ID")
    return _with_versions(db, found)


def check_settled(db: Connection, doomed: Sequence[StoredFilm]) -> None:
    """Erasing must not swallow a priority that nobody has been told of."""
    ids = [film.id for film in doomed]
    if db.scalar(select(exists().where(jobs.c.film_id.in_(ids)))):
        raise TriageError("nothing was erased: a film is still queued; let the node assess it")
    unsent = exists().select_from(outbox.join(reports))
    if db.scalar(select(unsent.where(reports.c.film_id.in_(ids), outbox.c.delivered_at.is_(None)))):
        raise TriageError(
            "nothing was erased: a report is still unsent; let the node send it, "
            "or see `status` and `retry --help`"
        )


def delete_rows(db: Connection, doomed: Sequence[StoredFilm]) -> None:
    ids = [film.id for film in doomed]
    their_reports = select(reports.c.id).where(reports.c.film_id.in_(ids))
    db.execute(delete(outbox).where(outbox.c.report_id.in_(their_reports)))
    for table in (reports, cases, results):
        db.execute(delete(table).where(table.c.film_id.in_(ids)))
    study_ids = {film.study_id for film in doomed}
    for study_id in study_ids:
        worklist.refresh(db, study_id)
    db.execute(delete(films).where(films.c.id.in_(ids)))
    study_store.drop_empty(db, study_ids)
    for uid in {film.identity.instance_uid for film in doomed}:
        if not was_erased(db, uid):
            db.execute(insert(erased).values(uid_digest=_digest(uid)))


def was_erased(db: Connection, instance_uid: str) -> bool:
    return bool(db.scalar(select(exists().where(erased.c.uid_digest == _digest(instance_uid)))))


def _digest(uid: str) -> str:
    return hashlib.sha256(uid.encode(errors="surrogatepass")).hexdigest()


def _with_versions(db: Connection, found: list[StoredFilm]) -> list[StoredFilm]:
    """A film that these corrected shows the same person, under whatever ID it first came."""
    if not found:
        return []
    ids = [film.id for film in found]
    replaced = select(results.c.film_id).where(results.c.replaced_by.in_(ids))
    earlier = _films(db, films.c.id.in_(replaced), films.c.id.not_in(ids))
    return _with_versions(db, found + earlier) if earlier else found


def _films(db: Connection, *conditions: ColumnElement[bool]) -> list[StoredFilm]:
    return [StoredFilm.from_row(row) for row in db.execute(SELECT.where(*conditions))]
