"""Statistics of a sample in which one film may stand for many. Weights are above 0.

Equal weights, or none, give the plain statistic to the last bit, so that models stay reproducible.
"""

from typing import TypeGuard

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float64]
Values = NDArray[np.floating]


def are_uneven(weights: Weights | None) -> TypeGuard[Weights]:
    return weights is not None and bool((weights != weights[:1]).any())


def relative(weights: Weights | None, count: int) -> Weights:
    """Scaled so that the lightest of `count` films stands for itself."""
    return weights / weights.min() if are_uneven(weights) else np.ones(count)


def spread(values: Values, weights: Weights | None) -> tuple[float, float]:
    """The mean and the standard deviation."""
    if not are_uneven(weights):
        return float(values.mean()), float(values.std())
    mean = np.average(values, weights=weights)
    return float(mean), float(np.average(np.square(values - mean), weights=weights) ** 0.5)


def quantile(values: Values, share: float, weights: Weights | None) -> np.floating:
    if not are_uneven(weights):
        return np.quantile(values, share)
    return np.quantile(values, share, weights=weights, method="inverted_cdf")


def efficiency(weights: Weights) -> float:
    """Kish's effective size of the sample, as a share of its real size."""
    return float(weights.mean() ** 2 / np.square(weights).mean()) if are_uneven(weights) else 1.0
