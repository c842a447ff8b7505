"""The papers' comparisons, on our data: how often each variation names a film's category rightly.

Dictionaries are learnt from one fifth of the films. Accuracy is measured on the other four fifths,
each by classifiers that were tuned and trained without it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from benchmarks.films import labelled
from triage_node.training.categories import learn_classifier
from triage_node.training.dictionaries import learn_dictionaries
from triage_node.training.folds import FOLDS, deal
from triage_node.training.labels import Example
from triage_node.training.recipe import CategoryRecipe
from triage_node.training.svm import Gram
from triage_node.training.views import Encodings, View
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoder, Encoding
from triage_node.words.scale import Scale

ONE_SCALE, THREE_SCALES = (256,), (256, 128, 32)
WORDS: dict[str, list[Any]] = {
    "descriptor": ["raw", "sift"],
    "mean_grey": [True],
    "patch": [5, 13],
    "components": [4, 10],
    "position_weight": [0, 3, 12],
    "words": [100, 300, 2000],
}


@dataclass(frozen=True)
class Accuracy:
    name: str
    accuracy: float
    error: float
    films: int

    def __str__(self) -> str:
        return f"{self.name:<46}{self.accuracy:7.1%} ± {self.error:.1%} of {self.films} films"


def run() -> Iterator[Accuracy]:
    examples = labelled("body-parts/labels.csv")
    folds, workshop = deal(examples, FOLDS, seed=0), Workshop()

    @cache
    def encoded(*scales: Scale) -> Encoding:
        first = [example for example, fold in zip(examples, folds, strict=True) if fold == 0]
        encoder = Encoder(learn_dictionaries(first, scales, workshop), residuals=False)
        return Encodings(encoder, workshop).stacked("", [*map(View, examples)], residuals=False)

    def measure(name: str, scales: Sequence[Scale], **choices: Any) -> Accuracy:
        recipe = CategoryRecipe(**{"kernel": "chi2", "c": (10, 100), "gamma": (0.25, 1)} | choices)
        return _accuracy(f"ablation/{name}", encoded(*scales), examples, folds, recipe)

    for sizes in (ONE_SCALE, THREE_SCALES):
        scales = [Scale(size=size) for size in sizes]
        for kernel in ("chi2", "intersection", "rbf"):
            yield measure(f"scales={len(sizes)},kernel={kernel}", scales, kernel=kernel)
        yield measure(f"scales={len(sizes)},neighbours", scales, classifier="neighbours")
    for choice, values in WORDS.items():
        for value in values:
            yield measure(f"{choice}={value}", [Scale(size=ONE_SCALE[0], **{choice: value})])


def _accuracy(
    name: str, films: Encoding, examples: Sequence[Example], folds: Any, recipe: CategoryRecipe
) -> Accuracy:
    names, kinds = np.unique([example.category for example in examples], return_inverse=True)
    right = []
    for fold in range(1, FOLDS):
        taught = folds != fold
        inner = np.unique(folds[taught], return_inverse=True)[1]
        rows = Encoding(films.histogram[taught], films.residuals[taught])
        classifier = learn_classifier(Gram(rows, recipe, Workshop()), kinds[taught], inner, recipe)
        for row in np.flatnonzero(~taught):
            votes = classifier.votes(
                Encoding(films.histogram[row], films.residuals[row]), len(names)
            )
            right.append(votes.argmax() == kinds[row])
    share = float(np.mean(right))
    return Accuracy(name, share, (share * (1 - share) / len(right)) ** 0.5, len(right))
