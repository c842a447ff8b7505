"""An evaluation as one HTML page, which loads nothing from elsewhere."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2

from triage_node.errors import TriageError
from triage_node.training.evaluation import plots
from triage_node.training.evaluation.predictions import Trial
from triage_node.training.evaluation.summary import Summary
from triage_node.training.evaluation.tables import remarks, tables

_TEMPLATE = Path(__file__).with_name("report.html")


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    png: bytes

    @property
    def source(self) -> str:
        return f"data:image/png;base64,{b64encode(self.png).decode()}"


def save_report(summary: Summary, trial: Trial, against: Trial | None, path: Path) -> None:
    template = jinja2.Template(_TEMPLATE.read_text("utf-8"), autoescape=True, trim_blocks=True)
    page = template.render(
        remarks=remarks(summary),
        tables=tables(summary),
        pictures=_pictures(summary, trial, against),
    )
    try:
        path.write_text(page, "utf-8")
    except OSError as error:
        raise TriageError(f"cannot write {path}: {error.strerror}") from error


def _pictures(summary: Summary, trial: Trial, against: Trial | None) -> Iterator[Picture]:
    if findings := {name: each for name, each in summary.findings.items() if each.auc is not None}:
        yield Picture(
            "ROC curves",
            "The curve of the scores moves the threshold. A cost sweep trains the SVM again for "
            "each cost of a miss.",
            plots.roc_plot(findings, trial.predictions, against.predictions if against else ()),
        )
        yield Picture(
            "Reliability",
            "Assessed films, in bins of equal count. On the diagonal, a score is a probability.",
            plots.reliability_plot(list(findings), trial.predictions),
        )
    yield Picture(
        "The dictionary",
        "A sample of each scale's words, laid out as they lie on the film.",
        plots.dictionary_plot(trial.encoder.dictionaries),
    )
