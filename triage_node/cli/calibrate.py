"""triage-node calibrate"""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from triage_node.cli import options
from triage_node.errors import TriageError

if TYPE_CHECKING:
    from triage_node.training.recalibration import Adjustment


def calibrate(
    context: typer.Context,
    labels: options.LabelsFiles,
    output: options.Output,
    model_file: options.ModelFile = None,
    cost: Annotated[
        list[str] | None,
        typer.Option(help="What a miss costs in false alarms, as effusion=3. Higher flags more."),
    ] = None,
    as_json: options.AsJson = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Fit a model's scores and operating points to a site's own films."""
    with options.extra("train"):
        from rich.console import Console

        from triage_node.model.file import load_model, save_model
        from triage_node.training.labels import as_name, read_labels
        from triage_node.training.recalibration import recalibrate
        from triage_node.training.workshop import Workshop

    costs = {as_name(name): value for name, value in map(_cost, cost or [])}
    options.check_output(output)
    workshop = Workshop(
        console=Console(stderr=True), cluster=options.open_cluster(context, scheduler)
    )
    model, adjustments = recalibrate(load_model(model_file), read_labels(labels), costs, workshop)
    save_model(model, output)
    for each in adjustments:
        typer.echo(json.dumps(asdict(each), allow_nan=False) if as_json else _text(each))
    workshop.say(f"Wrote {output}, model {load_model(output).identity}")


def _cost(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    try:
        if 0.01 <= float(number) <= 100:
            return name, float(number)
    except ValueError:
        pass
    raise TriageError(f"--cost {text}: give a finding and a cost from 0.01 to 100, as effusion=3")


def _text(adjustment: "Adjustment") -> str:
    from triage_node.training.recalibration import FEWEST_NORMAL, FEWEST_POSITIVE, Method

    positives, normals = adjustment.positives, adjustment.normals
    done = {
        Method.REFITTED: f"refitted to {positives:,} positive and {normals:,} normal patients",
        Method.CARRIED_OVER: f"carried over by {normals:,} normal patients "
        f"({positives:,} positive; a refit takes {FEWEST_POSITIVE})",
        Method.KEPT: f"NOT fitted to this site ({normals:,} normal patients; "
        f"it takes {FEWEST_NORMAL})",
    }
    line = f"{adjustment.finding}: {done[adjustment.method]}, cost {adjustment.calibration.cost:g}"
    if adjustment.weightless:
        line += f"; {adjustment.weightless:,} answers of weight 0 were left out"
    return line
