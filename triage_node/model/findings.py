"""From decision values to scores and flags."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from triage_node.model.assessment import Finding
from triage_node.model.machine import Machine
from triage_node.words.encoder import Encoding
from triage_node.words.kernels import Floats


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

    def finding(self, decision: float) -> Finding:
        return Finding(float(self.score(decision)), self.threshold)


@dataclass(frozen=True, eq=False)
class Findings:
    """The machine has an output for each of `calibrations`.

    `usual` is each word's mean part in each output on normal films, (outputs, bins). Only an
    additive kernel has such parts.
    """

    machine: Machine
    calibrations: dict[str, Calibration]
    usual: Floats | None = None

    def score(self, encoding: Encoding) -> dict[str, Finding]:
        decisions = zip(self.calibrations.items(), self.machine.decide(encoding), strict=True)
        return {name: calibration.finding(value) for (name, calibration), value in decisions}
