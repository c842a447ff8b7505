"""What a model says of one film."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

CHEST_FRONTAL = "chest_frontal"
CHEST_LATERAL = "chest_lateral"
UNKNOWN = "unknown"


class Priority(StrEnum):
    STAT = "stat"
    HIGH = "high"
    ROUTINE = "routine"
    NOT_ASSESSED = "not_assessed"


class Side(StrEnum):
    """The patient's side."""

    LEFT = "left"
    RIGHT = "right"


@dataclass(frozen=True)
class Finding:
    """One finding's score, in 0..1, beside the threshold at which it is flagged."""

    score: float
    threshold: float
    side: Side | None = None

    @property
    def flagged(self) -> bool:
        return self.score >= self.threshold


@dataclass(frozen=True)
class Assessment:
    """A film's priority and findings, or the reason why it has none.

    `urgency` lies in 0..1 for a routine film, 1..2 for high and 2..3 for stat, and is 0 for a
    film that was not assessed. `category` and `histogram` are None if the pixels were not read.
    """

    category: str | None
    priority: Priority
    urgency: float = 0.0
    findings: Mapping[str, Finding] = field(default_factory=dict)
    reason: str | None = None
    histogram: NDArray[np.float32] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def declined(
        cls,
        reason: str,
        category: str | None = None,
        histogram: NDArray[np.float32] | None = None,
    ) -> "Assessment":
        return cls(category, Priority.NOT_ASSESSED, reason=reason, histogram=histogram)
