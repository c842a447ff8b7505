"""The machines that share a database. Leases go by its clock, since theirs may differ."""

import time
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass

from sqlalchemy import (
    Connection,
    Double,
    cast,
    delete,
    exists,
    extract,
    func,
    insert,
    select,
    update,
)

from triage_node.store.schema import jobs, members, outbox

_FORGOTTEN_AFTER = 7 * 86_400
_CLOCK = cast(extract("epoch", func.clock_timestamp()), Double)
_NEWS = select(exists().where(jobs.c.leased_until <= _CLOCK), func.max(outbox.c.id))


@dataclass(frozen=True)
class Member:
    """One run of `serve`, or of `work`. `terms` are what all must have alike, by name."""

    name: str
    host: str
    serves: bool
    model: str
    terms: Mapping[str, str]


@dataclass(frozen=True)
class Roll:
    """All that have not left, the longest in service first, with the end of each one's lease."""

    now: float
    members: tuple[Member, ...]
    leases: Mapping[str, float]

    @property
    def alive(self) -> list[Member]:
        return [member for member in self.members if self.leases[member.name] > self.now]

    @property
    def leader(self) -> Member | None:
        return next((member for member in self.alive if member.serves), None)


def now(db: Connection) -> float:
    """The database's time. That of SQLite is this machine's."""
    if db.dialect.name == "sqlite":
        return time.time()
    return float(db.execute(select(_CLOCK)).scalar_one())


def news(db: Connection) -> tuple[bool, int | None]:
    """Whether a job is free, and the newest message's id. One statement, as it is asked often."""
    has_job, last_message = db.execute(_NEWS).one()
    return has_job, last_message


def roll(db: Connection) -> Roll:
    rows = db.execute(select(members).order_by(members.c.since, members.c.name)).all()
    found = tuple(Member(row.name, row.host, row.serves, row.model, row.terms) for row in rows)
    return Roll(now(db), found, {row.name: row.until for row in rows})


def renew(db: Connection, member: Member, seconds: float) -> None:
    """One whose lease has run out goes to the back, as another may have taken the lead."""
    moment = now(db)
    unbroken = update(members).where(members.c.name == member.name, members.c.until > moment)
    if not db.execute(unbroken.values(until=moment + seconds)).rowcount:
        remove(db, [member])
        db.execute(delete(members).where(members.c.until < moment - _FORGOTTEN_AFTER))
        db.execute(insert(members).values(**asdict(member), since=moment, until=moment + seconds))


def remove(db: Connection, gone: Collection[Member]) -> None:
    db.execute(delete(members).where(members.c.name.in_([member.name for member in gone])))
