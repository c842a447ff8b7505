"""From decision values to scores, flags and sides."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from triage_node.model.assessment import Finding, Side
from triage_node.model.machine import Machine
from triage_node.words.encoder import Encoding
from triage_node.words.kernels import Floats

#: A side is named only if it is at least this likely.
SURE = 0.9


@dataclass(frozen=True)
class Sigmoid:
    """Turns a decision value into a probability (Platt's method)."""

    slope: float
    intercept: float

    def __call__(self, decisions: ArrayLike) -> NDArray[np.float64]:
        return 0.5 + np.tanh((self.slope * np.asarray(decisions, float) + self.intercept) / 2) / 2


@dataclass(frozen=True)
class Calibration:
    """All that `calibrate` may change about a finding.

    `cost` is that of missing the finding over that of a false alarm, for classes of equal size.
    `normal_mean` and `normal_deviation` describe the decision values of films with no finding.
    """

    score: Sigmoid
    threshold: float
    stat_threshold: float
    cost: float
    normal_mean: float
    normal_deviation: float


@dataclass(frozen=True, eq=False)
class Findings:
    """The machine has an output for each of `calibrations`, then one for each of `sides`.

    A side's sigmoid gives the probability of left. `usual` is each word's mean part in each
    output on normal films, (outputs, bins). Only an additive kernel has such parts.
    """

    machine: Machine
    calibrations: dict[str, Calibration]
    sides: dict[str, Sigmoid]
    usual: Floats | None = None

    def score(self, encoding: Encoding) -> dict[str, Finding]:
        decisions = self.machine.decide(encoding)
        lefts = dict(zip(self.sides, decisions[len(self.calibrations) :], strict=True))
        findings = {}
        for (name, calibration), decision in zip(
            self.calibrations.items(), decisions, strict=False
        ):
            score, side = float(calibration.score(decision)), None
            if score >= calibration.threshold and name in lefts:
                side = sure_side(float(self.sides[name](lefts[name])))
            findings[name] = Finding(score, calibration.threshold, side)
        return findings


def sure_side(left: float) -> Side | None:
    """The side to name, given the probability of left."""
    return Side.LEFT if left >= SURE else Side.RIGHT if left <= 1 - SURE else None
