"""triage-node serve"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from triage_node.cli.options import Config, DataDir

HttpPort = Annotated[int | None, Option(help="The HTTP port.", show_default="8080")]
ModelFile = Annotated[Path | None, Option(help="A model file, if not the bundled one.")]
Workers = Annotated[int | None, Option(help="How many films to assess at once.")]


def serve(
    config: Config = None,
    data_dir: DataDir = None,
    port: Annotated[int | None, Option(help="The DICOM port.", show_default="11112")] = None,
    http_port: HttpPort = None,
    pacs: Annotated[
        list[str] | None,
        Option(help="Where to send reports. May be repeated.", metavar="AET@HOST:PORT"),
    ] = None,
    model: ModelFile = None,
    workers: Workers = None,
) -> None:
    """Run the node, until SIGTERM or Ctrl-C."""
    keep_to_one_thread()

    from triage_node.settings.loading import load_settings

    settings = load_settings(
        config,
        data_dir=data_dir,
        port=port,
        http_port=http_port,
        pacs=pacs,
        model=model,
        workers=workers,
    )

    from triage_node import node

    stop = node.stop_signal()
    with node.running(settings, stop):
        stop.wait()


def keep_to_one_thread() -> None:
    """Each worker has a core. These libraries' own threads would spin on the others'."""
    for variable in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
