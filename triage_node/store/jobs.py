"""The queue of films to assess. A job is leased, and comes back when its lease runs out."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, insert, select, update

from triage_node.store.schema import films, jobs


@dataclass(frozen=True)
class Job:
    """A lease. Its attempt number tells it from any later lease on the same film."""

    film_id: int
    attempt: int
    fault: str | None


def _next_free() -> ColumnElement[int]:
    # Versions of one instance are taken in turn, so that the later one corrects the earlier.
    job, earlier_job, earlier = jobs.alias(), jobs.alias(), films.alias()
    waits = exists().where(
        earlier_job.c.film_id == earlier.c.id,
        earlier.c.instance_uid == films.c.instance_uid,
        earlier.c.id < films.c.id,
    )
    return (
        select(job.c.film_id)
        .where(job.c.film_id == films.c.id, job.c.leased_until <= bindparam("now"), ~waits)
        .order_by(job.c.film_id)
        .limit(1)
        .scalar_subquery()
    )


# Built once, since to build a statement costs more than to run it.
_ADD = insert(jobs)
_ANY = select(jobs.c.film_id).limit(1)
_ANY_FREE = select(exists().where(jobs.c.leased_until <= bindparam("now")))
_CLAIM = (
    update(jobs)
    .where(jobs.c.film_id == _next_free())
    .values(attempt=jobs.c.attempt + 1, leased_until=bindparam("until"))
    .returning(jobs.c.film_id, jobs.c.attempt, jobs.c.fault)
)
_HELD = (jobs.c.film_id == bindparam("film")) & (jobs.c.attempt == bindparam("lease"))
_CHANGE, _FINISH = update(jobs).where(_HELD), delete(jobs).where(_HELD)


def add(db: Connection, film_id: int, free_at: float = 0) -> None:
    db.execute(_ADD, {"film_id": film_id, "attempt": 0, "leased_until": free_at})


def any_at_all(db: Connection) -> bool:
    return db.scalar(_ANY) is not None


def any_free(db: Connection, now: float) -> bool:
    return bool(db.scalar(_ANY_FREE, {"now": now}))


def claim(db: Connection, now: float, lease_seconds: float) -> Job | None:
    """Lease the oldest free job. The attempt counts from now, in case it takes the node down."""
    row = db.execute(_CLAIM, {"now": now, "until": now + lease_seconds}).first()
    return Job(*row) if row else None


def renew(db: Connection, job: Job, until: float) -> None:
    db.execute(_CHANGE, _held(job, leased_until=until))


def fail(db: Connection, job: Job, fault: str) -> None:
    db.execute(_CHANGE, _held(job, leased_until=0, fault=fault))


def give_back(db: Connection, job: Job, free_at: float = 0) -> None:
    """Free a job without counting the attempt against its film."""
    db.execute(_CHANGE, _held(job, leased_until=free_at, attempt=job.attempt - 1))


def finish(db: Connection, job: Job) -> bool:
    """False if the job has passed to another worker, whose result is then the one that counts."""
    return db.execute(_FINISH, _held(job)).rowcount == 1


def _held(job: Job, **changes: object) -> dict[str, object]:
    return {"film": job.film_id, "lease": job.attempt, **changes}
