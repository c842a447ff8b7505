"""The films that `index` adds: ordinary rows, with no file, job or report."""

from dataclasses import asdict

from sqlalchemy import ColumnElement, Connection, exists, insert, select, update

from triage_node.store import studies
from triage_node.store.films import StoredFilm, get
from triage_node.store.identity import Identity
from triage_node.store.schema import UNTIMED, films, results


def add(db: Connection, digest: str, identity: Identity, source: str) -> StoredFilm:
    row = insert(films).values(
        study_id=studies.find_or_add(db, identity),
        digest=digest,
        source=source,
        called_chest=False,
        size=0,
        **dict.fromkeys(["received_at", "reviewed_at", "deleted_at"], UNTIMED),
        **{name: value for name, value in asdict(identity).items() if name in films.c},
    )
    return get(db, db.execute(row.returning(films.c.id)).scalar_one())


def move(db: Connection, film: StoredFilm, identity: Identity) -> StoredFilm:
    """Put a film in the study that has this identity's patient."""
    study_id = studies.find_or_add(db, identity)
    db.execute(update(films).filter_by(id=film.id).values(study_id=study_id))
    studies.drop_empty(db, [film.study_id])
    return get(db, film.id)


def knows(db: Connection, instance_uid: str) -> bool:
    """Whether it was sent or indexed."""
    return bool(db.scalar(select(exists().where(films.c.instance_uid == instance_uid))))


def from_source(db: Connection, instance_uid: str, source: str) -> int | None:
    return _standing_for(db, instance_uid, films.c.source == source)


def with_picture(db: Connection, instance_uid: str, pixel_digest: str) -> int | None:
    return _standing_for(db, instance_uid, results.c.pixel_digest == pixel_digest)


def _standing_for(db: Connection, instance_uid: str, condition: ColumnElement[bool]) -> int | None:
    """The id of such a film, or of the later version that counts in its place."""
    found = select(results.c.film_id).where(
        results.c.film_id == films.c.id, films.c.instance_uid == instance_uid, condition
    )
    film_id: int | None = db.scalar(found.limit(1))
    while film_id and (
        later := db.scalar(select(results.c.replaced_by).filter_by(film_id=film_id))
    ):
        film_id = later
    return film_id
