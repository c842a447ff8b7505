"""A sample that readers chose by its flags, weighted, against the labels of all the films."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from tests.training.evaluation.made import scored
from triage_node.model.assessment import Priority
from triage_node.model.findings import Calibration, Sigmoid
from triage_node.store.answers import Answered, Shown, Source
from triage_node.training.calibration import fit_calibration
from triage_node.training.completeness import measure
from triage_node.training.evaluation import roc
from triage_node.training.evaluation.figures import measure_finding
from triage_node.training.evaluation.sorting import measure_priority
from triage_node.training.findings import calibrate_question, questions_about, views_for
from triage_node.training.labels import weight_column
from triage_node.training.recalibration import Method, adjust
from triage_node.training.recipe import FindingRecipe

OLD = Calibration(Sigmoid(2, -2), 0.5, 0.9, cost=1, normal_mean=0, normal_deviation=1)


@cache
def site():
    """Each film's prediction, and what was shown of it. A nodule is flagged at random."""
    random = np.random.default_rng(0)
    present = random.random(12_000) < 0.15
    films = []
    for score, yes in zip(OLD.score(random.normal(2.0 * present)), present, strict=True):
        film = scored(score, bool(yes))
        flags = {"effusion": score >= 0.5, "nodule": random.random() < 0.2}
        films.append((film, Shown(film.assessment.priority, frozenset(filter(flags.get, flags)))))
    return films


def by_flags(shown, present):
    if shown.priority == Priority.STAT:
        return 0.95
    return 0.6 if "effusion" in shown.flagged else 0.4 if shown.flagged else 0.1


def sample(chance):
    """The films that were answered on: as they are, and with the export's weights."""
    random = np.random.default_rng(1)
    chosen = [
        (p, s) for p, s in site() if random.random() < chance(s, p.example.answers["effusion"])
    ]
    answered = [Answered("", None, Source.LIVE, s, p.example.answers) for p, s in chosen]
    census = Counter(shown for _, shown in site())
    measured = {weight_column(name): measure(name, census, answered) for name in (None, "effusion")}

    def weighted(film, shown):
        weights = {column: float(each.weight(shown)) for column, each in measured.items()}
        return replace(film, example=replace(film.example, weights=weights))

    return [p for p, _ in chosen], [weighted(*each) for each in chosen]


def as_calibrate(films):
    return adjust("effusion", OLD, films, cost=1).calibration


def as_train(films):
    names, recipe = ["effusion"], FindingRecipe()
    views = views_for(names, [film.example for film in films])
    values = (logit([film.assessment.urgency for film in films]) + 2) / 2
    return calibrate_question(
        "effusion", *questions_about(names, views, recipe), values, views, recipe
    )


@pytest.mark.parametrize("fit", [as_calibrate, as_train])
def test_weights_restore_the_thresholds_of_the_complete_labels(fit):
    def cuts(films):
        """The decision values from which a film is flagged, and stat."""
        new = fit(films)
        return (logit([new.threshold, new.stat_threshold]) - new.score.intercept) / new.score.slope

    complete = cuts([film for film, _ in site()])
    plain, weighted = map(cuts, sample(by_flags))
    assert weighted == pytest.approx(complete, abs=0.06)
    assert (plain - complete > 0.3).all()


def test_weights_restore_the_figures_of_the_complete_labels():
    def figures(films):
        found, raised = measure_finding("effusion", films), measure_priority(films)
        shares = raised.urgent_raised, raised.normal_raised, raised.normal_stat
        rates = found.auc, found.sensitivity, found.specificity, found.brier
        return np.array([*rates, *(each.share for each in shares)])

    complete = figures([film for film, _ in site()])
    plain, weighted = map(figures, sample(by_flags))
    assert weighted == pytest.approx(complete, rel=0.04)
    assert (abs(plain - complete) > 3 * abs(weighted - complete)).all()


@pytest.mark.parametrize(
    "chance",
    [
        lambda shown, present: 0.8 if shown.flagged else 0.002,
        lambda shown, present: 0.8 if "effusion" in shown.flagged else 0.002,
        lambda shown, present: 0.8 if "effusion" in shown.flagged or present else 0.005,
        lambda shown, present: 0.8 if shown.flagged or present else 0.005,
    ],
    ids=["only on flags", "only on its flag", "misses", "misses where nothing is flagged"],
)
def test_answers_that_weights_cannot_mend_leave_the_operating_point_alone(chance):
    films = sample(chance)[1]
    done = adjust("effusion", OLD, films, cost=1)
    assert (done.method, done.calibration, done.weightless) == (Method.KEPT, OLD, len(films))
    assert measure_finding("effusion", films).sensitivity is None


@pytest.mark.parametrize("weight", [0, 2])
def test_answers_on_abnormal_neither_drop_nor_double_the_films_answered_on_a_finding(weight):
    """Effusion was answered on the higher half, and abnormal on all."""

    def labelled(score):
        film = scored(score, False)
        answers = {"abnormal": False} | ({"effusion": False} if score > 0.5 else {})
        weights = {weight_column("effusion"): weight}
        return replace(film, example=replace(film.example, answers=answers, weights=weights))

    done = adjust("effusion", OLD, [*map(labelled, np.linspace(0.1, 0.9, 200))], cost=1)
    assert (done.method, done.normals) == (Method.CARRIED_OVER, 100 if weight else 200)


def test_a_stat_stratum_without_answers_joins_the_other_flagged_films():
    films = sample(lambda shown, present: 0.3 * (shown.priority != Priority.STAT))[1]
    assert sum(film.example.weight("effusion") for film in films) == pytest.approx(len(site()))


def test_equal_weights_change_no_bit():
    present = np.arange(90) < 30
    values = np.random.default_rng(0).normal(present).astype(np.float32)
    plain = values, present, values[~present], 1, 0.02
    assert fit_calibration(*plain, np.full(90, 7.0), np.full(60, 7.0)) == fit_calibration(*plain)


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(0.1, 50)), min_size=4, max_size=20))
def test_weighted_auc_is_scikit_learns(films):
    scores, weights = np.transpose(films)
    present = np.arange(len(films)) % 2 == 0
    expected = roc_auc_score(present, scores, sample_weight=weights)
    assert roc.auc(scores, present, weights) == pytest.approx(expected)


def test_weighted_errors_are_the_spread_over_many_samples():
    random, present = np.random.default_rng(0), np.arange(2000) < 500
    areas, errors = [], []
    for _ in range(400):
        scores = random.normal(1.5 * present)
        others = scores + random.normal(size=2000)
        weights = np.where(scores > 1, 1.0, 8.0)
        seen = random.random(2000) < 1 / weights
        films = present[seen], weights[seen]
        gap = roc.delong(scores[seen], others[seen], *films)
        areas.append([gap.auc, gap.auc - gap.other_auc])
        errors.append([roc.auc_error(gap.auc, scores[seen], *films), gap.error])
    assert np.mean(errors, axis=0) == pytest.approx(np.std(areas, axis=0), rel=0.12)
