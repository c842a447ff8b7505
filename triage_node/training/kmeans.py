"""Lloyd's k-means from random points.

It takes the steps of scikit-learn's, which spends most of its time looking for each point's least
distance one number at a time. NumPy does that with vectors.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from triage_node.words.kernels import Floats

#: As in scikit-learn. With another number BLAS rounds otherwise, and other words are learnt.
_ROWS = 256


def k_means(points: Floats, count: int, rounds: int, seed: int) -> Floats:
    """The centres, (count, dimensions). One that no point chooses moves to the worst misfit."""
    middle, ones = points.mean(axis=0), np.ones(len(points), np.float32)
    points = points - middle  # or the products would cancel
    first = np.random.RandomState(seed).choice(len(points), count, False, ones / ones.sum())
    centres, extended = points[first], np.column_stack([points, ones])
    for _ in range(rounds):
        nearest = _nearest(points, centres)
        members = csc_array((ones, nearest, np.arange(len(points) + 1)), (count, len(points)))
        totals = members @ extended  # each centre's sum of points, and then their number
        if len(unused := np.flatnonzero(totals[:, -1] == 0)):
            misfits = np.square(points - centres[nearest]).sum(axis=1)
            worst = np.argpartition(misfits, -len(unused))[::-1][: len(unused)]
            np.subtract.at(totals, nearest[worst], extended[worst])
            totals[unused] = extended[worst]
        centres = totals[:, :-1] * (1 / np.maximum(totals[:, -1:], 1))
    return centres + middle


def _nearest(points: Floats, centres: Floats) -> NDArray[np.intp]:
    """By `|centre|² - 2 centre·point`."""
    table, squares = np.ascontiguousarray(-2 * centres.T), np.einsum("ij,ij->i", centres, centres)
    nearest = []
    for start in range(0, len(points), _ROWS):
        distances = points[start : start + _ROWS] @ table
        distances += squares
        nearest.append(distances.argmin(axis=1))
    return np.concatenate(nearest)
