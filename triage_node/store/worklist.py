"""Each reported study's place on the worklist, and whether it has been read."""

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update

from triage_node.model.assessment import Priority
from triage_node.store.schema import films, reports, results, worklist

# Built once, since to build a statement costs more than to run it.
_SENT = (
    select(films.c.id, films.c.received_at, films.c.is_prior, films.c.called_chest)
    .add_columns(*results.c["priority", "urgency", "made_at", "pixel_digest", "replaced_by"])
    .join_from(films, results, results.c.film_id == films.c.id)
    .where(films.c.study_id == bindparam("study"), films.c.source.is_(None))
    .where(exists().where(reports.c.study_id == bindparam("study")))
    .order_by(films.c.id)
)
_TAKE_OUT = delete(worklist).filter_by(study_id=bindparam("study")).returning(worklist)
_ADD = insert(worklist)
_RAISED = {Priority.HIGH: 1, Priority.STAT: 2}


def refresh(db: Connection, study_id: int) -> None:
    """Follow a change in a study's results. A new picture or a raised priority reopens it."""
    study = {"study": study_id}
    sent, old = db.execute(_SENT, study).all(), db.execute(_TAKE_OUT, study).first()
    if not (standing := [film for film in sent if film.replaced_by is None]):
        return
    counted = [film for film in standing if not film.is_prior] or standing
    lead = max(
        counted, key=lambda f: (f.priority != Priority.NOT_ASSESSED, f.urgency, f.called_chest)
    )
    first_seen = {film.pixel_digest or film.id: film.received_at for film in reversed(sent)}
    arrivals = [first_seen[film.pixel_digest or film.id] for film in counted]
    entry = {
        "study_id": study_id,
        "film_id": lead.id,
        "priority": lead.priority,
        "urgency": lead.urgency,
        "is_prior": lead.is_prior,
        "waiting_since": min(arrivals),
        "last_arrival": max(arrivals),
    }
    if old and old.is_prior == lead.is_prior:
        entry |= {key: getattr(old, key) for key in ("waiting_since", "last_arrival")}
        is_new = max(arrivals) > old.last_arrival
        if is_new or _RAISED.get(lead.priority, 0) > _RAISED.get(old.priority, 0):
            # A film that was slow to assess arrives, for the reader, with its result.
            entry["last_arrival"] = max(arrivals) if is_new else lead.made_at
            if old.read_at is not None:
                entry["waiting_since"] = entry["last_arrival"]
        else:
            entry |= {"read_at": old.read_at, "read_by": old.read_by}
    db.execute(_ADD, entry)


def is_read(db: Connection, study_id: int) -> bool:
    return db.scalar(select(worklist.c.read_at).filter_by(study_id=study_id)) is not None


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
