"""How alike two histograms are, as an SVM sees it."""

from enum import StrEnum

import numpy as np

from triage_node.jit import compiled
from triage_node.words.kernels import Floats


class Kernel(StrEnum):
    INTERSECTION = "intersection"  # Σ min(x, y)
    ADDITIVE_CHI2 = "additive_chi2"  # Σ 2xy / (x + y)
    CHI2 = "chi2"  # exp(-γ Σ (x - y)² / (x + y))
    RBF = "rbf"  # exp(-γ Σ (x - y)²)

    @property
    def additive(self) -> bool:
        """A sum over the bins, so that an SVM collapses to one function for each."""
        return self in (Kernel.INTERSECTION, Kernel.ADDITIVE_CHI2)

    def terms(self, x: Floats, y: Floats) -> Floats:
        """Each bin's term of the kernel's sum."""
        return _term.py_func(list(Kernel).index(self), x, y)

    def sums(self, rows: Floats, columns: Floats) -> Floats:
        """The kernel's sum for each pair of histograms: (len(rows), len(columns))."""
        return _sums(list(Kernel).index(self), rows, columns)

    def of(self, sums: Floats, gamma: float) -> Floats:
        return sums if self.additive else np.exp(np.float32(-gamma) * sums)


@compiled
def _term(kind: int, x: Floats, y: Floats) -> Floats:
    tiny = np.float32(1e-20)
    if kind == 0:
        return np.minimum(x, y)
    if kind == 1:
        return (x + x) * y / (x + y + tiny)
    if kind == 2:
        return (x - y) * (x - y) / (x + y + tiny)
    return (x - y) * (x - y)


@compiled
def _sums(kind: int, rows: Floats, columns: Floats) -> Floats:
    sums = np.empty((len(rows), len(columns)), np.float32)
    for block in range(0, len(rows), 16):  # so many rows stay in the cache
        for j in range(len(columns)):
            for i in range(block, min(block + 16, len(rows))):
                total = np.float32(0)
                for k in range(rows.shape[1]):
                    total += _term(kind, rows[i, k], columns[j, k])
                sums[i, j] = total
    return sums
