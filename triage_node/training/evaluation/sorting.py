"""Statistics of how whole films were sorted: by priority, and by category."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from triage_node.model.assessment import Priority
from triage_node.model.priority import URGENT
from triage_node.training.evaluation.figures import Share
from triage_node.training.evaluation.predictions import Prediction


@dataclass(frozen=True)
class PriorityFigures:
    """Raised is high or stat. `raised` is of the films with each urgent finding."""

    urgent_raised: Share
    raised: dict[str, Share]
    normal_raised: Share
    normal_stat: Share


@dataclass(frozen=True)
class CategoryFigures:
    """One row of the confusion matrix."""

    taken_for: dict[str, int]
    assessed: Share


def measure_priority(predictions: Sequence[Prediction]) -> PriorityFigures:
    def raised(names: Sequence[str]) -> Share:
        weights = np.array([each.example.weight_with(names) for each in predictions])
        high = np.array(
            [p.assessment.priority in (Priority.HIGH, Priority.STAT) for p in predictions]
        )
        return Share.among(high[weights > 0], weights[weights > 0])

    films = [each for each in predictions if each.example.is_normal and each.example.weight()]
    normals = [each.assessment.priority for each in films]
    weights = np.array([each.example.weight() for each in films])
    return PriorityFigures(
        urgent_raised=raised(URGENT),
        raised={name: share for name in URGENT if (share := raised([name])).of},
        normal_raised=Share.among((p != Priority.ROUTINE for p in normals), weights),
        normal_stat=Share.among(
            (p in (Priority.STAT, Priority.NOT_ASSESSED) for p in normals), weights
        ),
    )


def measure_categories(predictions: Sequence[Prediction]) -> dict[str, CategoryFigures]:
    rows: dict[str, list[tuple[str, bool]]] = defaultdict(list)
    for each in predictions:
        if each.example.category and each.assessment.category:
            rows[each.example.category].append((each.assessment.category, each.assessed))
    return {
        name: CategoryFigures(
            dict(Counter(guess for guess, _ in row)), Share.among(assessed for _, assessed in row)
        )
        for name, row in sorted(rows.items())
    }
