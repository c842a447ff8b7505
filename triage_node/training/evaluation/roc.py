"""The area under an ROC curve, its error, and the test of two such areas."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm, rankdata

Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Difference:
    """Two AUCs on the same films. `error` is that of their difference, and `p` is two-sided."""

    auc: float
    other_auc: float
    error: float
    p: float


def auc(scores: Scores, present: Mask) -> float | None:
    """The Mann-Whitney statistic, in which a tie counts half. None without both classes."""
    if present.all() or not present.any():
        return None
    return float(_placements(scores, present)[0].mean())


def hanley_mcneil(area: float, positives: int, negatives: int) -> float:
    """The standard error of an AUC (Hanley and McNeil, Radiology 1982)."""
    q1, q2 = area / (2 - area), 2 * area**2 / (1 + area)
    spread = area * (1 - area) + (positives - 1) * (q1 - area**2) + (negatives - 1) * (q2 - area**2)
    return float(np.sqrt(max(spread, 0) / (positives * negatives)))


def delong(scores: Scores, others: Scores, present: Mask) -> Difference | None:
    """The paired test of DeLong et al. (Biometrics 1988). It needs two films of each class."""
    if min(present.sum(), (~present).sum()) < 2:
        return None
    ours, theirs = _placements(scores, present), _placements(others, present)
    variance = sum(np.var(a - b, ddof=1) / len(a) for a, b in zip(ours, theirs, strict=True))
    first, second, error = float(ours[0].mean()), float(theirs[0].mean()), float(np.sqrt(variance))
    p = 2 * norm.sf(abs(first - second) / error) if error else first == second
    return Difference(first, second, error, float(p))


def trapezoids(points: Iterable[tuple[float, float]]) -> float:
    """The area under (false alarm rate, sensitivity) points, joined to both corners."""
    alarms, hits = zip((0, 0), *sorted(points), (1, 1), strict=True)
    return float(np.trapezoid(hits, alarms))


def _placements(scores: Scores, present: Mask) -> tuple[Scores, Scores]:
    """For each positive, then each negative, the share of the other class that it outdoes."""
    ranks, yes, no = rankdata(scores), scores[present], scores[~present]
    below = (ranks[present] - rankdata(yes)) / len(no)
    return below, 1 - (ranks[~present] - rankdata(no)) / len(yes)
