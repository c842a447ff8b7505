"""All the figures of a trial. Its fields are those of `evaluate --json`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from triage_node.errors import TriageError
from triage_node.training.evaluation import figures, roc, sorting
from triage_node.training.evaluation.predictions import Prediction, Trial
from triage_node.training.labels import Example, finding_names

_MOST_GROUPS = 50
_BLANK = "(blank)"


@dataclass(frozen=True)
class Results:
    """Of some films. `mean_auc` is over the findings that have an AUC."""

    films: int
    patients: int
    mean_auc: float | None
    findings: dict[str, figures.FindingFigures]
    sides: dict[str, figures.SideFigures]
    priority: sorting.PriorityFigures | None
    categories: dict[str, sorting.CategoryFigures]


@dataclass(frozen=True)
class Comparison:
    method: str
    findings: dict[str, roc.Difference]


@dataclass(frozen=True)
class Summary(Results):
    """`unscored` are labelled findings that no film got a score for.

    `declined` counts the films with findings to score that were not assessed, by the reason.
    `by` holds the results for each value of each grouping column.
    `weightless` counts each finding's answers of weight 0, which are in no figure.
    """

    method: str
    unscored: list[str]
    declined: dict[str, int]
    by: dict[str, dict[str, Results]]
    against: Comparison | None
    weighted: bool
    weightless: dict[str, int]


def summarise(
    trial: Trial,
    *,
    by: Sequence[str] = (),
    prevalence: float | None = None,
    against: Trial | None = None,
) -> Summary:
    predictions = trial.predictions
    labelled, scored = finding_names(each.example for each in predictions), _scored(predictions)
    names = [name for name in labelled if name in scored]
    examples = [each.example for each in predictions]
    weightless = Counter(name for e in examples for name in e.answers if not e.counts_for(name))
    reasons = (each.assessment.reason for each in predictions if each.example.answers)
    return Summary(
        **vars(_results(predictions, names, prevalence)),
        method=trial.method,
        unscored=[name for name in labelled if name not in scored],
        declined=dict(Counter(filter(None, reasons))),
        by={
            column: {value: _results(group, names, prevalence) for value, group in groups}
            for column in by
            if (groups := _groups(predictions, column))
        },
        against=_compare(predictions, against, names) if against else None,
        weighted=any(weight not in (0, 1) for e in examples for weight in e.weights.values()),
        weightless=dict(weightless),
    )


def check_columns(examples: Sequence[Example], columns: Sequence[str]) -> None:
    """Before the long work: that the films can be grouped by each column."""
    known = sorted({"fold", "category"}.union(*({*e.notes, *e.answers} for e in examples)))
    for column in columns:
        if column not in known:
            raise TriageError(f"there is no column {column} to group by; use {', '.join(known)}")
        if (count := len({_cell(example, column) for example in examples})) > _MOST_GROUPS:
            raise TriageError(f"{column} has {count:,} values; group by at most {_MOST_GROUPS}")


def _results(
    predictions: Sequence[Prediction], names: Sequence[str], prevalence: float | None
) -> Results:
    findings = {name: figures.measure_finding(name, predictions, prevalence) for name in names}
    areas = [each.auc for each in findings.values() if each.auc is not None]
    sided = [name for name in names if any(name in each.lefts for each in predictions)]
    sides = {name: figures.measure_side(name, predictions) for name in sided}
    return Results(
        films=len(predictions),
        patients=len({each.example.group for each in predictions}),
        mean_auc=fmean(areas) if areas else None,
        findings=findings,
        sides={name: side for name, side in sides.items() if side.named.of},
        priority=sorting.measure_priority(predictions) if names else None,
        categories=sorting.measure_categories(predictions),
    )


def _scored(predictions: Sequence[Prediction]) -> set[str]:
    return {name for each in predictions for name in each.assessment.findings}


def _groups(predictions: Sequence[Prediction], column: str) -> list[tuple[str, list[Prediction]]]:
    groups = defaultdict(list)
    for each in predictions:
        held_in = each.fold if column == "fold" else None
        groups[held_in or _cell(each.example, column)].append(each)
    return sorted(groups.items())


def _cell(example: Example, column: str) -> str:
    """A column of 1 and 0 is read as a finding, but groups films as well as any other."""
    if column in example.answers:
        return str(int(example.answers[column]))
    cells = {"fold": example.fold, "category": example.category, **example.notes}
    return cells.get(column) or _BLANK


def _compare(predictions: Sequence[Prediction], other: Trial, names: Sequence[str]) -> Comparison:
    theirs = {each.example.path: each for each in other.predictions}
    ours = [each for each in predictions if each.example.path in theirs]
    paired, scored = [theirs[each.example.path] for each in ours], _scored(other.predictions)
    differences = {}
    for name in filter(scored.__contains__, names):
        first, second = figures.Outcomes.of(name, ours), figures.Outcomes.of(name, paired)
        if difference := roc.delong(first.scores, second.scores, first.present, first.weights):
            differences[name] = difference
    return Comparison(other.method, differences)
