"""The rule that turns scores into a place in the queue."""

from collections.abc import Collection, Mapping

import numpy as np

from triage_node.model.assessment import Priority
from triage_node.model.findings import Calibration

URGENT = ("pneumothorax", "effusion", "edema")


def prioritise(
    scores: Mapping[str, float], calibrations: Mapping[str, Calibration], urgent: Collection[str]
) -> tuple[Priority, float]:
    """The priority and urgency of a film, which are those of its most urgent finding.

    Urgency rises with the score, through 1 at the threshold and 2 at the stat threshold, to 3.
    With no urgent finding to go by, it is the highest score.
    """
    ranks = [_rank(score, calibrations[name]) for name, score in scores.items() if name in urgent]
    urgency, priority = max(ranks, default=(max(scores.values(), default=0), Priority.ROUTINE))
    return priority, urgency


def _rank(score: float, calibration: Calibration) -> tuple[float, Priority]:
    high, stat = calibration.threshold, calibration.stat_threshold
    urgency = float(np.interp(score, [0, high, stat, 1], [0, 1, 2, 3]))
    if score < high:
        return urgency, Priority.ROUTINE
    return urgency, Priority.HIGH if score < stat else Priority.STAT
