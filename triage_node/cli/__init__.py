"""The command line. Commands import what they need when they run, so that --help is quick."""

import sys

import typer

from triage_node.cli import calibrate, classify, demo, evaluate, serve, train
from triage_node.errors import TriageError

app = typer.Typer(
    help="Priorities and similar cases for chest radiographs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(demo.demo)
app.command()(classify.classify)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(calibrate.calibrate)


def main() -> None:
    try:
        app()
    except TriageError as error:
        sys.exit(f"triage-node: {error}")
