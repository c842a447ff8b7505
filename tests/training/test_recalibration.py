from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from tests.training.evaluation.made import scored
from triage_node.model.findings import Calibration, Sigmoid
from triage_node.training.recalibration import Method, adjust, at_cost, carried_over

OLD = Calibration(Sigmoid(2, -1), 0.12, 0.45, cost=1, normal_mean=-1, normal_deviation=0.5)


def site(positives, normals, **labels):
    """Decision values that lie higher and wider than the model's own: N(2, 1) and N(0, 1)."""
    present = np.arange(positives + normals) < positives
    scores = OLD.score(np.random.default_rng(0).normal(2.0 * present))
    return [scored(s, bool(yes), **labels) for s, yes in zip(scores, present, strict=True)]


def flags_from(calibration):
    return (logit(calibration.threshold) - calibration.score.intercept) / calibration.score.slope


@given(st.floats(-3, 3), st.floats(0.2, 5))
def test_carrying_over_undoes_a_shift_and_a_stretch(shift, stretch):
    home = np.array([-1.5, -0.5])
    new = carried_over(OLD, shift + stretch * home)
    decisions = np.linspace(-2, 2, 9)
    assert new.score(shift + stretch * decisions) == pytest.approx(OLD.score(decisions))


@pytest.mark.parametrize("cost", [1, 3])
def test_enough_positives_give_the_threshold_of_least_cost(cost):
    done = adjust("effusion", OLD, site(600, 1200), cost)
    assert done.method == Method.REFITTED
    assert flags_from(done.calibration) == pytest.approx(1 - np.log(cost) / 2, abs=0.1)


def test_few_positives_keep_the_share_of_normal_films_that_are_flagged():
    done = adjust("effusion", OLD, site(29, 1000), cost=1)
    assert (done.method, done.positives, done.normals) == (Method.CARRIED_OVER, 29, 1000)
    assert flags_from(done.calibration) == pytest.approx((flags_from(OLD) + 1) / 0.5, abs=0.1)


@pytest.mark.parametrize("films", [site(40, 49), site(40, 200, patient="one")])
def test_too_few_normal_patients_change_nothing(films):
    done = adjust("effusion", OLD, films, cost=1)
    assert (done.method, done.calibration) == (Method.KEPT, OLD)


@pytest.mark.parametrize(("column", "method"), [("abnormal", "carried_over"), ("nodule", "kept")])
def test_an_unlabelled_finding_is_carried_over_only_by_films_free_of_everything(column, method):
    films = [replace(p, example=replace(p.example, answers={column: False})) for p in site(0, 60)]
    assert adjust("effusion", OLD, films, cost=1).method == method


@given(st.floats(0.01, 100))
def test_a_cost_divides_the_odds_of_a_flag_and_leaves_stat_stricter(cost):
    new = at_cost(OLD, cost)
    assert logit(new.threshold) == pytest.approx(logit(OLD.threshold) - np.log(cost))
    assert new.threshold < new.stat_threshold >= OLD.stat_threshold
