"""Which side of the patient a finding is on."""

from dataclasses import dataclass

from triage_node.model.assessment import Side
from triage_node.model.findings import Sigmoid
from triage_node.model.machine import Machine
from triage_node.words.encoder import Encoding

#: A side is named only if it is at least this likely.
SURE = 0.9


@dataclass(frozen=True, eq=False)
class SideFinder:
    """It compares a film with its mirror image, so that what both sides share cancels."""

    machine: Machine
    score: Sigmoid

    def left(self, film: Encoding, mirrored: Encoding) -> float:
        """The probability of left, if the finding is on one side."""
        return float(self.score(self.machine.decide(film)[0] - self.machine.decide(mirrored)[0]))


def sure_side(left: float) -> Side | None:
    return Side.LEFT if left >= SURE else Side.RIGHT if left <= 1 - SURE else None
