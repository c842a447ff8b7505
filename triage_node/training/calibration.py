"""Fitting scores and operating points to decision values that the SVMs were not trained on."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from triage_node.model.findings import Calibration, Sigmoid
from triage_node.training.weights import Weights, quantile, relative, spread
from triage_node.words.kernels import Floats

#: A stat flag needs at least this many times the odds of a plain one.
STRICTER = 2.0


def fit_sigmoid(
    decisions: Floats, present: NDArray[np.bool_], weights: Weights | None = None
) -> Sigmoid:
    """Platt's method. Its softened targets keep a few, well-parted films from giving certainty."""
    weights = relative(weights, len(decisions))
    yes, no = weights[present].sum(), weights[~present].sum()
    targets = np.where(present, (yes + 1) / (yes + 2), 1 / (no + 2))
    mean, deviation = spread(decisions, weights)
    deviation = deviation or 1.0
    twice = np.tile((decisions - mean) / deviation, 2)[:, None].astype(float)
    answers, shares = np.repeat([1, 0], len(decisions)), np.concatenate([targets, 1 - targets])
    fit = LogisticRegression(C=1e4).fit(twice, answers, sample_weight=shares * np.tile(weights, 2))
    # An SVM that learnt nothing must not be turned round by chance.
    slope = max(float(fit.coef_[0, 0]), 0.01) / deviation
    return Sigmoid(slope, float(fit.intercept_[0]) - slope * mean)


def fit_calibration(
    decisions: Floats,
    present: NDArray[np.bool_],
    normals: Floats,
    cost: float,
    stat_share: float,
    weights: Weights | None = None,
    normal_weights: Weights | None = None,
) -> Calibration:
    """`normals` are the decision values of films with no finding at all.

    A film is flagged where its likelihood ratio passes 1 / `cost`, which minimises the cost of
    errors between classes of equal size. `stat_share` of the normal films pass the stat threshold.
    """
    score = fit_sigmoid(decisions, present, weights)
    flag = logit(np.average(present, weights=weights)) - np.log(cost)
    rare = score.slope * quantile(normals, 1 - stat_share, normal_weights) + score.intercept
    stat = max(rare, flag + np.log(STRICTER))
    usual = spread(normals, normal_weights)
    return Calibration(score, float(expit(flag)), float(expit(stat)), cost, *usual)
