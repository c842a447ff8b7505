import numpy as np
import pytest

from triage_node.training.calibration import fit_calibration, fit_sigmoid


def decisions(prevalence, count=40_000):
    """Two unit normals 2 apart, whose log likelihood ratio is exactly twice the value."""
    random = np.random.default_rng(0)
    present = random.random(count) < prevalence
    return random.normal(np.where(present, 1, -1)), present


def test_score_is_the_probability_of_the_finding():
    score = fit_sigmoid(*decisions(0.1))
    assert (score.slope, score.intercept) == pytest.approx((2, np.log(1 / 9)), abs=0.08)


@pytest.mark.parametrize("prevalence", [0.05, 0.4])
@pytest.mark.parametrize("cost", [0.5, 3])
def test_cost_sets_the_operating_point_whatever_the_prevalence(prevalence, cost):
    values, present = decisions(prevalence)
    fitted = fit_calibration(values, present, values[~present], cost, stat_share=0.02)
    assert fitted.score(-np.log(cost) / 2) == pytest.approx(fitted.threshold, rel=0.08)
    stat = fitted.score(values[~present]) >= fitted.stat_threshold
    assert stat.mean() == pytest.approx(0.02, abs=0.001)


def test_backward_svm_is_not_turned_round_and_makes_nothing_stat():
    values, present = decisions(0.3)
    fitted = fit_calibration(-values, present, -values[~present], cost=1, stat_share=0.02)
    assert fitted.score.slope > 0
    assert fitted.score(values).max() < fitted.stat_threshold
