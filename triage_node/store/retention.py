"""Which received files have had their time."""

from collections.abc import Collection

from sqlalchemy import Connection, exists, select, update

from triage_node.store.films import SELECT, StoredFilm
from triage_node.store.schema import films, jobs, results, studies


def expired(
    db: Connection, received_before: float, not_reviewed_since: float, limit: int
) -> list[StoredFilm]:
    """Films whose files are old, and needed for no result or report that is yet to be made."""
    found = SELECT.where(
        films.c.deleted_at.is_(None),
        films.c.reviewed_at < not_reviewed_since,
        films.c.received_at <= received_before,
        studies.c.quiet_at.is_(None),
        ~exists().where(jobs.c.film_id == films.c.id),
    )
    oldest = found.order_by(films.c.reviewed_at, films.c.received_at).limit(limit)
    return [StoredFilm.from_row(row) for row in db.execute(oldest)]


def shares_its_uid(db: Connection, film: StoredFilm) -> bool:
    """Whether different pictures came under its UID, of which a PACS holds only one."""
    pictures = (
        select(results.c.pixel_digest)
        .select_from(films.outerjoin(results, results.c.film_id == films.c.id))
        .where(films.c.instance_uid == film.identity.instance_uid)
    )
    return len(set(db.scalars(pictures))) > 1


def mark_deleted(db: Connection, film_ids: Collection[int], now: float) -> None:
    db.execute(update(films).where(films.c.id.in_(film_ids)).values(deleted_at=now))


def mark_reviewed(db: Connection, film_ids: Collection[int], now: float) -> None:
    db.execute(update(films).where(films.c.id.in_(film_ids)).values(reviewed_at=now))
