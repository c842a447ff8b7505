"""The cases in the order in which a search measures them."""

import numpy as np
from numpy.typing import NDArray

from triage_node.words.kernels import Floats


class Likeliest:
    """The places of the finite estimates, rising. Not many more are sorted than are asked for."""

    def __init__(self, estimates: Floats) -> None:
        self._estimates, self._step = estimates, len(estimates) // 4096 + 1
        self._sample = np.sort(estimates[:: self._step])
        self._sorted, self._ceiling, self._reach = np.arange(0), -np.inf, 0

    def first(self, count: int) -> NDArray[np.intp]:
        """A longer answer begins with every shorter one."""
        while len(self._sorted) < count and self._ceiling < np.inf:
            self._reach = 2 * max(self._reach, count // self._step + 1)
            self._ceiling = self._sample[self._reach :].min(initial=np.inf)
            places = np.flatnonzero(self._estimates < self._ceiling)
            self._sorted = places[np.argsort(self._estimates[places], kind="stable")]
        return self._sorted[:count]
