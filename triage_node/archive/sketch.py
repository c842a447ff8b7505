"""A short code for a histogram, from which its distance to a query can be estimated.

The square roots of a histogram's bins are a point, and the Euclidean distance between two such
points (Hellinger's) rises and falls with L1. The code is that point's principal components.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from triage_node.words.kernels import Floats

LENGTH = 128
_DEVIATIONS = 6  # that a code's 8 bits span, either way


@dataclass(frozen=True, eq=False)
class Sketch:
    """`mean` is (bins,). `axes` is (LENGTH, bins), orthonormal, and a code counts their `steps`."""

    mean: Floats
    axes: Floats
    steps: Floats

    @classmethod
    def fitted(cls, roots: Floats) -> Self:
        """To a sample of at least LENGTH points, by a randomised SVD (Halko et al., 2011)."""
        mean = roots.mean(axis=0)
        centred = roots - mean
        span = np.random.default_rng(0).standard_normal((len(roots), 2 * LENGTH), np.float32)
        for _ in range(2):
            span, _ = np.linalg.qr(centred @ (centred.T @ span))
        _, sizes, axes = np.linalg.svd(span.T @ centred, full_matrices=False)
        short = max(0, LENGTH - len(sizes))  # a dictionary may have fewer words
        steps = np.pad(sizes[:LENGTH], (0, short)) / len(roots) ** 0.5 * _DEVIATIONS / 127 + 1e-9
        return cls(mean, np.pad(axes[:LENGTH], ((0, short), (0, 0))), steps)

    def encode(self, roots: Floats) -> tuple[NDArray[np.int8], Floats]:
        """Each point's code, and its squared distance from the mean."""
        centred = roots - self.mean
        codes = np.rint(centred @ self.axes.T / self.steps).clip(-127, 127).astype(np.int8)
        return codes, np.einsum("ij,ij->i", centred, centred)

    def probe(self, roots: Floats, weights: Floats) -> tuple[Floats, float, float]:
        """The squared distance to a case is about `probe · code + own + usual × its energy`.

        A case's energy is taken to lie evenly over the bins, however these are weighted.
        """
        centred = roots - self.mean
        along = np.einsum("ij,j", self.axes, weights * centred)  # too small to wake BLAS's threads
        return -2 * self.steps * along, float(weights @ centred**2), float(weights.mean())
