"""`triage-node classify`."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_node.cli import options
from triage_node.errors import TriageError

if TYPE_CHECKING:
    from triage_node.model.assessment import Assessment


def classify(
    paths: Annotated[list[Path], typer.Argument(help="DICOM, PNG or JPEG files, or folders.")],
    model_file: options.ModelFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Assess films, with no node. The exit status is 1 if a file could not be read."""
    from triage_node.imaging import UnreadableFilmError, find_films, read_film
    from triage_node.model.assessment import Assessment
    from triage_node.model.file import load_model

    model, files = load_model(model_file), list(find_films(paths))
    if not files:
        raise TriageError(f"there are no films in {', '.join(map(str, paths))}")

    def line(path: Path) -> tuple[str, bool]:
        try:
            assessment = model.assess_film(read_film(path))
        except UnreadableFilmError as error:
            assessment = Assessment.declined(str(error))
        return (_json if as_json else _text)(path, assessment), assessment.category is None

    model.warm_up()
    failed, threads = False, ThreadPoolExecutor(os.cpu_count())
    try:
        for text, unreadable in threads.map(line, files):
            typer.echo(text)
            failed |= unreadable
    finally:
        threads.shutdown(cancel_futures=True)
    raise typer.Exit(int(failed))


def _json(path: Path, assessment: "Assessment") -> str:
    findings = {
        name: {"score": f.score, "flagged": f.flagged, "threshold": f.threshold, "side": f.side}
        for name, f in assessment.findings.items()
    }
    return json.dumps(
        {
            "file": str(path),
            "category": assessment.category,
            "priority": assessment.priority,
            "urgency": assessment.urgency,
            "findings": findings,
            "reason": assessment.reason,
        }
    )


def _text(path: Path, assessment: "Assessment") -> str:
    flags = [
        f"{f'{finding.side} ' if finding.side else ''}{name} {finding.score:.2f}"
        for name, finding in assessment.findings.items()
        if finding.flagged
    ]
    remark = assessment.reason or (f"flagged: {', '.join(flags)}" if flags else "nothing flagged")
    name = str(path) if str(path).isprintable() else repr(str(path))
    return f"{assessment.priority:<12}  {name}  {remark}"
