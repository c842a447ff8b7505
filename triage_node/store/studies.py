"""Studies: their quiet periods and their priorities."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, insert, select, update

from triage_node.model.assessment import Priority
from triage_node.store.identity import Identity
from triage_node.store.schema import films, jobs, results, studies

# Built once, since to build a statement costs more than to run it.
_KEY = ("study_uid", "patient_id", "issuer")
_FIND = select(studies.c.id).filter_by(**{name: bindparam(name) for name in _KEY})
_ADD = insert(studies).returning(studies.c.id)
_TOUCH = update(studies).filter_by(id=bindparam("study"))
_QUIET = select(studies.c.id, studies.c.quiet_at).where(
    studies.c.quiet_at <= bindparam("now"),
    ~exists().where(jobs.c.film_id == films.c.id, films.c.study_id == studies.c.id),
)


@dataclass(frozen=True)
class QuietStudy:
    id: int
    quiet_at: float


def find_or_add(db: Connection, identity: Identity) -> int:
    key = _key(identity)
    return int(db.scalar(_FIND, key) or db.execute(_ADD, key).scalar_one())


def touch(db: Connection, identity: Identity, quiet_at: float) -> int:
    """Begin the quiet period of a film's study afresh, and return the study's id."""
    key = _key(identity)
    if known := db.scalar(_FIND, key):
        db.execute(_TOUCH, {"study": known, "quiet_at": quiet_at})
        return int(known)
    return int(db.execute(_ADD, {**key, "quiet_at": quiet_at}).scalar_one())


def _key(identity: Identity) -> dict[str, str]:
    return {name: getattr(identity, name) for name in _KEY}


def drop_empty(db: Connection, study_ids: Collection[int]) -> None:
    has_films = exists().where(films.c.study_id == studies.c.id)
    db.execute(delete(studies).where(studies.c.id.in_(study_ids), ~has_films))


def quiet(db: Connection, now: float) -> list[QuietStudy]:
    """The studies whose quiet period is over, and whose films all have their results."""
    return [QuietStudy(*row) for row in db.execute(_QUIET, {"now": now})]


def any_open(db: Connection) -> bool:
    """Whether any study has a film in the queue, or a quiet period yet to be dealt with."""
    return bool(db.scalar(select(exists().where(studies.c.quiet_at.is_not(None)))))


def end_quiet(db: Connection, study: QuietStudy, look_again_at: float | None = None) -> bool:
    """False if a film has arrived since the study was found to be quiet."""
    unchanged = update(studies).filter_by(id=study.id, quiet_at=study.quiet_at)
    return db.execute(unchanged.values(quiet_at=look_again_at)).rowcount == 1


def priority(db: Connection, study_id: int, without: Collection[int] = ()) -> Priority:
    """That of the study's most urgent film, leaving out those given."""
    found = highest_priority(db, films.c.study_id == study_id, films.c.id.not_in(without))
    return found or Priority.NOT_ASSESSED


def highest_priority(db: Connection, *of_films: ColumnElement[bool]) -> Priority | None:
    """Corrected films do not count, nor do indexed ones, which were never reported."""
    found = select(results.c.priority).where(
        results.c.film_id == films.c.id,
        results.c.replaced_by.is_(None),
        films.c.source.is_(None),
        *of_films,
    )
    present = set(db.scalars(found))
    return next((each for each in Priority if each in present), None)
