"""triage-node status"""

import json
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

import typer

from triage_node.cli.options import AsJson, Config, DataDir

if TYPE_CHECKING:
    from triage_node.store.cases import Census
    from triage_node.store.overview import Overview

_SHOWN = 10


def status(config: Config = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show the queues, what was set aside, the last day's priorities, the disk and the cases."""
    from triage_node.settings.loading import load_settings

    settings = load_settings(config, data_dir=data_dir)

    from triage_node.store import cases
    from triage_node.store.opening import existing_store
    from triage_node.store.overview import survey

    now = time.time()
    with existing_store(settings) as store:
        seen, running = survey(store, now), store.folder.is_occupied()
        with store.read() as db:
            census = cases.census(db)
    if as_json:
        node = {"running": running, "silent": settings.silent}
        counts = {"cases": census.total, "cases_to_encode": census.outdated}
        typer.echo(json.dumps(node | _record(seen, now) | counts))
        return
    state = ("running" if running else "not running") + (", silent" if settings.silent else "")
    for label, text in [("Node", state), *_lines(seen, now), ("Cases", _cases(census))]:
        typer.echo(f"{label:<11}{text}")


def _cases(census: "Census") -> str:
    if not census.outdated:
        return f"{census.total:,}"
    done = census.total - census.outdated
    return f"{census.total:,}; {done:,} searchable, {census.outdated:,} yet to be encoded again"


def _record(seen: "Overview", now: float) -> dict[str, object]:
    def age(moment: float | None) -> float | None:
        return None if moment is None else round(now - moment, 1)

    return {
        "last_film_age_seconds": age(seen.last_film_at),
        "queued": seen.queued,
        "queue_age_seconds": age(seen.queued_since),
        "set_aside": [{"film": film.id, "reason": film.reason} for film in seen.set_aside],
        "outbox": {
            address: {
                "reports": each.count,
                "age_seconds": age(each.since),
                "fault": each.fault,
                "rejected": each.rejected,
            }
            for address, each in seen.waiting.items()
        },
        "last_day": seen.last_day,
        "disk_spare_bytes": seen.disk.spare,
        "disk_days_left": seen.days_left,
    }


def _lines(seen: "Overview", now: float) -> Iterator[tuple[str, str]]:
    def ago(moment: float) -> str:
        return f"{timedelta(seconds=round(max(0, now - moment)))} ago"

    yield "Last film", "none yet" if seen.last_film_at is None else ago(seen.last_film_at)
    oldest = "" if seen.queued_since is None else f", the oldest from {ago(seen.queued_since)}"
    yield "Queued", f"{seen.queued}{oldest}"
    yield "Set aside", str(len(seen.set_aside))
    for film in seen.set_aside[-_SHOWN:]:
        yield "", f"film {film.id}: {film.reason}"
    yield "Unsent", str(sum(backlog.count for backlog in seen.waiting.values()))
    for address, backlog in seen.waiting.items():
        fault = f": {backlog.fault}" if backlog.fault else ""
        yield "", f"{backlog.count} for {address}, the oldest from {ago(backlog.since)}{fault}"
        if backlog.rejected:
            yield "", f"{backlog.rejected} of them rejected, and held; see `retry --help`"
    yield "Last 24 h", ", ".join(f"{count} {name}" for name, count in seen.last_day.items())
    if seen.disk.is_low:
        outlook = "films are being refused"
    elif seen.days_left is None:
        outlook = "the data folder is not growing"
    else:
        outlook = f"about {seen.days_left:,.0f} days left at {seen.bytes_a_day / 1e9:.2f} GB a day"
    yield "Disk", f"{seen.disk.free / 1e9:,.1f} GB free; {outlook}"
