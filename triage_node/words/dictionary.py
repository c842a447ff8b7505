"""One scale's visual words, and the count of them in an image."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from triage_node.words.kernels import BATCH, GRID, LIMIT, Floats, Integers, counter, searcher
from triage_node.words.points import Projection, padded
from triage_node.words.scale import Scale


@dataclass(frozen=True)
class Bag:
    """What an image holds of each word.

    `counts` is (words,). `residuals` is (words, dimensions), the sum of each word's points less
    the word itself, with no dimensions unless asked for. `nearest` is the word of each pixel
    within the margins, and -1 where the patch has one grey value.
    """

    counts: Integers
    residuals: Floats
    nearest: Integers


@dataclass(frozen=True, eq=False)
class Dictionary:
    """`words` is (words, dimensions), in the space of the projection's points."""

    projection: Projection
    words: Floats

    def __post_init__(self) -> None:
        if self.words.shape != (self.scale.words, self.scale.dimensions):
            raise ValueError("the words do not fit their scale")

    @property
    def scale(self) -> Scale:
        return self.projection.scale

    def bag(self, level: Floats, *, residuals: bool = False) -> Bag:
        summed = self.scale.dimensions if residuals else 0
        search, count = searcher(self.scale.dimensions), counter(summed)
        counts = np.zeros(len(self.words), np.int32)
        sums = np.zeros((len(self.words), summed), np.float32)
        rows, columns = map(len, self.projection.grid(level))
        nearest = np.empty(padded(rows, columns), np.int32)
        for band in self.projection.bands(level):
            found = nearest[band.top : band.top + len(band.variance)]
            search(band.points, *self._table, *self._order, self.scale.position_weight, found)
            count(band.points, band.variance, found[: rows - band.top], columns, counts, sums)
        sums -= counts[:, None].astype(np.float32) * self.words[:, :summed]
        return Bag(counts, sums, nearest[:rows, :columns])

    @cached_property
    def _table(self) -> tuple[Integers, float]:
        """The words as packed 16-bit pairs, then |word|²/2 and the word's number; and their unit.

        The unit is the finest at which no point can overflow the search's 16 or 32 bits.
        """
        count, dimensions = self.words.shape
        weight = self.scale.position_weight
        word = float(np.linalg.norm(self.words, axis=1).max())
        point = np.sqrt((dimensions - 2) * LIMIT**2 + 2 * weight**2)
        unit = 0.99 * min(2**15 / max(LIMIT, weight), np.sqrt(2**31 / (word * (word / 2 + point))))
        pairs = np.zeros((count, dimensions // 2 * 2 + 2), np.int16)
        pairs[:, :dimensions] = np.rint(-self.words * unit)
        half_squares = np.square(pairs, dtype=np.int64).sum(axis=1) // 2
        table = np.column_stack([pairs.view(np.int32), half_squares, np.arange(count)])
        return table.astype(np.int32), float(unit)

    @cached_property
    def _order(self) -> tuple[NDArray[np.uint16], Floats]:
        """For each cell, batches of words by distance from it, and how near any later word lies."""
        centres = ((np.arange(GRID) + 0.5) * self.scale.position_weight / GRID).astype(np.float32)
        down, across = np.square(centres[:, None] - self.words.T[-2:, None])
        squares = down[:, None] + across[None, :]
        order = np.argsort(squares, axis=-1)
        order = np.pad(order, ((0, 0), (0, 0), (0, -len(self.words) % BATCH)), mode="edge")
        order = order.reshape(GRID, GRID, -1, BATCH)
        radii = np.sqrt(np.take_along_axis(squares, np.roll(order[..., 0], -1, axis=-1), axis=-1))
        return order.astype(np.uint16), radii
