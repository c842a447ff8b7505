"""Learning to tell body parts and views apart."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, cycle

import numpy as np
from numpy.typing import NDArray

from triage_node.model.assessment import CHEST_FRONTAL
from triage_node.model.categories import MISPOSED, Categories, Duels, Neighbours, likeness
from triage_node.model.machine import Machine
from triage_node.model.pose import WRONG_POSES, Pose
from triage_node.training.folds import FOLDS, deal
from triage_node.training.labels import Example
from triage_node.training.recipe import CategoryRecipe
from triage_node.training.svm import MAX_FILMS, Gram, Question
from triage_node.training.views import Encodings, View
from triage_node.words.kernels import Floats

_MOST_OF_A_KIND = 1200
#: A category with fewer films than this also learns their mirror images.
_FEW = 300
#: A film is unknown if it is this many deviations less typical than its category's films are.
#: Frontal chests have the gate as well, and to decline one costs a patient their priority.
_STRANGE, _STRANGE_CHEST = 4.0, 7.0


def learn_categories(
    examples: Sequence[Example], recipe: CategoryRecipe, encodings: Encodings
) -> Categories:
    chosen = _views(examples, encodings.workshop.seed)
    views = [view for group in chosen.values() for view in group]
    kinds = np.repeat(np.arange(len(chosen)), [len(group) for group in chosen.values()])
    films = encodings.stacked(
        "Encoding for categories", views, residuals=recipe.residual_weight > 0
    )
    scales = [dictionary.scale for dictionary in encodings.encoder.dictionaries]
    used = [scale.size <= recipe.largest_scale for scale in scales]
    films.histogram[:, ~np.repeat(used, [scale.words for scale in scales])] = 0

    folds = deal([view.example for view in views], FOLDS, encodings.workshop.seed)
    gram, names = Gram(films, recipe, encodings.workshop), np.array(list(chosen))[kinds]
    typical, floors = zip(*(_typical(films.histogram[names == n], n) for n in chosen), strict=True)
    return Categories(
        tuple(chosen),
        learn_classifier(gram, kinds, folds, recipe),
        np.stack(typical),
        np.array(floors, np.float32),
        _gate(gram, names == CHEST_FRONTAL) if CHEST_FRONTAL in chosen else None,
    )


def _views(examples: Sequence[Example], seed: int) -> dict[str, list[View]]:
    """A bounded sample of each category, and frontal chests in wrong poses as one more."""
    films: dict[str, list[Example]] = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(examples)):
        if category := examples[index].category:
            films[category].append(examples[index])
    views = {}
    for category, group in sorted(films.items()):
        poses = [Pose(), Pose(mirrored=True)] if len(group) < _FEW else [Pose()]
        views[category] = [View(film, pose) for film in group for pose in poses]
    if chests := films.get(CHEST_FRONTAL):
        poses = WRONG_POSES * min(len(chests), _FEW // 4)
        views[MISPOSED] = [View(film, pose) for film, pose in zip(cycle(chests), poses)]
    most = _MOST_OF_A_KIND
    while sum(min(most, len(group)) for group in views.values()) > MAX_FILMS:
        most -= 1
    return {category: group[:most] for category, group in views.items()}


def learn_classifier(
    gram: Gram, kinds: NDArray[np.intp], folds: NDArray[np.intp], recipe: CategoryRecipe
) -> Duels | Neighbours:
    """`kinds` numbers each film's category from 0. Grid search uses the `folds`."""
    if recipe.classifier == "neighbours":
        return Neighbours(gram.films.histogram, kinds.astype(np.float32))
    count = kinds.max() + 1
    answers = [
        (kinds == first).astype(np.int8) - (kinds == second)
        for first, second in combinations(range(count), 2)
    ]
    c, gamma = recipe.c[0], recipe.gamma[0]
    if len(recipe.c) * len(recipe.gammas) > 1:
        right = {}
        for gamma in recipe.gammas:
            values = gram.search([Question(each, c) for each in answers], folds, gamma)
            for c, decisions in zip(recipe.c, values, strict=True):
                guesses = [Duels.tally(row, count).argmax() for row in decisions]
                right[c, gamma] = np.count_nonzero(guesses == kinds)
        c, gamma = max(right, key=right.__getitem__)
    solution = gram.solve([Question(each, c) for each in answers], gamma)
    return Duels(gram.machine(solution, gram.tops()).rounded())


def _gate(gram: Gram, chests: NDArray[np.bool_]) -> Machine:
    question = Question(np.where(chests, 1, -1), max(gram.recipe.c))
    return gram.machine(gram.solve([question], gram.recipe.gamma[0]), gram.tops()).rounded()


def _typical(histograms: Floats, category: str) -> tuple[Floats, float]:
    """A category's mean histogram, and the least likeness to it that is not strange."""
    others = (histograms.sum(axis=0) - histograms) / (len(histograms) - 1)
    alike = likeness(histograms, np.maximum(others, 0))
    strange = _STRANGE_CHEST if category == CHEST_FRONTAL else _STRANGE
    return histograms.mean(axis=0), float(alike.mean() - strange * alike.std())
