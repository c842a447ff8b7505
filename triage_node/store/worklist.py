"""Each reported study's place on the worklist, and whether it has been read."""

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update

from triage_node.model.assessment import Priority
from triage_node.store.schema import films, reports, results, worklist

# Built once, since to build a statement costs more than to run it.
_REPORTED = (
    select(films.c.id, films.c.received_at, films.c.is_prior, results.c.priority, results.c.urgency)
    .join_from(films, results, results.c.film_id == films.c.id)
    .where(films.c.study_id == bindparam("study"), results.c.replaced_by.is_(None))
    .where(exists().where(reports.c.film_id == films.c.id))
)
_TAKE_OUT = delete(worklist).filter_by(study_id=bindparam("study")).returning(worklist)
_ADD = insert(worklist)


def refresh(db: Connection, study_id: int) -> None:
    """Follow a change in a study's reports. A film that came after the reading reopens it."""
    study = {"study": study_id}
    reported, old = db.execute(_REPORTED, study).all(), db.execute(_TAKE_OUT, study).first()
    if not reported:
        return

    counted = [film for film in reported if not film.is_prior] or reported
    lead = max(counted, key=lambda film: (film.priority != Priority.NOT_ASSESSED, film.urgency))
    arrivals = [film.received_at for film in counted]
    entry = {
        "study_id": study_id,
        "film_id": lead.id,
        "priority": lead.priority,
        "urgency": lead.urgency,
        "is_prior": lead.is_prior,
        "waiting_since": min(arrivals),
        "last_arrival": max(arrivals),
    }
    if old and old.read_at is None and old.is_prior == lead.is_prior:
        entry["waiting_since"] = old.waiting_since  # a correction does not send it to the back
    elif old and entry["last_arrival"] > old.last_arrival:
        entry["waiting_since"] = entry["last_arrival"]
    elif old:
        entry |= {key: getattr(old, key) for key in ("waiting_since", "read_at", "read_by")}
    db.execute(_ADD, entry)


def mark_read(db: Connection, study_id: int, reader: str, now: float) -> bool:
    """False if the study is not listed. A second marking changes nothing."""
    first = {
        "read_at": func.coalesce(worklist.c.read_at, now),
        "read_by": func.coalesce(worklist.c.read_by, reader),
    }
    return db.execute(update(worklist).filter_by(study_id=study_id).values(first)).rowcount == 1


def mark_unread(db: Connection, study_id: int) -> bool:
    """False if the study is not listed."""
    reopened = update(worklist).filter_by(study_id=study_id).values(read_at=None, read_by=None)
    return db.execute(reopened).rowcount == 1
