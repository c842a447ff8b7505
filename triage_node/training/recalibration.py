"""Fitting a model's scores and operating points to a site's films. The SVMs stay as they are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import compress

import numpy as np
from scipy.special import expit, logit

from triage_node.errors import TriageError
from triage_node.model.findings import Calibration, Sigmoid
from triage_node.model.model import Model
from triage_node.training.calibration import STRICTER, fit_calibration
from triage_node.training.evaluation.predictions import Prediction, predict
from triage_node.training.labels import Example
from triage_node.training.recipe import FindingRecipe
from triage_node.training.weights import Weights, efficiency, spread
from triage_node.training.workshop import Workshop
from triage_node.words.kernels import Floats

#: With so many patients, a sensitivity near 80% has a standard error of 7 points.
FEWEST_POSITIVE = 30
#: With so many, the deviation of normal films is known to a tenth.
FEWEST_NORMAL = 50
#: A film that has 0 in this column is free of every finding, even one that the labels lack.
_ANY_FINDING = "abnormal"


class Method(StrEnum):
    REFITTED = "refitted"
    CARRIED_OVER = "carried_over"
    KEPT = "kept"


@dataclass(frozen=True)
class Adjustment:
    """What was done for one finding, and from how many positive and normal patients.

    Patients of uneven weights count as fewer. `weightless` answers had the weight 0.
    """

    finding: str
    method: Method
    positives: int
    normals: int
    calibration: Calibration
    weightless: int


def recalibrate(
    model: Model, examples: Sequence[Example], costs: Mapping[str, float], workshop: Workshop
) -> tuple[Model, list[Adjustment]]:
    """`costs` are those of a miss. A finding that is not among them keeps the cost that it has."""
    if not model.findings:
        raise TriageError("the model knows no findings, so it has nothing to calibrate")
    if unknown := [name for name in costs if name not in model.finding_names]:
        raise TriageError(
            f"the model has no finding called {unknown[0]}; it has {', '.join(model.finding_names)}"
        )
    examples = [example for example in examples if example.answers]
    if not costs:
        _require_normals(examples, model.finding_names, "labelled")
    assessed = [each for each in predict(model, examples, workshop) if each.assessed]
    if declined := len(examples) - len(assessed):
        workshop.say(f"Leaving out the films that the model declines: {declined:,}")
    if not costs:
        _require_normals([each.example for each in assessed], model.finding_names, "assessed")
    adjustments = [
        adjust(name, old, assessed, costs.get(name, old.cost))
        for name, old in model.findings.calibrations.items()
    ]
    calibrations = {each.finding: each.calibration for each in adjustments}
    return replace(model, findings=replace(model.findings, calibrations=calibrations)), adjustments


def adjust(name: str, old: Calibration, assessed: Sequence[Prediction], cost: float) -> Adjustment:
    """`assessed` were scored by the `old` calibration."""

    def decisions(films: Sequence[Prediction]) -> Floats:
        scores = np.clip([each.assessment.findings[name].score for each in films], 1e-15, 1 - 1e-15)
        return (logit(scores) - old.score.intercept) / old.score.slope

    def patients(films: Iterable[Prediction], weights: Weights) -> int:
        return round(_patients(each.example for each in films) * efficiency(weights))

    known = [each for each in assessed if each.example.counts_for(name)]
    weights = np.array([each.example.weight(name) for each in known])
    usual = _normal_weights([each.example for each in assessed], name)
    normal, usual = list(compress(assessed, usual)), usual[usual > 0]
    present = np.array([each.example.answers[name] for each in known], bool)
    positives = patients(compress(known, present), weights[present])
    negatives = patients(compress(known, ~present), weights[~present])
    normals, values = patients(normal, usual), decisions(normal)

    if normals < FEWEST_NORMAL or not np.ptp(values):
        method, new = Method.KEPT, at_cost(old, cost)
    elif positives < FEWEST_POSITIVE or negatives < FEWEST_NORMAL:
        method, new = Method.CARRIED_OVER, at_cost(carried_over(old, values, usual), cost)
    else:
        stat_share = FindingRecipe().stat_share
        method = Method.REFITTED
        new = fit_calibration(decisions(known), present, values, cost, stat_share, weights, usual)
    weightless = sum(name in each.example.answers for each in assessed) - len(known)
    return Adjustment(name, method, positives, normals, new, weightless)


def carried_over(old: Calibration, normals: Floats, weights: Weights | None = None) -> Calibration:
    """Shift and stretch decision values, so that these normal films score as the old ones did."""
    mean, deviation = spread(normals, weights)
    slope = old.score.slope * old.normal_deviation / deviation
    intercept = old.score.intercept + old.score.slope * old.normal_mean - slope * mean
    score = Sigmoid(slope, intercept)
    return replace(old, score=score, normal_mean=mean, normal_deviation=deviation)


def at_cost(old: Calibration, cost: float) -> Calibration:
    """Where a miss costs twice as much, half the odds are enough for a flag."""
    if cost == old.cost:
        return old
    flag = logit(old.threshold) + np.log(old.cost / cost)
    stat = max(old.stat_threshold, float(expit(flag + np.log(STRICTER))))
    return replace(old, threshold=float(expit(flag)), stat_threshold=stat, cost=cost)


def _normal_weights(examples: Sequence[Example], finding: str) -> Weights:
    """Each film's weight among the normal films, and 0 if it is not known to be one.

    A finding's weighted answers stand for all the films already, so no other answers add to them.
    """
    sampled = any(e.counts_for(finding) and e.weight(finding) != 1 for e in examples)
    names = [finding] if sampled else [finding, _ANY_FINDING]
    weights = [next(map(e.weight, filter(e.counts_for, names)), 0.0) for e in examples]
    return np.array(weights) * [example.is_normal for example in examples]


def _require_normals(examples: Sequence[Example], findings: Sequence[str], state: str) -> None:
    most = max(_patients(compress(examples, _normal_weights(examples, name))) for name in findings)
    if most < FEWEST_NORMAL:
        weightless = not all(e.counts_for(name) for e in examples for name in e.answers)
        raise TriageError(
            f"too few films to calibrate: {most} {state} patients are normal, and it takes "
            f"{FEWEST_NORMAL}; label more films with 0 for every finding, or for {_ANY_FINDING}"
            + (" (answers of weight 0 do not count)" if weightless else "")
        )


def _patients(examples: Iterable[Example]) -> int:
    return len({example.group for example in examples})
