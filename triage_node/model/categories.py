"""What a film shows: its body part and view."""

from dataclasses import dataclass

import numpy as np

from triage_node.model.assessment import CHEST_FRONTAL, UNKNOWN
from triage_node.model.machine import Machine
from triage_node.words.encoder import Encoding
from triage_node.words.kernels import Floats

#: A category that training makes for itself: frontal chests that are turned or inverted.
MISPOSED = "chest_misposed"


@dataclass(frozen=True, eq=False)
class Duels:
    """One SVM for each pair of categories, in the order of `numpy.triu_indices`."""

    machine: Machine

    def votes(self, encoding: Encoding, count: int) -> Floats:
        return self.tally(self.machine.decide(encoding), count)

    @staticmethod
    def tally(decisions: Floats, count: int) -> Floats:
        """The duels that each category wins. Its worst margin settles a tie."""
        margins = np.full((count, count), np.inf, np.float32)
        first, second = np.triu_indices(count, 1)
        margins[first, second], margins[second, first] = decisions, -decisions
        return (margins > 0).sum(axis=1) + np.tanh(margins.min(axis=1)) / 2


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The baseline: the categories of the three nearest training films, by L1 distance."""

    histograms: Floats
    categories: Floats

    def votes(self, encoding: Encoding, count: int) -> Floats:
        nearest = np.argsort(np.abs(self.histograms - encoding.histogram).sum(axis=1))[:3]
        # Where all three differ, the nearest decides.
        weights = 1 - np.arange(len(nearest)) / 10
        return np.bincount(self.categories[nearest].astype(np.intp), weights, count)


@dataclass(frozen=True, eq=False)
class Categories:
    """A classifier can only choose among what it was shown, so its choice must also be likely.

    `typical` is each category's mean histogram, (categories, bins), and `floors` the least
    likeness to it that a film of the category may have. Anatomy that the model never saw can win
    every duel as a frontal chest, but seldom passes the `gate`: one SVM of chests against all else.
    """

    names: tuple[str, ...]
    classifier: Duels | Neighbours
    typical: Floats
    floors: Floats
    gate: Machine | None = None

    def predict(self, encoding: Encoding, margin: float = 0) -> str:
        """A frontal chest must pass the gate by more than `margin`."""
        best = int(self.classifier.votes(encoding, len(self.names)).argmax())
        familiar = likeness(encoding.histogram, self.typical[best]) >= self.floors[best]
        if self.gate and self.names[best] == CHEST_FRONTAL:
            familiar &= self.gate.decide(encoding)[0] > margin
        return self.names[best] if familiar else UNKNOWN


def likeness(histograms: Floats, typical: Floats) -> Floats:
    """The Bhattacharyya coefficient: 1 for equal histograms, and 0 if they share no word."""
    return np.sqrt(histograms * typical).sum(axis=-1)


def objection(category: str) -> str | None:
    """Why a film of this category is not scored."""
    if category == CHEST_FRONTAL:
        return None
    if category == UNKNOWN:
        return "the image is like no radiograph that the model knows"
    return f"the image is not a frontal chest film; it looks like: {category.replace('_', ' ')}"
