"""Fitting scores and operating points to decision values that the SVMs were not trained on."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from triage_node.model.findings import Calibration, Sigmoid
from triage_node.words.kernels import Floats

#: A stat flag needs at least this many times the odds of a plain one.
STRICTER = 2.0


def fit_sigmoid(decisions: Floats, present: NDArray[np.bool_]) -> Sigmoid:
    """Platt's method. Its softened targets keep a few, well-parted films from giving certainty."""
    yes, no = np.count_nonzero(present), np.count_nonzero(~present)
    targets = np.where(present, (yes + 1) / (yes + 2), 1 / (no + 2))
    mean, deviation = float(decisions.mean()), float(decisions.std()) or 1.0
    twice = np.tile((decisions - mean) / deviation, 2)[:, None].astype(float)
    answers, weights = np.repeat([1, 0], len(decisions)), np.concatenate([targets, 1 - targets])
    fit = LogisticRegression(C=1e4).fit(twice, answers, sample_weight=weights)
    # An SVM that learnt nothing must not be turned round by chance.
    slope = max(float(fit.coef_[0, 0]), 0.01) / deviation
    return Sigmoid(slope, float(fit.intercept_[0]) - slope * mean)


def fit_calibration(
    decisions: Floats, present: NDArray[np.bool_], normals: Floats, cost: float, stat_share: float
) -> Calibration:
    """`normals` are the decision values of films with no finding at all.

    A film is flagged where its likelihood ratio passes 1 / `cost`, which minimises the cost of
    errors between classes of equal size. `stat_share` of the normal films pass the stat threshold.
    """
    score = fit_sigmoid(decisions, present)
    flag = logit(present.mean()) - np.log(cost)
    rare = score.slope * np.quantile(normals, 1 - stat_share) + score.intercept
    stat = max(rare, flag + np.log(STRICTER))
    spread = float(normals.mean()), float(normals.std())
    return Calibration(score, float(expit(flag)), float(expit(stat)), cost, *spread)
