"""triage-node index"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_node.cli.options import (
    AsJson,
    Config,
    DataDir,
    ModelFile,
    Scheduler,
    open_cluster,
    printable,
)
from triage_node.errors import TriageError

if TYPE_CHECKING:
    from rich.progress import Progress

    from triage_node.archive.indexing import Indexer, Label, Outcome
    from triage_node.settings import Settings
    from triage_node.store import Store

_DATES = ["%Y-%m-%d", "%Y%m%d"]


def index(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="DICOM, PNG or JPEG files, or folders.")
    ] = None,
    labels: Annotated[
        list[Path] | None,
        typer.Option(help="A CSV file of confirmed findings. With no paths, its films are added."),
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(formats=_DATES, metavar="DATE", help="Pull from the PACS, from this day on."),
    ] = None,
    until: Annotated[
        datetime | None,
        typer.Option(formats=_DATES, metavar="DATE", help="The last day.", show_default="today"),
    ] = None,
    rate: Annotated[float, typer.Option(min=6, help="The most films to pull in a minute.")] = 60,
    workers: Annotated[int | None, typer.Option(help="How many files to read at once.")] = None,
    scheduler: Scheduler = None,
    config: Config = None,
    data_dir: DataDir = None,
    model_file: ModelFile = None,
    as_json: AsJson = False,
) -> None:
    """Add an archive to the similar cases, and send no reports. Run it again to resume."""
    from triage_node.settings.loading import load_settings

    settings = load_settings(config, data_dir=data_dir, model=model_file, workers=workers)
    if bool(paths or labels) == bool(since) or (until and not since):
        raise TriageError(
            "give either files, folders or --labels, or --since to pull from the PACS"
        )

    from triage_node.archive.feed import Feed
    from triage_node.archive.indexing import Fate, Indexer
    from triage_node.logs import configure_logging
    from triage_node.model.site import site_model
    from triage_node.store.opening import new_or_existing_store

    configure_logging("warning")
    model, known = site_model(settings), _labels(labels or [])
    days = _days(settings, since, until) if since else []
    files = [] if since else _files(paths or list(known))
    cluster = open_cluster(context, scheduler)
    tally = Counter(dict.fromkeys(Fate, 0))
    with (
        new_or_existing_store(settings) as store,
        closing(
            Indexer(store, model, settings.workers or 1, settings.film_seconds, cluster)
        ) as indexer,
        _progress() as progress,
    ):
        feed = Feed(store, model)
        feed.advance()  # before new cases can hide that the database was restored
        outcomes = (
            _pull(settings, store, indexer, days, rate, progress)
            if since
            else progress.track(indexer.add_files(files, known), len(files), description="Films")
        )
        for outcome in outcomes:
            tally[outcome.fate] += 1
            _show(outcome, as_json, progress)
            if not progress.console.is_terminal and tally.total() % 1000 == 0:
                progress.console.out(f"{tally.total():,} films so far")
        progress.add_task("Search index", total=None)
        feed.catch_up()
    typer.echo(", ".join(f"{count:,} {fate}" for fate, count in tally.items()), err=as_json)
    raise typer.Exit(int(tally[Fate.SKIPPED] > 0))


def _files(paths: Sequence[Path]) -> list[Path]:
    from triage_node.imaging import find_films

    if not (files := list(find_films(paths))):
        raise TriageError(f"there are no films in {', '.join(map(str, paths))}")
    return files


def _labels(paths: Sequence[Path]) -> dict[Path, "Label"]:
    from triage_node.archive.indexing import Label
    from triage_node.training.labels import read_labels

    return {example.path: Label(example.patient, example.answers) for example in read_labels(paths)}


def _days(settings: "Settings", since: datetime, until: datetime | None) -> Sequence[date]:
    from triage_node.housekeeping.pull import days_between

    if not settings.archive:
        raise TriageError("--since needs the setting pacs; give the node's --config")
    if not (days := days_between(since.date(), (until or datetime.now()).date())):
        raise TriageError("--since is later than --until, or than today")
    return days


def _pull(
    settings: "Settings",
    store: "Store",
    indexer: "Indexer",
    days: Sequence[date],
    rate: float,
    progress: "Progress",
) -> Iterator["Outcome"]:
    from triage_node.dicom.inbox import Inbox
    from triage_node.housekeeping.pull import Pull
    from triage_node.line import Line

    assert settings.archive
    with Inbox(settings, store.folder.spool).listening() as inbox:
        pull = Pull(store, indexer, Line(settings, settings.archive), inbox, rate)
        for day in progress.track(days, description="Days"):
            try:
                yield from pull.day(day)
            except TriageError as error:
                raise TriageError(f"cannot pull {day} from {settings.archive}: {error}") from None


def _progress() -> "Progress":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


def _show(outcome: "Outcome", as_json: bool, progress: "Progress") -> None:
    if as_json:
        line = {"file": outcome.source, "outcome": outcome.fate, "reason": outcome.reason}
        typer.echo(json.dumps(line))
    elif outcome.reason:
        line_of_text = printable(f"skipped {outcome.source}: {outcome.reason}")
        progress.console.out(line_of_text, highlight=False)
