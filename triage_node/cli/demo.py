"""triage-node demo"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def demo(
    paths: Annotated[
        list[Path] | None,
        Argument(help="DICOM, PNG or JPEG files, or folders. By default, sample films."),
    ] = None,
    once: Annotated[bool, Option("--once", help="Stop after printing the results.")] = False,
) -> None:
    """Start a throwaway node, send it films, print its reports, and open its worklist."""
    from triage_node.demo.tour import run_demo

    run_demo(paths or [], once=once)
