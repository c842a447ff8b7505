"""Training many SVMs on one kernel matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC

from triage_node.model.kernels import Kernel
from triage_node.model.machine import Machine, SupportVectors, Tables
from triage_node.training.recipe import SvmRecipe
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoding
from triage_node.words.kernels import Floats

#: The most films in one kernel matrix.
MAX_FILMS = 6000
#: Points in the table of each bin. The χ² term is smooth, and needs fewer.
_KNOTS = {Kernel.INTERSECTION: 16, Kernel.ADDITIVE_CHI2: 8}
_ROWS, _COLUMNS = 256, 4096
#: Each SVM in training has a copy of the matrix. However many cores there are, they share this.
_COPIES_BYTES = 2 << 30


@dataclass(frozen=True, eq=False)
class Question:
    """What one SVM learns. `answers` is above 0 for yes, below for no, and 0 to leave a film out.

    An answer's size is the film's weight within its class. The classes weigh the same, however
    rare one is, and then a miss costs `cost` false alarms.
    """

    answers: Floats
    c: float
    cost: float = 1.0

    def without(self, left_out: NDArray[np.bool_]) -> Self:
        return replace(self, answers=np.where(left_out, 0, self.answers))


@dataclass(frozen=True, eq=False)
class Solution:
    """Each film's weight in each SVM, (questions, films), and the SVMs' biases."""

    weights: Floats
    bias: Floats
    gamma: float


class Gram:
    """The kernel between every two of some films. `kept` marks the residuals that it sees."""

    def __init__(
        self,
        films: Encoding,
        recipe: SvmRecipe,
        workshop: Workshop,
        kept: NDArray[np.bool_] | bool = True,
    ) -> None:
        self.films, self.recipe, self.workshop = films, recipe, workshop
        count = len(films.histogram)
        self._sums = np.empty((count, count), np.float32)
        for _ in workshop.each("Comparing films", self._compare, range(0, count, _ROWS)):
            pass
        self._linear = np.zeros_like(self._sums)
        self._kept: NDArray[np.bool_] = np.logical_and(kept, films.residuals.any(axis=0))
        for start in range(0, len(self._kept), _COLUMNS):
            columns = slice(start, start + _COLUMNS)
            part = films.residuals[:, columns].compress(self._kept[columns], 1).astype(np.float32)
            self._linear += part @ part.T
        self._linear *= recipe.residual_weight

    def matrix(self, gamma: float) -> Floats:
        return self.recipe.kernel.of(self._sums, gamma) + self._linear

    def solve(self, questions: Sequence[Question], gamma: float) -> Solution:
        gamma /= float(self._sums.mean()) or 1
        matrix = self.matrix(gamma)
        threads = min(joblib.cpu_count(), _COPIES_BYTES // (2 * matrix.nbytes) or 1)
        solved = self.workshop.each("Training SVMs", partial(_solve, matrix), questions, threads)
        weights, bias = zip(*solved, strict=True)
        return Solution(np.array(weights, np.float32), np.array(bias, np.float32), gamma)

    def decide(self, solution: Solution) -> Floats:
        """Each SVM's decision value for each film of the matrix: (questions, films)."""
        return solution.weights @ self.matrix(solution.gamma) + solution.bias[:, None]

    def search(
        self, questions: Sequence[Question], folds: NDArray[np.intp], gamma: float
    ) -> Floats:
        """Out-of-fold decision values for each C of the recipe: (Cs, films, questions)."""
        grid, parts = self.recipe.c, range(folds.max() + 1)
        tries = [
            replace(question, c=c).without(folds == fold)
            for c in grid
            for fold in parts
            for question in questions
        ]
        values = self.decide(self.solve(tries, gamma))
        values = values.reshape(len(grid), len(parts), len(questions), len(folds))
        return values[:, folds, :, np.arange(len(folds))].swapaxes(0, 1)

    def machine(self, solution: Solution, tops: Floats) -> Machine:
        """The SVMs, for films to come. An additive kernel is tabulated from 0 to `tops`."""
        kernel, histograms, weights = self.recipe.kernel, self.films.histogram, solution.weights
        part: Tables | SupportVectors
        if kernel.additive:
            knots = Tables.knots(tops, _KNOTS[kernel])
            part = Tables(tops, np.stack([weights @ kernel.terms(histograms, k) for k in knots], 2))
        else:
            used = weights.any(axis=0)
            part = SupportVectors(kernel, solution.gamma, histograms[used], weights[:, used])
        linear = np.zeros((len(weights), self.films.residuals.shape[1]), np.float32)
        for start in range(0, len(histograms), _ROWS):
            rows = slice(start, start + _ROWS)
            linear += weights[:, rows] @ self.films.residuals[rows].astype(np.float32)
        linear[:, ~self._kept] = 0
        return Machine(part, linear * np.float32(self.recipe.residual_weight), solution.bias)

    def tops(self) -> Floats:
        """Where each bin's table ends. Beyond its greatest value a bin adds nothing new."""
        return np.maximum(self.films.histogram.max(axis=0), np.float32(1e-9))

    def _compare(self, start: int) -> None:
        end, histograms = start + _ROWS, self.films.histogram
        sums = self.recipe.kernel.sums(histograms[start:end], histograms[:end])
        self._sums[start:end, :end], self._sums[:end, start:end] = sums, sums.T


def _solve(matrix: Floats, question: Question) -> tuple[Floats, float]:
    weights = np.zeros(len(matrix), np.float32)
    known = np.flatnonzero(question.answers)
    yes, shares = question.answers[known] > 0, np.abs(question.answers[known], dtype=float)
    if yes.all() or not yes.any():
        return weights, 0.0
    shares[yes] *= question.cost / shares[yes].sum()
    shares[~yes] /= shares[~yes].sum()
    # Row by row into the doubles that libsvm reads, so that there is one copy and not three.
    rows = (matrix[row].take(known) for row in known)
    among = np.fromiter(rows, np.dtype((float, len(known))), len(known))
    svm = SVC(C=question.c, kernel="precomputed", cache_size=16)
    svm.fit(among, yes, sample_weight=shares / shares.mean())
    weights[known[svm.support_]] = svm.dual_coef_[0]
    return weights, float(svm.intercept_[0])
