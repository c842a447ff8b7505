"""The command line. Commands import what they need when they run, so that --help is quick."""

import atexit
import gc
import sys
import warnings

import typer

from triage_node.cli import (
    audit,
    calibrate,
    check,
    classify,
    demo,
    erase,
    evaluate,
    export,
    index,
    move,
    retry,
    serve,
    similar,
    status,
    train,
    user,
    work,
)
from triage_node.errors import TriageError

app = typer.Typer(
    help="Priorities and similar cases for chest radiographs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(work.work)
app.command()(demo.demo)
app.command()(classify.classify)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(calibrate.calibrate)
app.command()(export.export)
app.command()(index.index)
app.command()(similar.similar)
app.command()(erase.erase)
app.command()(status.status)
app.command()(retry.retry)
app.command()(check.check)
app.command()(audit.audit)
app.command(name="move-database")(move.move_database)
app.add_typer(user.app, name="user")


def main() -> None:
    warnings.filterwarnings("ignore", module="pydicom")  # they quote a film's values
    # The libraries are a great many objects. To search them for garbage while they load, and
    # again on the way out, took a third of a short command's time.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    try:
        app()
    except TriageError as error:
        sys.exit(f"triage-node: {error}")
