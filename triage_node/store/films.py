"""The films that the node has acknowledged."""

from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, Row, bindparam, exists, insert, select, update

from triage_node.store import jobs, studies
from triage_node.store.identity import KEYWORDS, Identity
from triage_node.store.schema import films, origin
from triage_node.store.schema import studies as study_table

SELECT = select(
    films, study_table.c.study_uid, study_table.c.patient_id, study_table.c.issuer
).join_from(films, study_table)

# Built once, since to build a statement costs more than to run it.
_GET = SELECT.where(films.c.id == bindparam("film"))
_REVIVE = update(films).filter_by(digest=bindparam("known")).values(deleted_at=None)
_ADD = insert(films).returning(films.c.id)
_OWN = [name for name in KEYWORDS if name in films.c]


@dataclass(frozen=True)
class StoredFilm:
    """`source` is where an indexed film was read from, and None for one that was sent."""

    id: int
    study_id: int
    digest: str
    received_at: float
    identity: Identity
    called_chest: bool
    source: str | None = None
    is_prior: bool = False

    @classmethod
    def from_row(cls, row: Row[Any]) -> Self:
        identity = Identity(**{name: getattr(row, name) for name in KEYWORDS})
        return cls(
            row.id,
            row.study_id,
            row.digest,
            row.received_at,
            identity,
            row.called_chest,
            row.source,
            row.is_prior,
        )


def admit(
    db: Connection,
    digest: str,
    identity: Identity,
    *,
    size: int,
    called_chest: bool,
    now: float,
    quiet_seconds: float,
    awaits_original: bool = False,
    is_prior: bool = False,
) -> int | None:
    """Record a film with its job, and return its id. None if the same file has come before."""
    # If retention had deleted its file, the file is now back.
    if db.execute(_REVIVE, {"known": digest}).rowcount:
        return None
    row = {name: getattr(identity, name) for name in _OWN} | {
        "study_id": studies.touch(db, identity, quiet_at=now + quiet_seconds),
        "digest": digest,
        "size": size,
        "received_at": now,
        "reviewed_at": 0,
        "called_chest": called_chest,
        "is_prior": is_prior,
    }
    film_id: int = db.execute(_ADD, row).scalar_one()
    jobs.add(db, film_id, free_at=now + quiet_seconds if awaits_original else 0)
    return film_id


def get(db: Connection, film_id: int) -> StoredFilm:
    return StoredFilm.from_row(db.execute(_GET, {"film": film_id}).one())


def make_current(db: Connection, film_id: int) -> None:
    db.execute(update(films).filter_by(id=film_id).values(is_prior=False))


def has_instance(db: Connection, instance_uid: str) -> bool:
    """Whether it was sent. One that was only indexed has had no report."""
    sent = exists().where(films.c.instance_uid == instance_uid, films.c.source.is_(None))
    return bool(db.scalar(select(sent)))


def first_start(db: Connection) -> float:
    """When this store began to take films."""
    moment: float = db.execute(select(origin.c.first_start)).scalar_one()
    return moment
