"""One kernel matrix over all the films, on which SVMs are trained again and again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from triage_node.training.findings import choose, questions_about, views_for
from triage_node.training.folds import FOLDS, deal
from triage_node.training.labels import Example
from triage_node.training.recipe import FindingRecipe
from triage_node.training.svm import Gram, Question
from triage_node.training.views import Encodings
from triage_node.words.kernels import Floats

Mask = NDArray[np.bool_]

#: The sweep's costs of a miss, in false alarms. They crowd near 1, where the SVM moves fastest.
COSTS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1, 1.2, 1.5, 2, 3, 4.5, 7, 10, 16)


@dataclass(frozen=True)
class Tuning:
    """The questions about all the films, with C and γ chosen on some of them."""

    questions: Sequence[Question]
    gamma: float


class Bench:
    """Rows are the `views`: the films with an answer on any of the findings in `names`."""

    def __init__(
        self,
        examples: Sequence[Example],
        names: Sequence[str],
        recipe: FindingRecipe,
        encodings: Encodings,
    ) -> None:
        self.names, self.views = names, views_for(names, examples)
        self.parts = deal([view.example for view in self.views], FOLDS, encodings.workshop.seed)
        residuals = recipe.residual_weight > 0
        films = encodings.stacked("Encoding films", self.views, residuals=residuals)
        self._gram = Gram(films, recipe, encodings.workshop)
        self._questions = questions_about(names, self.views, recipe)

    def tune(self, held: Mask) -> Tuning:
        """Choose as training does, but blind to the `held` rows."""
        cs, gamma = choose(self._gram, [q.without(held) for q in self._questions], self.parts)
        return Tuning([replace(q, c=c) for q, c in zip(self._questions, cs, strict=True)], gamma)

    def decide(self, tuning: Tuning, left_out: Sequence[Mask]) -> Floats:
        """Train once without each set of rows: (sets, questions, rows) decision values."""
        tries = [question.without(rows) for rows in left_out for question in tuning.questions]
        values = self._gram.decide(self._gram.solve(tries, tuning.gamma))
        return values.reshape(len(left_out), len(tuning.questions), -1)

    def sweep(self, tuning: Tuning, held: Mask) -> dict[int, dict[str, tuple[bool, ...]]]:
        """For each held film's row, whether each finding's SVM says yes at each of `COSTS`."""
        tries = [replace(q, cost=cost) for q in tuning.questions for cost in COSTS]
        yes = self.decide(Tuning(tries, tuning.gamma), [held]) > 0
        yes = yes.reshape(len(self.names), len(COSTS), -1)
        return {
            row: dict(zip(self.names, map(tuple, yes[..., row].tolist()), strict=True))
            for row in np.flatnonzero(held).tolist()
        }
