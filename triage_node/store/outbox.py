"""What is still to be sent, and to whom. A message stays until its destination accepts it."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select, update

from triage_node.peers import Destination
from triage_node.store.schema import outbox, reports


@dataclass(frozen=True)
class Message:
    id: int
    failures: int
    film_id: int
    content: bytes


def add(db: Connection, report_id: int, destination: Destination, urgency: float) -> None:
    db.execute(
        insert(outbox).values(
            report_id=report_id, destination=str(destination), urgency=urgency, due_at=0, failures=0
        )
    )


_NEXT = (
    select(outbox.c.id, outbox.c.failures, reports.c.film_id, reports.c.content)
    .join_from(outbox, reports)
    .where(outbox.c.delivered_at.is_(None))
    .order_by(outbox.c.urgency.desc(), outbox.c.id)
    .limit(1)
)


def next_due(db: Connection, destination: Destination, now: float) -> Message | None:
    """The most urgent message that is not waiting for a retry."""
    due = _NEXT.where(outbox.c.destination == str(destination), outbox.c.due_at <= now)
    row = db.execute(due).first()
    return Message(*row) if row else None


def mark_delivered(db: Connection, message: Message, now: float) -> None:
    db.execute(update(outbox).filter_by(id=message.id).values(delivered_at=now))


def postpone(db: Connection, message: Message, fault: str, until: float) -> None:
    failed = update(outbox).filter_by(id=message.id)
    db.execute(failed.values(failures=outbox.c.failures + 1, fault=fault, due_at=until))


def waiting(db: Connection) -> dict[str, int]:
    """How many messages each destination has yet to accept."""
    counts = (
        select(outbox.c.destination, func.count())
        .where(outbox.c.delivered_at.is_(None))
        .group_by(outbox.c.destination)
    )
    return {destination: count for destination, count in db.execute(counts)}  # noqa: C416
