"""What is still to be sent, and to whom. A message stays until its destination accepts it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update

from triage_node.store.schema import films, outbox, reports

NEVER = math.inf  # when a rejected message is due

_WAITING = outbox.c.delivered_at.is_(None)
_REJECTED = _WAITING & (outbox.c.due_at == NEVER)
_WITH_FILMS = outbox.join(reports).join(films)

# Built once, since to build a statement costs more than to run it.
_ADD = insert(outbox)
_HASTEN = update(outbox).where(
    outbox.c.report_id.in_(select(reports.c.id).filter_by(study_id=bindparam("study"))),
    _WAITING,
    outbox.c.urgency < bindparam("below"),
)
_NEXT_DUE = (
    select(outbox.c.id, outbox.c.failures, films.c.id, films.c.received_at, reports.c.content)
    .select_from(_WITH_FILMS)
    .where(_WAITING, outbox.c.destination == bindparam("to"), outbox.c.due_at <= bindparam("now"))
    .order_by(outbox.c.urgency.desc(), outbox.c.id)
    .limit(1)
)
_CHANGE = update(outbox).filter_by(id=bindparam("message"))


@dataclass(frozen=True)
class Message:
    """A report on its way to one address. `content` is the report's DICOM file."""

    id: int
    failures: int
    film_id: int
    received_at: float
    content: bytes


@dataclass(frozen=True)
class Backlog:
    """What one destination has yet to accept. `since` is when the oldest of the films came."""

    count: int
    since: float
    fault: str | None
    rejected: int = 0


def add(db: Connection, report_id: int, study_id: int, destination: str, urgency: float) -> None:
    # A study's earlier reports keep ahead of this one, so that the last to arrive is the newest.
    db.execute(_HASTEN, {"study": study_id, "below": urgency, "urgency": urgency})
    row = {"report_id": report_id, "destination": destination, "urgency": urgency}
    db.execute(_ADD, {**row, "due_at": 0, "failures": 0})


def next_due(db: Connection, destination: str, now: float) -> Message | None:
    """The most urgent message that is not waiting for a retry."""
    row = db.execute(_NEXT_DUE, {"to": destination, "now": now}).first()
    return Message(*row) if row else None


def mark_delivered(db: Connection, message: Message, now: float) -> None:
    db.execute(_CHANGE, {"message": message.id, "delivered_at": now})


def postpone(db: Connection, message: Message, fault: str, until: float) -> None:
    failed = update(outbox).filter_by(id=message.id)
    db.execute(failed.values(failures=outbox.c.failures + 1, fault=fault, due_at=until))


def withdraw(db: Connection, message: Message) -> None:
    db.execute(delete(outbox).filter_by(id=message.id))


def note_outage(db: Connection, message: Message, fault: str) -> None:
    news = update(outbox).where(outbox.c.id == message.id, outbox.c.fault.is_distinct_from(fault))
    db.execute(news.values(fault=fault))


def recipients(db: Connection, report_uids: Collection[str]) -> set[str]:
    """Whoever has been sent one of these reports, or is about to be."""
    if not report_uids:
        return set()
    found = select(outbox.c.destination).join(reports).where(reports.c.uid.in_(report_uids))
    return set(db.scalars(found))


def waiting(db: Connection) -> dict[str, Backlog]:
    backlog = func.count(), func.min(films.c.received_at), func.max(outbox.c.fault)
    found = select(outbox.c.destination, *backlog, func.count().filter(_REJECTED))
    found = found.select_from(_WITH_FILMS).where(_WAITING)
    return {row[0]: Backlog(*row[1:]) for row in db.execute(found.group_by(outbox.c.destination))}


def ever_addressed(db: Connection, destination: str) -> bool:
    return bool(db.scalar(select(exists().where(outbox.c.destination == destination))))


def readdress(db: Connection, old: str, new: str) -> int:
    """Hand a destination's waiting messages to another, but for those that it has already."""
    twin = outbox.alias()
    has_it = exists().where(twin.c.report_id == outbox.c.report_id, twin.c.destination == new)
    moved = update(outbox).where(_WAITING, outbox.c.destination == old, ~has_it)
    count = db.execute(moved.values(destination=new, due_at=0, failures=0, fault=None)).rowcount
    abandon(db, old)
    return count


def resume_rejected(db: Connection) -> int:
    return db.execute(update(outbox).where(_REJECTED).values(due_at=0, failures=0)).rowcount


def abandon_rejected(db: Connection) -> int:
    return db.execute(delete(outbox).where(_REJECTED)).rowcount


def abandon(db: Connection, destination: str) -> int:
    return db.execute(delete(outbox).where(_WAITING, outbox.c.destination == destination)).rowcount
