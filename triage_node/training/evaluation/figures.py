"""Statistics of findings and their sides. A figure that the films cannot give is None.

A model must gain nothing by declining a hard film, so a declined film counts as the wrong answer,
whichever that is: a miss below every score, or a false alarm above every score.

Counts are of films. Shares, areas and means follow the labels' weights.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from triage_node.model.assessment import Side
from triage_node.training.evaluation import roc
from triage_node.training.evaluation.bench import COSTS
from triage_node.training.evaluation.predictions import Prediction
from triage_node.training.weights import Weights


@dataclass(frozen=True)
class Share:
    count: int
    of: int
    share: float | None = None

    def __post_init__(self) -> None:
        if self.share is None and self.of:
            object.__setattr__(self, "share", self.count / self.of)

    @classmethod
    def among(cls, answers: Iterable[object], weights: Weights | None = None) -> Self:
        truths = [bool(answer) for answer in answers]
        share = float(np.average(truths, weights=weights)) if truths else None
        return cls(sum(truths), len(truths), share)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One finding on the films whose label is known. Each array is (films,)."""

    present: roc.Mask
    scores: roc.Scores
    flagged: roc.Mask
    declined: roc.Mask
    weights: Weights

    @classmethod
    def of(cls, name: str, predictions: Sequence[Prediction]) -> Self:
        known = [each for each in predictions if each.example.counts_for(name)]
        present = np.array([each.example.answers[name] for each in known], bool)
        said = [each.assessment.findings.get(name) for each in known]
        declined = np.array([finding is None for finding in said], bool)
        scores = np.array([finding.score if finding else 0.0 for finding in said])
        flagged = np.array([bool(finding and finding.flagged) for finding in said], bool)
        scores[declined], flagged[declined] = np.where(present[declined], -1, 2), ~present[declined]
        weights = np.array([each.example.weight(name) for each in known])
        return cls(present, scores, flagged, declined, weights)

    def share(self, chosen: roc.Mask, of: roc.Mask) -> Share:
        return Share.among(chosen[of], self.weights[of])


@dataclass(frozen=True)
class PredictiveValues:
    prevalence: float
    ppv: float | None
    npv: float | None


@dataclass(frozen=True)
class Sweep:
    """`points` holds the false alarm rate and the sensitivity at each of `costs`."""

    costs: tuple[float, ...]
    points: tuple[tuple[float, float], ...]
    auc: float


@dataclass(frozen=True)
class FindingFigures:
    positives: int
    negatives: int
    declined: int
    auc: float | None
    auc_error: float | None
    sensitivity: float | None
    specificity: float | None
    ppv: float | None
    npv: float | None
    brier: float | None
    at_prevalence: PredictiveValues | None
    sweep: Sweep | None


@dataclass(frozen=True)
class SideFigures:
    """Of films with the finding on one side only. `correct` is of those whose side was named."""

    left: int
    right: int
    auc: float | None
    auc_error: float | None
    named: Share
    correct: Share


def measure_finding(
    name: str, predictions: Sequence[Prediction], prevalence: float | None = None
) -> FindingFigures:
    outcomes = Outcomes.of(name, predictions)
    present, flagged = outcomes.present, outcomes.flagged
    hits, passes = outcomes.share(flagged, of=present), outcomes.share(~flagged, of=~present)
    squares = np.square(outcomes.scores.clip(0, 1) - present)
    area, error = _area(outcomes.scores, present, outcomes.weights)
    return FindingFigures(
        positives=hits.of,
        negatives=passes.of,
        declined=int(outcomes.declined.sum()),
        auc=area,
        auc_error=error,
        sensitivity=hits.share,
        specificity=passes.share,
        ppv=None if area is None else outcomes.share(present, of=flagged).share,
        npv=None if area is None else outcomes.share(~present, of=~flagged).share,
        brier=float(np.average(squares, weights=outcomes.weights)) if len(squares) else None,
        at_prevalence=predictive_values(hits.share, passes.share, prevalence),
        sweep=None if area is None else _sweep(name, predictions),
    )


def predictive_values(
    sensitivity: float | None, specificity: float | None, prevalence: float | None
) -> PredictiveValues | None:
    """By Bayes' rule."""
    if sensitivity is None or specificity is None or prevalence is None:
        return None
    hits, misses = prevalence * sensitivity, prevalence * (1 - sensitivity)
    passes, alarms = (1 - prevalence) * specificity, (1 - prevalence) * (1 - specificity)
    ppv = hits / (hits + alarms) if hits + alarms else None
    return PredictiveValues(
        prevalence, ppv, passes / (passes + misses) if passes + misses else None
    )


def measure_side(name: str, predictions: Sequence[Prediction]) -> SideFigures:
    films = [each for each in predictions if each.example.side(name)]
    left = np.array([each.example.side(name) == Side.LEFT for each in films], bool)
    scores = [p.lefts.get(name, -1 if yes else 2) for p, yes in zip(films, left, strict=True)]
    named = [
        finding.side == each.example.side(name)
        for each in films
        if (finding := each.assessment.findings.get(name)) and finding.side
    ]
    counts, area = (int(left.sum()), int((~left).sum())), _area(np.array(scores), left)
    return SideFigures(*counts, *area, Share(len(named), len(films)), Share.among(named))


def _area(
    scores: roc.Scores, present: roc.Mask, weights: Weights | None = None
) -> tuple[float | None, float | None]:
    if (area := roc.auc(scores, present, weights)) is None:
        return None, None
    return area, roc.auc_error(area, scores, present, weights)


def _sweep(name: str, predictions: Sequence[Prediction]) -> Sweep | None:
    counted = [each for each in predictions if each.example.counts_for(name)]
    known = [(each.example.answers[name], each.swept) for each in counted]
    if not any(name in swept for _, swept in known):
        return None
    present = np.array([yes for yes, _ in known])
    flags = np.array([swept.get(name, [not yes] * len(COSTS)) for yes, swept in known])
    weights = np.array([each.example.weight(name) for each in counted])
    alarms, hits = (
        np.average(flags[films], 0, weights[films]).tolist() for films in (~present, present)
    )
    points = tuple(zip(alarms, hits, strict=True))
    return Sweep(COSTS, points, roc.trapezoids(points))
