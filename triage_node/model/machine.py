"""Trained SVMs. A machine holds several that read the same encoding, one for each output."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from triage_node.model.kernels import Kernel
from triage_node.words.encoder import Encoding
from triage_node.words.kernels import Floats


@dataclass(frozen=True, eq=False)
class Tables:
    """SVMs with an additive kernel, collapsed to one function of each bin. They hold no film.

    `values` is (outputs, bins, knots). The knots run from 0 to the bin's `top`, closer near 0.
    """

    tops: Floats
    values: Floats

    @staticmethod
    def knots(tops: Floats, count: int) -> Floats:
        """(count, bins)."""
        return np.outer(np.linspace(0, 1, count) ** 2, tops).astype(np.float32)

    def terms(self, histogram: Floats) -> Floats:
        """Each bin's part in each output of one film: (outputs, bins)."""
        last = self.values.shape[2] - 1
        place = np.minimum(histogram / self.tops, 1) * last**2
        below = np.minimum(np.sqrt(place).astype(np.intp), last - 1)
        above = ((place - below**2) / (2 * below + 1)).astype(np.float32)
        flat, at = (
            self.values.reshape(len(self.values), -1),
            below + np.arange(len(below)) * (last + 1),
        )
        return flat.take(at, axis=1) * (1 - above) + flat.take(at + 1, axis=1) * above

    def decide(self, histograms: Floats) -> Floats:
        return np.stack([self.terms(histogram).sum(axis=1) for histogram in histograms])


@dataclass(frozen=True, eq=False)
class SupportVectors:
    """SVMs with any kernel. `vectors` is (n, bins), and `values` their weights, (outputs, n)."""

    kernel: str
    gamma: float
    vectors: Floats
    values: Floats

    def decide(self, histograms: Floats) -> Floats:
        kernel = Kernel(self.kernel)
        return kernel.of(kernel.sums(histograms, self.vectors), self.gamma) @ self.values.T


@dataclass(frozen=True, eq=False)
class Machine:
    """`weights` is the linear part, (outputs, residuals), with no columns if there is none."""

    histogram: Tables | SupportVectors
    weights: Floats
    bias: Floats

    def decide(self, encodings: Encoding) -> Floats:
        """The decision values, (films, outputs), or for one film (outputs,). Above 0 is yes."""
        values = self.histogram.decide(np.atleast_2d(encodings.histogram)) + self.bias
        if self.weights.size:
            values += encodings.residuals @ self.weights.T
        return values if encodings.histogram.ndim == 2 else values[0]

    def __add__(self, other: Self) -> Self:
        """The sum of two machines whose tables have the same knots."""
        histogram = replace(self.histogram, values=self.histogram.values + other.histogram.values)
        weights, bias = self.weights + other.weights, self.bias + other.bias
        return replace(self, histogram=histogram, weights=weights, bias=bias)

    def rounded(self) -> Self:
        """With 8 significant bits, which is far below the SVMs' noise and halves their file."""

        def shorter(values: Floats) -> Floats:
            return ((values.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)

        histogram = replace(self.histogram, values=shorter(self.histogram.values))
        return replace(self, histogram=histogram, weights=shorter(self.weights))

    def mixed(self, shares: Floats) -> Self:
        """The machine whose outputs are `shares @ outputs`."""
        shares = shares.astype(np.float32)
        histogram = replace(self.histogram, values=np.tensordot(shares, self.histogram.values, 1))
        return replace(
            self, histogram=histogram, weights=shares @ self.weights, bias=shares @ self.bias
        )
