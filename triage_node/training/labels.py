"""Labels files: which films there are, and what is known of each."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from triage_node.errors import TriageError
from triage_node.model.assessment import CHEST_FRONTAL, Side
from triage_node.training.rows import read_rows

#: The column of a film's weight. `effusion_sampling_weight` holds that of one answer.
WEIGHT = "sampling_weight"
_MAX_WEIGHT = 1e9
_RATIO = re.compile(r"(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)(?:\s+per\s+([1-9]\d{0,9}))?")
_RESERVED = ("file", "patient", "fold", "category")
_ANSWERS = dict.fromkeys(["1", "true", "yes", "y"], True) | dict.fromkeys(
    ["0", "false", "no", "n"], False
)
_UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}


@dataclass(frozen=True)
class Example:
    """A labelled film. `answers` holds only what is known, and `notes` the other columns.

    `weights` holds the cells of the weight columns, by the columns' names.
    """

    path: Path
    origin: str
    patient: str | None
    fold: str | None
    category: str | None
    answers: Mapping[str, bool]
    notes: Mapping[str, str]
    weights: Mapping[str, float] = field(default_factory=dict)

    @property
    def group(self) -> str:
        """What a split must keep together. A film with no patient is a patient of its own."""
        return self.patient or str(self.path)

    @property
    def is_normal(self) -> bool:
        """Whether the film is labelled, and has no finding."""
        return bool(self.answers) and not any(self.answers.values())

    def weight(self, finding: str | None = None) -> float:
        """How many films this one stands for, or its answer on a finding does."""
        whole = self.weights.get(WEIGHT, 1.0)
        return self.weights.get(weight_column(finding), whole)

    def weight_with(self, findings: Iterable[str]) -> float:
        """Its weight among films with any of the findings, by the likeliest such answer, or 0."""
        found = (name for name in findings if self.counts_for(name) and self.answers[name])
        return min(map(self.weight, found), default=0.0)

    def counts_for(self, finding: str) -> bool:
        """An answer of weight 0 teaches an SVM, but is in no calibration and no figure."""
        return finding in self.answers and self.weight(finding) > 0

    def side(self, finding: str) -> Side | None:
        """The side of a finding that is marked on one side only."""
        sides = [side for side in Side if self.answers.get(f"{finding}_{side}")]
        return sides[0] if len(sides) == 1 else None


def weight_column(finding: str | None) -> str:
    return f"{finding}_{WEIGHT}" if finding else WEIGHT


def finding_names(examples: Iterable[Example]) -> list[str]:
    """In the order of the columns. `effusion_left` beside `effusion` is a side, not a finding."""
    columns = {name: None for example in examples for name in example.answers}
    sides = {f"{name}_{side}" for name in columns for side in Side}
    return [name for name in columns if name not in sides]


def read_labels(paths: Sequence[Path]) -> list[Example]:
    """The films of all the files. Rows that name the same film are joined."""
    films: dict[Path, Example] = {}
    for path in paths:
        for example in _examples(path):
            earlier = films.get(example.path)
            films[example.path] = _join(earlier, example) if earlier else example
    examples = [_categorised(example) for example in films.values()]

    missing = [example for example in examples if not example.path.is_file()]
    if missing:
        more = f", nor {len(missing) - 1} more" if missing[1:] else ""
        raise TriageError(
            f"{missing[0].origin}: there is no file {missing[0].path}{more}; "
            "give each path relative to the labels file"
        )
    firsts: dict[str, Example] = {}
    for example in examples:
        first = firsts.setdefault(example.group, example) if example.fold else example
        if first.fold != example.fold:
            raise TriageError(
                f"{example.origin}: the patient is in fold {example.fold}, but in fold "
                f"{first.fold} at {first.origin}; keep each patient in one fold"
            )
    return examples


def _examples(path: Path) -> Iterator[Example]:
    rows = dict(read_rows(path, as_name))
    if not rows:
        raise TriageError(f"{path} lists no films")
    header = next(iter(rows.values()))
    weights = [name for name in header if name.endswith(WEIGHT)]
    others = [name for name in header if name not in (*_RESERVED, *weights)]
    findings = [
        name
        for name in others
        if weight_column(name) in weights or _is_finding(row[name] for row in rows.values())
    ]
    for origin, row in rows.items():
        if not row["file"]:
            raise TriageError(f"{origin}: the file is empty; name the film or delete the row")
        for name in findings:
            if _plain(row[name]) not in _ANSWERS and _plain(row[name]) not in _UNKNOWN:
                raise TriageError(f'{origin}: {name} is "{row[name]}"; use 1, 0 or leave it empty')
        patient, fold, category = (_known(row.get(name, "")) for name in _RESERVED[1:])
        yield Example(
            path=(path.parent / row["file"].replace("\\", "/")).resolve(),
            origin=origin,
            patient=patient,
            fold=fold,
            category=category and as_name(category),
            answers={name: _ANSWERS[_plain(row[name])] for name in findings if _known(row[name])},
            notes={name: row[name] for name in others if name not in findings},
            weights={
                name: _weight(row[name], name, origin) for name in weights if _known(row[name])
            },
        )


def _weight(cell: str, name: str, origin: str) -> float:
    """`240 per 12` is 20. No spreadsheet takes that for a date, or its point for thousands."""
    if ratio := _RATIO.fullmatch(cell.casefold()):
        weight = float(ratio[1].replace(",", ".")) / int(ratio[2] or 1)
        if weight == 0 or 1 / _MAX_WEIGHT <= weight <= _MAX_WEIGHT:
            return weight
    raise TriageError(f'{origin}: {name} is "{cell}"; give a weight such as 2.5, or 240 per 12')


def as_name(text: str) -> str:
    """`Pleural Effusion` is `pleural_effusion`."""
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def _plain(cell: str) -> str:
    """A cell without its letter case, and a whole number without a spreadsheet's decimals."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell.casefold())


def _known(cell: str) -> str | None:
    return None if _plain(cell) in _UNKNOWN else _plain(cell)


def _is_finding(cells: Iterable[str]) -> bool:
    known = [cell in _ANSWERS for cell in map(_known, cells) if cell]
    return 2 * sum(known) >= len(known) > 0


def _join(first: Example, second: Example) -> Example:
    facts = [
        {"patient": e.patient, "fold": e.fold, "category": e.category, **e.answers, **e.weights}
        for e in (first, second)
    ]
    for name, value in facts[0].items():
        if value is not None and facts[1].get(name) not in (None, value):
            raise TriageError(f"{second.origin}: {name} differs from {first.origin}, the same film")
    return replace(
        first,
        patient=first.patient or second.patient,
        fold=first.fold or second.fold,
        category=first.category or second.category,
        answers={**first.answers, **second.answers},
        notes={**first.notes, **second.notes},
        weights={**first.weights, **second.weights},
    )


def _categorised(example: Example) -> Example:
    if not example.answers:
        return example
    if example.category not in (None, CHEST_FRONTAL):
        raise TriageError(
            f"{example.origin}: a {example.category} film has findings, but only frontal chests "
            "are scored; leave its findings empty"
        )
    return replace(example, category=CHEST_FRONTAL)
