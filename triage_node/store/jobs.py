"""The queue of films to assess. A job is leased, and comes back when its lease runs out."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select, update

from triage_node.store.schema import films, jobs


@dataclass(frozen=True)
class Job:
    """A lease. Its attempt number tells it from any later lease on the same film."""

    film_id: int
    attempt: int
    fault: str | None


def _next_free(now: float) -> ColumnElement[int]:
    # Versions of one instance are taken in turn, so that the later one corrects the earlier.
    job, earlier_job, earlier = jobs.alias(), jobs.alias(), films.alias()
    waits = exists().where(
        earlier_job.c.film_id == earlier.c.id,
        earlier.c.instance_uid == films.c.instance_uid,
        earlier.c.id < films.c.id,
    )
    return (
        select(job.c.film_id)
        .where(job.c.film_id == films.c.id, job.c.leased_until <= now, ~waits)
        .order_by(job.c.film_id)
        .limit(1)
        .scalar_subquery()
    )


def add(db: Connection, film_id: int, free_at: float = 0) -> None:
    db.execute(insert(jobs).values(film_id=film_id, attempt=0, leased_until=free_at))


def any_at_all(db: Connection) -> bool:
    return db.scalar(select(jobs.c.film_id).limit(1)) is not None


def any_free(db: Connection, now: float) -> bool:
    return bool(db.scalar(select(exists().where(jobs.c.leased_until <= now))))


def claim(db: Connection, now: float, lease_seconds: float) -> Job | None:
    """Lease the oldest free job. The attempt counts from now, in case it takes the node down."""
    row = db.execute(
        update(jobs)
        .where(jobs.c.film_id == _next_free(now))
        .values(attempt=jobs.c.attempt + 1, leased_until=now + lease_seconds)
        .returning(jobs.c.film_id, jobs.c.attempt, jobs.c.fault)
    ).first()
    return Job(*row) if row else None


def renew(db: Connection, job: Job, until: float) -> None:
    db.execute(update(jobs).where(_held(job)).values(leased_until=until))


def fail(db: Connection, job: Job, fault: str) -> None:
    db.execute(update(jobs).where(_held(job)).values(leased_until=0, fault=fault))


def give_back(db: Connection, job: Job, free_at: float = 0) -> None:
    """Free a job without counting the attempt against its film."""
    held = update(jobs).where(_held(job))
    db.execute(held.values(leased_until=free_at, attempt=job.attempt - 1))


def finish(db: Connection, job: Job) -> bool:
    """False if the job has passed to another worker, whose result is then the one that counts."""
    return db.execute(delete(jobs).where(_held(job))).rowcount == 1


def _held(job: Job) -> ColumnElement[bool]:
    return (jobs.c.film_id == job.film_id) & (jobs.c.attempt == job.attempt)
