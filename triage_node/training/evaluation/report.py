"""An evaluation as one HTML page, which loads nothing from elsewhere."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2

from triage_node.errors import TriageError
from triage_node.training.evaluation import plots
from triage_node.training.evaluation.predictions import Trial
from triage_node.training.evaluation.room import (
    FILMS,
    LOAD,
    RUNS,
    URGENT_SHARE,
    Order,
    Room,
    simulate,
)
from triage_node.training.evaluation.summary import Summary
from triage_node.training.evaluation.tables import Table, remarks, tables

_TEMPLATE = Path(__file__).with_name("report.html")


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    png: bytes

    @property
    def source(self) -> str:
        return f"data:image/png;base64,{b64encode(self.png).decode()}"


def save_report(
    summary: Summary, trial: Trial, against: Trial | None, path: Path, seed: int
) -> None:
    room = simulate(trial.predictions, seed)
    template = jinja2.Template(_TEMPLATE.read_text("utf-8"), autoescape=True, trim_blocks=True)
    page = template.render(
        remarks=remarks(summary),
        tables=[*tables(summary), *([_waits(room)] if room else [])],
        pictures=_pictures(summary, trial, against, room),
    )
    try:
        path.write_text(page, "utf-8")
    except OSError as error:
        raise TriageError(f"cannot write {path}: {error.strerror}") from error


def _waits(room: Room) -> Table:
    def row(order: Order) -> list[str]:
        urgent, longest = room.mean_wait(order, urgent=True), room.longest_wait(order)
        return [
            order,
            f"{urgent:.1f}",
            f"{room.mean_wait(Order.ARRIVAL, urgent=True) / urgent:.1f}×",
            f"{room.median_urgent_wait(order):.1f}",
            f"{room.mean_wait(order, urgent=False):.1f}",
            f"{longest:.0f}",
            f"{longest / room.longest_wait(Order.ARRIVAL):.2f}×",
        ]

    return Table(
        "Waits in a simulated reading room",
        ["Order", "Urgent, mean", "Shorter", "Urgent, median", "Others, mean", "Longest", "Longer"],
        [row(order) for order in Order],
        f"In mean reading times. One reader is busy {LOAD:.0%} of the time, arrivals and reading "
        f"times are random, and {URGENT_SHARE:.0%} of the films are urgent by their labels. There "
        f"are {RUNS} runs of {FILMS:,} films, drawn from those evaluated here. The longest wait is "
        "the mean of each run's longest.",
    )


def _pictures(
    summary: Summary, trial: Trial, against: Trial | None, room: Room | None
) -> Iterator[Picture]:
    if room:
        yield Picture(
            "Who waits how long",
            "In the simulated room. The worklist puts films in order by this model's priorities.",
            plots.waits_plot(room),
        )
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
