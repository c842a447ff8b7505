"""What several commands share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_node.errors import TriageError

if TYPE_CHECKING:
    from triage_node.bulk.cluster import Cluster
    from triage_node.training.workshop import Workshop

Config = Annotated[
    Path | None, typer.Option(help="A TOML file of settings.", envvar="TRIAGE_CONFIG")
]
DataDir = Annotated[Path | None, typer.Option(help="Where films and the database are kept.")]
ModelFile = Annotated[
    Path | None, typer.Option("--model", help="A model file.", show_default="the bundled model")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
LabelsFiles = Annotated[list[Path], typer.Argument(help="CSV files that list films and labels.")]
Output = Annotated[Path, typer.Option("--output", help="The model file to write.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="The same seed gives the same result.")]
Cache = Annotated[
    Path | None,
    typer.Option(help="Where encodings are kept between runs.", show_default="the user's cache"),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Read films on a Dask cluster, as tls://host:8786."),
]


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around imports that only an extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise TriageError(
            f"this command needs the extra triage-node[{name}], which installs {error.name}"
        ) from error


def open_cluster(context: typer.Context, scheduler: str | None) -> "Cluster | None":
    """It stays connected until the command ends."""
    if scheduler is None:
        return None
    with extra("dask"):
        from triage_node.bulk.cluster import connect

    return context.with_resource(connect(scheduler))


def open_workshop(
    cache: Path | None, seed: int = 0, cluster: "Cluster | None" = None
) -> "Workshop":
    from platformdirs import user_cache_path
    from rich.console import Console

    from triage_node.training.workshop import Workshop

    cache = cache or user_cache_path("triage-node")
    workshop = Workshop(cache, seed, Console(stderr=True), cluster)
    workshop.tidy()
    return workshop


def printable(line: str) -> str:
    """Others chose the values in it, and must not be able to forge a line or steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def check_output(path: Path) -> None:
    """Before the long work, not after it."""
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise TriageError(f"cannot write {path}; name a file in a folder that you may write to")
