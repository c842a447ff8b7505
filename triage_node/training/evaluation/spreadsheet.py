"""Predictions as a CSV file, a row for each film."""

import csv
from collections.abc import Sequence
from pathlib import Path

from triage_node.errors import TriageError
from triage_node.training.evaluation.predictions import Prediction

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def save_scores(predictions: Sequence[Prediction], path: Path) -> None:
    rows = [_row(prediction) for prediction in predictions]
    header = list({name: None for row in rows for name in row})
    try:
        # Without the byte-order mark, Excel reads UTF-8 as the local code page.
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.writer(file)
            writer.writerow(header)
            writer.writerows([_inert(row.get(name)) for name in header] for row in rows)
    except OSError as error:
        raise TriageError(f"cannot write {path}: {error.strerror}") from error


def _row(prediction: Prediction) -> dict[str, object]:
    example, assessment = prediction.example, prediction.assessment
    row: dict[str, object] = {
        "file": str(example.path),
        "patient": example.patient,
        "fold": prediction.fold or example.fold,
        "category": example.category,
        "category.predicted": assessment.category,
        "priority": assessment.priority,
        "urgency": assessment.urgency,
        "reason": assessment.reason,
    }
    row |= {f"{name}.label": int(present) for name, present in example.answers.items()}
    row |= example.weights
    for name, finding in assessment.findings.items():
        row |= {f"{name}.score": finding.score, f"{name}.flagged": int(finding.flagged)}
        if finding.side:
            row[f"{name}.side"] = finding.side
    row |= {f"{name}.left": left for name, left in prediction.lefts.items()}
    return row | {f"{name}.note": text for name, text in example.notes.items()}


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula is marked as text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
