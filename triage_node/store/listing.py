"""A page of the worklist. Its cost follows the number of unread studies, not of stored ones."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, exists, false, func, select, true, union_all

from triage_node.model.assessment import Priority
from triage_node.model.order import reading_order
from triage_node.settings.worklist import Worklist
from triage_node.store.matching import Condition, matching
from triage_node.store.schema import films, outbox, reports, results, studies, worklist


class State(StrEnum):
    UNREAD = "unread"
    READ = "read"
    EXPIRED = "expired"
    PRIOR = "prior"


@dataclass(frozen=True)
class Clock:
    """At `now`, the earliest arrival that has not expired, and the longest wait that is allowed."""

    now: float
    horizon: float
    max_wait: float

    @classmethod
    def at(cls, now: float, settings: Worklist) -> "Clock":
        return cls(now, now - 3600 * settings.expire_hours, 60 * settings.max_wait_minutes)


@dataclass(frozen=True)
class Filter:
    """`text` is the start of a name, a patient's ID or an accession number, or a study's UID."""

    state: State = State.UNREAD
    text: str = ""
    priority: Priority | None = None
    finding: str | None = None


@dataclass(frozen=True)
class Place:
    """A row of the worklist."""

    study_id: int
    film_id: int
    priority: str
    urgency: float
    is_prior: bool
    waiting_since: float
    last_arrival: float
    read_at: float | None
    read_by: str | None

    def state(self, clock: Clock) -> State:
        if self.read_at is not None:
            return State.READ
        if self.is_prior:
            return State.PRIOR
        return State.EXPIRED if self.last_arrival < clock.horizon else State.UNREAD

    def is_overdue(self, clock: Clock) -> bool:
        return self.state(clock) is State.UNREAD and clock.now - self.waiting_since > clock.max_wait


@dataclass(frozen=True)
class Page:
    """`unread` counts all unread studies, whatever the filter."""

    study_ids: Sequence[int]
    has_more: bool
    unread: Mapping[Priority, int]


@dataclass(frozen=True)
class Delivery:
    """`report` is its Series Description."""

    report: str
    destination: str
    delivered_at: float | None
    fault: str | None


def page(db: Connection, wanted: Filter, clock: Clock, offset: int, limit: int) -> Page:
    """Unread studies in reading order, and the others newest first."""
    queue, unread = _queue(db, clock)
    narrowing = _narrowing(wanted)
    in_state = _in_state(wanted.state, clock, indexed=not wanted.text)
    found = select(worklist.c.study_id).where(*in_state, *narrowing)
    if wanted.state is State.UNREAD:
        kept = set(db.scalars(found) if narrowing else queue)
        ids = [study_id for study_id in queue if study_id in kept][offset:]
    else:
        keys = ["read_at", "is_prior"] if wanted.state is State.READ else []  # as in the index
        newest = (worklist.c[key].desc() for key in (*keys, "last_arrival", "study_id"))
        ids = list(db.scalars(found.order_by(*newest).offset(offset).limit(limit + 1)))
    return Page(ids[:limit], len(ids) > limit, unread)


def version(db: Connection, clock: Clock) -> str:
    """Changes with each report, each reading and the number of unread studies, from indexes alone.

    It also changes each minute, which covers the waits and whatever else it does not see.
    """
    signs = (
        select(func.max(reports.c.id)),
        select(func.max(worklist.c.read_at)),
        select(func.count()).where(*_in_state(State.UNREAD, clock)),
    )
    row = db.execute(select(*(sign.scalar_subquery() for sign in signs))).one()
    return "-".join(map(str, (int(clock.now // 60), *row)))


def places(db: Connection, study_ids: Collection[int]) -> dict[int, Place]:
    rows = db.execute(select(worklist).where(worklist.c.study_id.in_(study_ids)))
    return {row.study_id: Place(*row) for row in rows}


def deliveries(db: Connection, study_id: int) -> list[Delivery]:
    state = outbox.c.destination, outbox.c.delivered_at, outbox.c.fault
    found = select(reports.c.series_description, *state).join_from(reports, outbox)
    rows = db.execute(found.where(reports.c.study_id == study_id).order_by(outbox.c.id))
    return [Delivery(*row) for row in rows]


def _queue(db: Connection, clock: Clock) -> tuple[list[int], dict[Priority, int]]:
    """All unread studies are ordered before any filter, since one's place depends on the others."""
    waited = clock.now - worklist.c.waiting_since
    found = select(worklist.c.study_id, worklist.c.priority, worklist.c.urgency, waited)
    rows = db.execute(found.where(*_in_state(State.UNREAD, clock))).all()
    ids, priorities, urgencies, waits = zip(*rows, strict=True) if rows else [()] * 4
    order = reading_order(priorities, urgencies, waits, clock.max_wait)
    counts = Counter(priorities)
    return [ids[n] for n in order.tolist()], {priority: counts[priority] for priority in Priority}


def _in_state(state: State, clock: Clock, *, indexed: bool = True) -> list[Condition]:
    """A search must not take the index of states, or it would walk through all of a state."""
    waiting = (worklist.c.read_at if indexed else worklist.c.read_by).is_(None)
    current, recent = worklist.c.is_prior == false(), worklist.c.last_arrival >= clock.horizon
    conditions: dict[State, list[Condition]] = {
        State.UNREAD: [waiting, current, recent],
        State.EXPIRED: [waiting, current, ~recent],
        State.PRIOR: [waiting, worklist.c.is_prior == true()],
        State.READ: [~waiting],
    }
    return conditions[state]


def _narrowing(wanted: Filter) -> list[Condition]:
    conditions = [_named(wanted.text)] if wanted.text else []
    if wanted.priority:
        conditions.append(worklist.c.priority == wanted.priority)
    if wanted.finding:
        score, threshold = (
            results.c.findings[wanted.finding][key].as_float() for key in ("score", "threshold")
        )
        of_study = films.c.study_id == worklist.c.study_id, results.c.film_id == films.c.id
        standing = results.c.replaced_by.is_(None)
        conditions.append(exists().where(*of_study, standing, score >= threshold))
    return conditions


def _named(text: str) -> Condition:
    """A union, so that each part takes its index. `doe j` finds Doe^Jane."""
    name = re.sub(r"[\s,^]+", "*", text) + "*"
    of_films = [matching("PatientName", films.c.patient_name, name)]
    of_studies = [studies.c.study_uid == text]
    for start in {f"{text}*", f"{text.upper()}*"}:
        of_films.append(matching("AccessionNumber", films.c.accession_number, start))
        of_studies.append(matching("PatientID", studies.c.patient_id, start))
    found = [select(films.c.study_id).where(each) for each in of_films]
    found += [select(studies.c.id).where(each) for each in of_studies]
    return worklist.c.study_id.in_(union_all(*found))
