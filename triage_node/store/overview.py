"""How the node is doing, for `status` and the metrics. It reads only recent and unfinished rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from sqlalchemy import ColumnElement, Connection, func, select

from triage_node.model.assessment import Priority
from triage_node.store import aside, outbox
from triage_node.store.aside import AsideFilm
from triage_node.store.database import Store
from triage_node.store.folder import Disk
from triage_node.store.outbox import Backlog
from triage_node.store.schema import UNTIMED, films, jobs, results

HOUR, DAY = 3600, 86_400
_SENT = films.c.received_at > UNTIMED  # unlike a test of `source`, this is served by an index


@dataclass(frozen=True)
class Overview:
    """Times are seconds since the epoch, and None where there is no such film."""

    queued: int
    queued_since: float | None
    last_film_at: float | None
    set_aside: Sequence[AsideFilm]
    waiting: Mapping[str, Backlog]
    last_day: Mapping[Priority, int]
    disk: Disk
    bytes_a_day: float

    @property
    def days_left(self) -> float | None:
        """Until films are refused. None if the data folder is not growing."""
        return max(0, self.disk.spare) / self.bytes_a_day if self.bytes_a_day > 0 else None


def survey(store: Store, now: float) -> Overview:
    arrival = select(films.c.received_at).where(films.c.id == jobs.c.film_id).scalar_subquery()
    queue = select(func.count(jobs.c.film_id), func.min(arrival))
    with store.read() as db:
        queued, queued_since = db.execute(queue).one()
        return Overview(
            queued=queued,
            queued_since=queued_since,
            last_film_at=db.scalar(select(func.max(films.c.received_at)).where(_SENT)),
            set_aside=aside.retriable(db),
            waiting=outbox.waiting(db),
            last_day=_priorities(db, now - DAY),
            disk=store.folder.disk(),
            bytes_a_day=_growth(db, store, now),
        )


def _priorities(db: Connection, since: float) -> dict[Priority, int]:
    recent = select(results.c.priority, func.count()).where(results.c.made_at >= since)
    counts = {row[0]: row[1] for row in db.execute(recent.group_by(results.c.priority))}
    return {priority: counts.get(priority, 0) for priority in Priority}


def _growth(db: Connection, store: Store, now: float) -> float:
    """Bytes a day over the last week: what came and what it leaves behind, less what went."""
    first = db.scalar(select(func.min(films.c.received_at)).where(_SENT))
    if first is None:
        return 0
    span: float = min(7 * DAY, max(HOUR, now - first))
    count, came = _volume(db, films.c.received_at >= now - span)
    _, went = _volume(db, films.c.deleted_at >= now - span)
    return (came + count * _lasting_bytes(db, store) - went) * DAY / span


def _volume(db: Connection, condition: ColumnElement[bool]) -> tuple[int, int]:
    count, size = db.execute(select(func.count(), func.sum(films.c.size)).where(condition)).one()
    return count, int(size or 0)


def _lasting_bytes(db: Connection, store: Store) -> float:
    """What a film takes after its file has gone: its reduced copy, and its rows."""
    latest = db.execute(select(films.c.id, films.c.digest).order_by(films.c.id.desc()).limit(50))
    ids, digests = zip(*latest, strict=True)
    sizes = []
    for digest in digests:
        with suppress(FileNotFoundError):
            sizes.append(store.folder.reduced(digest).stat().st_size)
    return fmean(sizes or [0]) + store.size_in_folder() / int(max(ids))
