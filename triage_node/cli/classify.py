"""triage-node classify"""

import json
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_node.cli import options
from triage_node.errors import TriageError

if TYPE_CHECKING:
    from triage_node.model.assessment import Assessment, Finding
    from triage_node.model.evidence import Evidence


def classify(
    paths: Annotated[list[Path], typer.Argument(help="DICOM, PNG or JPEG files, or folders.")],
    model_file: options.ModelFile = None,
    as_json: options.AsJson = False,
    evidence: Annotated[
        Path | None, typer.Option(help="A folder for a picture of each flagged finding's evidence.")
    ] = None,
) -> None:
    """Assess films, with no node. The exit status is 1 if a file could not be read."""
    from triage_node.imaging import UnreadableFilmError, find_films, read_film
    from triage_node.model.assessment import Assessment
    from triage_node.model.file import load_model

    model, files = load_model(model_file), list(find_films(paths))
    if not files:
        raise TriageError(f"there are no films in {', '.join(map(str, paths))}")

    def line(path: Path, stem: str) -> tuple[str, bool]:
        try:
            film = read_film(path)
        except UnreadableFilmError as error:
            return show(path, Assessment.declined(str(error)), {}), True
        assessment = model.assess_film(film)
        pictures = {}
        if evidence and any(finding.flagged for finding in assessment.findings.values()):
            pictures = _draw(model.evidence(film.image), assessment, evidence / stem)
        return show(path, assessment, pictures), False

    model.warm_up()
    show = _json if as_json else _text
    failed, threads = False, ThreadPoolExecutor(os.cpu_count())
    try:
        for text, unreadable in threads.map(line, files, _stems(files)):
            typer.echo(text)
            failed |= unreadable
    finally:
        threads.shutdown(cancel_futures=True)
    raise typer.Exit(int(failed))


def _stems(files: list[Path]) -> Iterator[str]:
    """A name for each file's pictures. Files in different folders often share theirs."""
    seen: Counter[str] = Counter()
    for path in files:
        seen[key := path.name.casefold()] += 1
        yield path.name if seen[key] == 1 else f"{path.name}~{seen[key]}"


def _draw(evidence: "Evidence", assessment: "Assessment", stem: Path) -> dict[str, Path]:
    pictures = {}
    for name, finding in assessment.findings.items():
        if finding.flagged:
            pictures[name] = stem.with_name(f"{stem.name}.{name}.png")
            try:
                stem.parent.mkdir(parents=True, exist_ok=True)
                pictures[name].write_bytes(evidence.png(name, _flag(name, finding)))
            except OSError as error:
                raise TriageError(f"cannot write {pictures[name]}: {error.strerror}") from error
    return pictures


def _flag(name: str, finding: "Finding") -> str:
    return f"{finding.side or ''} {name} {finding.score:.2f}".lstrip()


def _json(path: Path, assessment: "Assessment", pictures: dict[str, Path]) -> str:
    findings = {
        name: {"score": f.score, "flagged": f.flagged, "threshold": f.threshold, "side": f.side}
        | ({"evidence": str(pictures[name])} if name in pictures else {})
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


def _text(path: Path, assessment: "Assessment", pictures: dict[str, Path]) -> str:
    flags = [
        _flag(name, finding) for name, finding in assessment.findings.items() if finding.flagged
    ]
    remark = assessment.reason or (f"flagged: {', '.join(flags)}" if flags else "nothing flagged")
    name = str(path) if str(path).isprintable() else repr(str(path))
    lines = [f"{assessment.priority:<12}  {name}  {remark}", *map(str, pictures.values())]
    return f"\n{'':14}".join(lines)
