"""The area under an ROC curve, its error, and the test of two such areas."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from triage_node.training.weights import Weights, are_uneven, relative

Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Difference:
    """Two AUCs on the same films. `error` is that of their difference, and `p` is two-sided."""

    auc: float
    other_auc: float
    error: float
    p: float


def auc(scores: Scores, present: Mask, weights: Weights | None = None) -> float | None:
    """The Mann-Whitney statistic, in which a tie counts half. None without both classes."""
    if present.all() or not present.any():
        return None
    weights = relative(weights, len(scores))
    return float(np.average(_placements(scores, present, weights)[0], weights=weights[present]))


def auc_error(area: float, scores: Scores, present: Mask, weights: Weights | None) -> float:
    """Hanley and McNeil's formula knows no weights, so uneven ones take DeLong's way."""
    if not are_uneven(weights):
        return hanley_mcneil(area, int(present.sum()), int((~present).sum()))
    return _error(_placements(scores, present, weights), present, weights)


def hanley_mcneil(area: float, positives: int, negatives: int) -> float:
    """The standard error of an AUC (Hanley and McNeil, Radiology 1982)."""
    q1, q2 = area / (2 - area), 2 * area**2 / (1 + area)
    spread = area * (1 - area) + (positives - 1) * (q1 - area**2) + (negatives - 1) * (q2 - area**2)
    return float(np.sqrt(max(spread, 0) / (positives * negatives)))


def delong(
    scores: Scores, others: Scores, present: Mask, weights: Weights | None = None
) -> Difference | None:
    """The paired test of DeLong et al. (Biometrics 1988). It needs two films of each class."""
    if min(present.sum(), (~present).sum()) < 2:
        return None
    weights = relative(weights, len(scores))
    ours, theirs = _placements(scores, present, weights), _placements(others, present, weights)
    first, second = (float(np.average(p[0], weights=weights[present])) for p in (ours, theirs))
    error = _error((ours[0] - theirs[0], ours[1] - theirs[1]), present, weights)
    p = 2 * norm.sf(abs(first - second) / error) if error else first == second
    return Difference(first, second, error, float(p))


def trapezoids(points: Iterable[tuple[float, float]]) -> float:
    """The area under (false alarm rate, sensitivity) points, joined to both corners."""
    alarms, hits = zip((0, 0), *sorted(points), (1, 1), strict=True)
    return float(np.trapezoid(hits, alarms))


def _placements(scores: Scores, present: Mask, weights: Weights) -> tuple[Scores, Scores]:
    """For each positive, then each negative, the share of the other class that it outdoes."""
    levels = np.unique(scores, return_inverse=True)[1]

    def below(films: Mask) -> Scores:
        tied = np.bincount(levels, weights * films)
        shares: Scores = (tied.cumsum() - tied / 2) / tied.sum()
        return shares[levels[~films]]

    return below(~present), 1 - below(present)


def _error(placements: tuple[Scores, Scores], present: Mask, weights: Weights) -> float:
    """From the variance of each class's weighted mean."""
    variance = 0.0
    for values, own in zip(placements, (weights[present], weights[~present]), strict=True):
        parts = own / own.sum() * (values - np.average(values, weights=own))
        variance += np.square(parts).sum() * len(own) / max(len(own) - 1, 1)
    return float(np.sqrt(variance))
