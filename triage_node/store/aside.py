"""The films that were set aside because they crashed or hung a worker."""

from dataclasses import dataclass

from sqlalchemy import Connection, exists, select, update

from triage_node.store import jobs
from triage_node.store.schema import films, results, studies
from triage_node.store.schema import jobs as job_table


@dataclass(frozen=True)
class AsideFilm:
    id: int
    study_id: int
    reason: str


def retriable(db: Connection) -> list[AsideFilm]:
    """Those whose file is held, that are not queued again, and that have no later version."""
    later = films.alias()
    outdated = exists().where(
        later.c.instance_uid == films.c.instance_uid,
        later.c.id > films.c.id,
        later.c.source.is_(None),
    )
    found = (
        select(results.c.film_id, films.c.study_id, results.c.reason)
        .join_from(results, films, results.c.film_id == films.c.id)
        .where(results.c.set_aside.is_(True), films.c.deleted_at.is_(None), ~outdated)
        .where(~exists().where(job_table.c.film_id == films.c.id))
    )
    return [AsideFilm(*row) for row in db.execute(found)]


def requeue(db: Connection, now: float) -> int:
    """Each keeps its result, and so its place on the worklist, until it has a new one."""
    found = retriable(db)
    for film in found:
        db.execute(update(studies).filter_by(id=film.study_id).values(quiet_at=now))
        jobs.add(db, film.id)
    return len(found)
