"""triage-node check"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from triage_node.cli.options import Config, DataDir


def check(
    config: Config = None,
    data_dir: DataDir = None,
    port: Annotated[int | None, Option(help="As for serve.")] = None,
    http_port: Annotated[int | None, Option(help="As for serve.")] = None,
    pacs: Annotated[list[str] | None, Option(help="As for serve.", metavar="AET@HOST:PORT")] = None,
    model: Annotated[Path | None, Option(help="As for serve.")] = None,
) -> None:
    """Test the settings, the model, the data folder and every peer."""
    from triage_node.settings.loading import load_settings

    settings = load_settings(
        config, data_dir=data_dir, port=port, http_port=http_port, pacs=pacs, model=model
    )
    _say(True, "settings", f"the node is {settings.ae_title} and {settings.similar_ae_title}")

    from triage_node.checks import run_checks

    failed = False
    for verdict in run_checks(settings):
        _say(verdict.passed, verdict.subject, verdict.detail)
        failed |= not verdict.passed
    raise Exit(int(failed))


def _say(passed: bool, subject: str, detail: str) -> None:
    print(f"{'ok' if passed else 'FAILED':<7}{subject}: {detail}", flush=True)
