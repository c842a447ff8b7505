"""A summary as tables of text, which the terminal and the report both show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from triage_node.training.evaluation.figures import FindingFigures, Share
from triage_node.training.evaluation.summary import Comparison, Results, Summary

_NONE = "-"


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def remarks(summary: Summary) -> list[str]:
    """What a reader must know before the figures."""
    lines = [f"{summary.films:,} films of {summary.patients:,} patients. {summary.method}"]
    if summary.weighted:
        lines.append("Shares and AUCs follow the labels' sampling weights. Counts are of films.")
    if left := [f"{name} {count:,}" for name, count in summary.weightless.items()]:
        lines.append(f"Answers of weight 0, which are in no figure: {', '.join(left)}.")
    if summary.unscored:
        lines.append(f"Labelled, but never scored: {', '.join(summary.unscored)}.")
    if gaps := [f"{name} {f.declined:,}" for name, f in summary.findings.items() if f.declined]:
        lines.append(
            f"Films with no score: {', '.join(gaps)}. Each counts as the wrong answer. A declined "
            "film also counts as not raised if it is urgent, and as stat if it is normal."
        )
    return lines


def tables(summary: Summary) -> list[Table]:
    """Those that have rows."""
    declined = [[reason, f"{count:,}"] for reason, count in summary.declined.items()]
    every = [
        _findings(summary),
        *_prevalence(summary),
        _priority(summary),
        _sides(summary),
        *([_against(summary.against)] if summary.against else []),
        *(table for column, groups in summary.by.items() for table in _groups(column, groups)),
        _categories(summary),
        Table("Declined chest films", ["Reason", "Films"], declined),
    ]
    return [table for table in every if table.rows]


def _findings(results: Summary) -> Table:
    header = ["Finding", "With", "Without", "AUC", "Sens.", "Spec.", "PPV", "NPV", "Brier"]
    rows = [
        [name, *_operating(each), _percent(each.ppv), _percent(each.npv), _number(each.brier)]
        for name, each in results.findings.items()
    ]
    note = f"Mean AUC {_number(results.mean_auc)}. ± is Hanley and McNeil's standard error"
    note += ", or DeLong's where weights differ." if results.weighted else "."
    swept = [f"{name} {f.sweep.auc:.3f}" for name, f in results.findings.items() if f.sweep]
    if swept:
        note += f" AUC of the cost sweep: {', '.join(swept)}."
    return Table("Findings", header, rows, note)


def _prevalence(results: Results) -> Iterator[Table]:
    values = {name: f.at_prevalence for name, f in results.findings.items() if f.at_prevalence}
    rows = [[name, _percent(each.ppv), _percent(each.npv)] for name, each in values.items()]
    for prevalence in {each.prevalence for each in values.values()}:
        yield Table(f"At a prevalence of {100 * prevalence:g}%", ["Finding", "PPV", "NPV"], rows)


def _priority(results: Results) -> Table:
    shares = {}
    if priority := results.priority:
        shares = {
            "Urgent films raised": priority.urgent_raised,
            **{f"Films with {name} raised": share for name, share in priority.raised.items()},
            "Normal films raised": priority.normal_raised,
            "Normal films made stat": priority.normal_stat,
        }
    rows = [[name, _share(share)] for name, share in shares.items() if share.of]
    return Table("Priority", ["Films", "Share"], rows, "Raised is high or stat.")


def _sides(results: Results) -> Table:
    header = ["Finding", "Left", "Right", "AUC", "Side named", "Named rightly"]
    rows = [
        [name, str(s.left), str(s.right), _area(s.auc, s.auc_error), *map(_share, shares)]
        for name, s in results.sides.items()
        for shares in [(s.named, s.correct)]
    ]
    return Table("Left against right", header, rows, "Of films marked on one side only.")


def _against(comparison: Comparison) -> Table:
    rows = [
        [
            name,
            _number(each.auc),
            _number(each.other_auc),
            f"{each.auc - each.other_auc:+.3f} ± {each.error:.3f}",
            "<0.001" if each.p < 0.001 else _number(each.p),
        ]
        for name, each in comparison.findings.items()
    ]
    header = ["Finding", "AUC", "Other's AUC", "Difference", "p"]
    return Table("DeLong's paired test", header, rows, f"The other: {comparison.method}")


def _groups(column: str, groups: Mapping[str, Results]) -> Iterator[Table]:
    header = [column, "Films", "Assessed", "Mean AUC", "Urgent raised", "Normal raised"]
    rows = []
    for value, results in groups.items():
        assessed = [each.assessed for each in results.categories.values()]
        total = Share(sum(each.count for each in assessed), sum(each.of for each in assessed))
        priority = results.priority
        raised = (
            (priority.urgent_raised, priority.normal_raised) if priority else (Share(0, 0),) * 2
        )
        figures = [_percent(total.share), _number(results.mean_auc), *map(_share, raised)]
        rows.append([value, f"{results.films:,}", *figures])
    yield Table(f"By {column}", header, rows)
    rows = [
        [f"{name}, {value}", *_operating(each)]
        for name in next(iter(groups.values())).findings
        for value, results in groups.items()
        if (each := results.findings[name]).positives + each.negatives
    ]
    header = ["Finding", "With", "Without", "AUC", "Sens.", "Spec."]
    yield Table(f"Findings by {column}", header, rows)


def _categories(results: Results) -> Table:
    guesses = sorted({guess for each in results.categories.values() for guess in each.taken_for})
    rows = [
        [name, *(str(each.taken_for.get(guess, "·")) for guess in guesses), _share(each.assessed)]
        for name, each in results.categories.items()
    ]
    header = ["Category", *(guess.replace("_", " ") for guess in guesses), "Assessed"]
    return Table("Categories", header, rows, "A row is the label, a column the model's answer.")


def _operating(each: FindingFigures) -> list[str]:
    counts = [f"{each.positives:,}", f"{each.negatives:,}"]
    rates = [_percent(each.sensitivity), _percent(each.specificity)]
    return [*counts, _area(each.auc, each.auc_error), *rates]


def _area(auc: float | None, error: float | None) -> str:
    return _NONE if auc is None else f"{auc:.3f} ± {error:.3f}"


def _number(value: float | None) -> str:
    return _NONE if value is None else f"{value:.3f}"


def _percent(value: float | None) -> str:
    return _NONE if value is None else f"{value:.1%}"


def _share(share: Share) -> str:
    return f"{share.share:.1%} ({share.count:,}/{share.of:,})" if share.of else _NONE
