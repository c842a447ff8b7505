import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from triage_node.training.evaluation import roc


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=20)] * 2)
def test_auc_is_the_mann_whitney_statistic_even_with_ties(yes, no):
    scores, present = np.array(yes + no, float), np.arange(len(yes + no)) < len(yes)
    expected = mannwhitneyu(yes, no).statistic / (len(yes) * len(no))
    assert roc.auc(scores, present) == pytest.approx(expected)


def test_one_class_has_no_auc_and_no_test():
    scores, present = np.arange(4.0), np.ones(4, bool)
    assert roc.auc(scores, present) is roc.auc(scores, ~present) is None
    assert roc.delong(scores, -scores, present) is None


def test_hanley_mcneil_error_is_the_spread_of_aucs_under_their_exponential_model():
    random, present = np.random.default_rng(0), np.arange(120) < 30
    areas = [roc.auc(random.exponential(np.where(present, 4, 1)), present) for _ in range(1500)]
    assert roc.hanley_mcneil(0.8, 30, 90) == pytest.approx(np.std(areas), rel=0.05)


def test_delong_error_agrees_with_a_paired_bootstrap():
    random, present = np.random.default_rng(0), np.arange(200) < 60
    first = random.normal(1.2 * present)
    second = first + random.normal(0, 0.8, 200)
    draws = [np.r_[random.integers(0, 60, 60), random.integers(60, 200, 140)] for _ in range(800)]
    gaps = [roc.auc(first[rows], present) - roc.auc(second[rows], present) for rows in draws]
    assert roc.delong(first, second, present).error == pytest.approx(np.std(gaps), rel=0.08)


def test_delong_parts_equally_good_models_one_time_in_twenty():
    random, present = np.random.default_rng(0), np.arange(150) < 50
    ps = [roc.delong(*random.normal(present, size=(2, 150)), present).p for _ in range(1000)]
    assert 0.03 < np.mean(np.less(ps, 0.05)) < 0.07


def test_a_model_does_not_differ_from_itself():
    scores = np.array([1.0, 3, 2, 4])
    assert roc.delong(scores, scores, np.array([0, 0, 1, 1], bool)).p == 1


def test_a_swept_curve_is_joined_to_both_corners():
    assert roc.trapezoids([(0.5, 1), (0, 0.5)]) == 0.875
