"""The metrics that are read from the store at each scrape, so that a restart changes none."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from triage_node.settings import Settings
from triage_node.store import STORAGE_ERRORS, Store
from triage_node.store.outbox import Backlog
from triage_node.store.overview import Overview, survey


@dataclass(frozen=True)
class Pulse:
    """What sets one machine apart from the others."""

    model: str
    leads: bool
    clock_offset: float


@dataclass(frozen=True, eq=False)
class Gauges(Collector):
    """A machine with only workers has no `addresses`, and leaves the store's gauges to nodes."""

    store: Store
    settings: Settings
    addresses: Sequence[str] | None
    workers_ready: Callable[[], int]
    pulse: Callable[[], Pulse] | None = None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield _gauge("workers_ready", "Workers that can assess a film", self.workers_ready())
        if pulse := self.pulse and self.pulse():
            yield _each("model", "model_info", "The model of this machine", {pulse.model: 1})
            yield _gauge("leader", "1 on the node that sends and does the chores", pulse.leads)
            yield _gauge("clock_offset_seconds", "Ahead of the database's", pulse.clock_offset)
        if self.addresses is None:
            return
        now = time.time()
        try:
            seen = survey(self.store, now)
        except STORAGE_ERRORS:
            seen = None
        yield _gauge("database_up", "0 if the gauges of the store cannot be read", bool(seen))
        if seen:
            yield from self._of_store(seen, self.addresses, now)

    def _of_store(
        self, seen: Overview, addresses: Sequence[str], now: float
    ) -> Iterator[GaugeMetricFamily]:
        oldest = now - (seen.queued_since or now)
        silence = now - seen.last_film_at if seen.last_film_at else math.nan
        days = math.inf if seen.days_left is None else seen.days_left
        yield _gauge("queue_films", "Films without an outcome", seen.queued)
        yield _gauge("queue_age_seconds", "Since the oldest of them came", oldest)
        yield _gauge("last_film_age_seconds", "Since the last film came", silence)
        yield _gauge("set_aside_films", "Films that `retry` would requeue", len(seen.set_aside))
        yield _gauge("silent", "1 in silent mode", self.settings.silent)
        yield _gauge("disk_spare_bytes", "Room until films are refused", seen.disk.spare)
        yield _gauge("disk_days_left", "That room, at the last week's growth", days)

        waiting = dict.fromkeys(addresses, Backlog(0, now, None))
        waiting.update(seen.waiting)
        counts = {address: backlog.count for address, backlog in waiting.items()}
        ages = {address: now - backlog.since for address, backlog in waiting.items()}
        yield _each("destination", "outbox_reports", "Reports not yet accepted", counts)
        yield _each("destination", "outbox_age_seconds", "Since the oldest one's film came", ages)
        held = {address: backlog.rejected for address, backlog in waiting.items()}
        yield _each("destination", "outbox_rejected", "Those held until `retry`", held)

        total = sum(seen.last_day.values()) or math.nan
        shares = {priority.value: count / total for priority, count in seen.last_day.items()}
        yield _each("priority", "priority_share", "Of the outcomes of the last 24 hours", shares)


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"triage_{name}", meaning, value)


def _each(label: str, name: str, meaning: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"triage_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
