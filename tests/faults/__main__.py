"""`python -m tests.faults`: send films through kills and outages, and see that none is lost."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from tests.faults.cluster import cluster_run
from tests.faults.run import fault_run

LARGEST_DISK = 4 * 2**30


def main(
    films: Annotated[int, typer.Option(min=1)] = 5000,
    rounds: Annotated[int, typer.Option(min=5, help="Each has one fault or two.")] = 100,
    senders: Annotated[int, typer.Option(min=1)] = 20,
    seed: int = 0,
    small_disk: Annotated[
        Path | None, typer.Option(exists=True, help="A file system to run on, and to fill.")
    ] = None,
    cluster: Annotated[
        bool,
        typer.Option("--cluster", help="Instead, kill one of two nodes, and their PostgreSQL."),
    ] = False,
):
    """Send films through kills and outages. The exit status is 1 if a check fails."""
    if films < rounds and not cluster:
        raise typer.BadParameter("there must be a film for each round")
    if small_disk and not small_disk.is_mount():
        raise typer.BadParameter(f"{small_disk} is not a file system of its own")
    if small_disk and shutil.disk_usage(small_disk).total > LARGEST_DISK:
        raise typer.BadParameter(
            f"{small_disk} is over {LARGEST_DISK >> 30} GiB, too large to fill"
        )
    folder = tempfile.mkdtemp(prefix="triage-faults-", dir=small_disk)
    typer.echo(f"The node's log and data are in {folder}, and stay if the run fails.", err=True)
    load = {"films": films, "senders": senders, "say": lambda line: typer.echo(line, err=True)}
    if cluster:
        verdict = cluster_run(folder, **load)
    else:
        verdict = fault_run(folder, rounds=rounds, seed=seed, fill_disk=bool(small_disk), **load)
    typer.echo(verdict)
    if verdict.failures:
        raise typer.Exit(1)
    shutil.rmtree(folder)


typer.run(main)
