"""Learning a finding's side, from the few films on which it is marked and the many on which not.

Two cues are added, each a least-squares SVM that sees the films and their mirror images:

- left against right, with 0 as the answer for films without the finding, which teaches it to
  ignore how healthy chests differ from side to side;
- the finding as the left half alone shows it, less the finding as the right half shows it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import KernelCenterer

from triage_node.model.assessment import Side
from triage_node.model.pose import Pose
from triage_node.model.sides import SideFinder
from triage_node.training.calibration import fit_sigmoid
from triage_node.training.folds import FOLDS, deal
from triage_node.training.labels import Example
from triage_node.training.recipe import FindingRecipe, SvmRecipe
from triage_node.training.svm import Gram, Solution
from triage_node.training.views import Encodings, View
from triage_node.words.encoder import Encoder, Encoding
from triage_node.words.kernels import Floats

Mask = NDArray[np.bool_]

_MOST_OF_A_KIND = 600
_SIGNS = {Side.LEFT: 1, Side.RIGHT: -1, None: 0}


def learn_side(
    name: str, examples: Sequence[Example], recipe: FindingRecipe, encodings: Encodings
) -> SideFinder:
    workshop = encodings.workshop
    films = _sample(name, examples, workshop.seed)
    views = [View(film, Pose(mirrored=mirrored)) for mirrored in (False, True) for film in films]
    encoded = encodings.stacked("Encoding for sides", views, residuals=recipe.residual_weight > 0)
    kernel = SvmRecipe(residual_weight=recipe.residual_weight)
    halves = _halves(encodings.encoder, *recipe.side_regions.get(name, (0, 0)))
    grams = [_gram(half, encoded, kernel, encodings) for half in halves]
    left, right = (gram.matrix(gamma=1) for gram in grams)

    signs = np.outer([1, -1], [_SIGNS[film.side(name)] for film in films]).ravel()
    present = np.tile([film.answers.get(name, True) for film in films], 2)

    def cues(taught: Mask) -> Floats:
        """The views' weights in each cue, for each half: (cues, halves, views)."""
        between = _ridge(left + right, signs, taught & ((signs != 0) | ~present), 0.5)
        within = [_ridge(half, present, taught, 2) for half in (left, right)]
        return np.array([[between, between], [within[0], -within[1]]])

    folds = np.tile(deal(films, FOLDS, workshop.seed), 2)
    values = np.zeros((2, len(views)))
    for fold in range(FOLDS):
        weights, held = cues(folds != fold), folds == fold
        values[:, held] = weights[:, 0] @ left[:, held] + weights[:, 1] @ right[:, held]
    values = (values - np.roll(values, len(films), axis=1))[:, signs != 0]
    shares = 1 / (values.std(axis=1) + 1e-9)

    weights = np.tensordot(shares, cues(folds >= 0), 1).astype(np.float32)
    tops, bias = np.maximum(*(gram.tops() for gram in grams)), np.zeros(1, np.float32)
    first, second = (
        gram.machine(Solution(half[None], bias, gamma=1), tops)
        for gram, half in zip(grams, weights, strict=True)
    )
    return SideFinder(
        (first + second).rounded(), fit_sigmoid(shares @ values, signs[signs != 0] > 0)
    )


def _sample(name: str, examples: Sequence[Example], seed: int) -> list[Example]:
    """Films with the finding on a known side, on an unknown side or both, and without it."""
    films = [examples[index] for index in np.random.default_rng(seed).permutation(len(examples))]
    unsided = [film for film in films if not film.side(name)]
    kinds = [[film for film in films if film.side(name)]]
    kinds += [[film for film in unsided if film.answers.get(name) is it] for it in (True, False)]
    return [film for kind in kinds for film in kind[:_MOST_OF_A_KIND]]


def _halves(encoder: Encoder, top: float, gap: float) -> tuple[Mask, Mask]:
    """The words below `top` and over `gap` from the midline: on the patient's left, and right."""
    down, across = np.vstack(
        [each.words[:, -2:] / each.scale.position_weight for each in encoder.dictionaries]
    ).T
    return (down >= top) & (across > 0.5 + gap), (down >= top) & (across <= 0.5 - gap)


def _gram(words: Mask, films: Encoding, kernel: SvmRecipe, encodings: Encodings) -> Gram:
    """Of these words only. The residuals are too large to copy."""
    kept = np.repeat(words, encodings.encoder.widths)[: films.residuals.shape[1]]
    films = Encoding(films.histogram * words, films.residuals)
    return Gram(films, kernel, encodings.workshop, kept)


def _ridge(matrix: Floats, answers: Floats, taught: Mask, penalty: float) -> Floats:
    """Each view's weight. The `penalty` is in units of the kernel's variance."""
    centred = KernelCenterer().fit_transform(matrix[taught][:, taught].astype(float))
    ridge = KernelRidge(alpha=penalty * centred.diagonal().mean() + 1e-9, kernel="precomputed")
    weights = np.zeros(len(matrix))
    weights[taught] = ridge.fit(centred, answers[taught] - answers[taught].mean()).dual_coef_
    return weights
