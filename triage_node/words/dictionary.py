"""One scale's visual words, and the count of them in an image."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from triage_node.words.kernels import BATCH, GRID, LIMIT, Floats, Integers, searcher, tally
from triage_node.words.points import Projection
from triage_node.words.scale import Scale


@dataclass(frozen=True)
class Bag:
    """What an image holds of each word.

    `counts` is (words,). `moments` is (2, words, dimensions): the sums of each word's points and
    of their squares, with no dimensions unless asked for. `nearest` is the word of each pixel
    within the margins, and -1 where the patch has one grey value.
    """

    counts: Integers
    moments: Floats
    nearest: Integers


@dataclass(frozen=True, eq=False)
class Dictionary:
    """`words` is (words, dimensions), in the space of the projection's points."""

    projection: Projection
    words: Floats

    @property
    def scale(self) -> Scale:
        return self.projection.scale

    def bag(self, level: Floats, *, moments: bool = False) -> Bag:
        search = searcher(self.scale.dimensions)
        counts = np.zeros(len(self.words), np.int32)
        sums = np.zeros((2, len(self.words), self.scale.dimensions * moments), np.float32)
        rows = []
        for band in self.projection.bands(level):
            nearest = np.empty(band.dropped.shape, np.int32)
            search(band.points, *self._table, *self._order, self.scale.position_weight, nearest)
            np.copyto(nearest, -1, where=band.dropped)
            tally(band.points, nearest, counts, sums)
            rows.append(nearest)
        ys, xs = self.projection.grid(level)
        return Bag(counts, sums, np.vstack(rows)[: len(ys), : len(xs)])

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
