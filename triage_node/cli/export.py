"""triage-node export"""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_node.cli.options import AsJson, Config, DataDir, printable

if TYPE_CHECKING:
    from triage_node.training.completeness import Completeness, Tally


def export(
    folder: Annotated[Path, typer.Argument(help="A new folder, for labels.csv and the films.")],
    since: Annotated[
        datetime | None,
        typer.Option(help="Only films sent from this local time on.", metavar="DATE[THH:MM:SS]"),
    ] = None,
    config: Config = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Write readers' answers as a labels file for train, calibrate and evaluate."""
    import psutil

    from triage_node.settings.loading import load_settings
    from triage_node.store.opening import existing_store
    from triage_node.training.export import LABELS, export

    settings = load_settings(config, data_dir=data_dir)
    with existing_store(settings) as store:
        done = export(store, folder, psutil.Process().username(), since)
    for each in [*done.findings, done.whole]:
        if each.flagged.films + each.unflagged.films:
            typer.echo(_json(each) if as_json else printable(_text(each)))
    if any(each.objection for each in done.findings):
        typer.echo(
            "Answers of weight 0 set no threshold and are in no figure. To mend that, answer on "
            "every finding of some films taken in turn, flagged or not.",
            err=True,
        )
    if done.lost:
        typer.echo(f"Left out, as their reduced copies are missing: {done.lost:,} films", err=True)
    counts = ", ".join(f"{count:,} {source}" for source, count in sorted(done.films.items()))
    typer.echo(f"Wrote {folder / LABELS}. Films: {counts}", err=True)


def _json(each: "Completeness") -> str:
    tallies = {"flagged": asdict(each.flagged), "unflagged": asdict(each.unflagged)}
    return json.dumps({"finding": each.finding, **tallies, "objection": each.objection})


def _text(each: "Completeness") -> str:
    name, kind = (each.finding, "flagged") if each.finding else ("any finding", "raised")
    verdict = f"WEIGHT 0: {each.objection}" if each.objection else "weighted"
    shares = f"{_share(each.flagged)} {kind} films and {_share(each.unflagged)} others"
    return f"{name}: answered on {shares}; {verdict}"


def _share(tally: "Tally") -> str:
    share = f" ({tally.answered / tally.films:.0%})" if tally.films else ""
    return f"{tally.answered:,} of {tally.films:,}{share}"
