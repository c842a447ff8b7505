"""The method's inner loops. Each works on a band of rows that stays in the processor's cache.

A band's `points` are planes, (dimensions, rows, columns): the appearance, then y, then x.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from triage_node.jit import compiled
from triage_node.words.lanes import (
    REGISTER,
    add_dots,
    add_scaled,
    all_below,
    gather,
    load,
    maximum,
    minimum,
    pack,
    push,
    repeat,
    spread,
    sqrt,
    store,
    to_float,
)

#: Always float32. NumPy's stubs cannot follow that through arithmetic, so the type is wider.
Floats = NDArray[Any]
Integers = NDArray[np.int32]

#: A band's rows and columns are multiples of these.
ROW_STEP, COLUMN_STEP = 4, 32
#: Appearance is clipped to this many standard deviations, which bounds the search's integers.
LIMIT = 10.0
#: The search lists the words by distance for each cell of a GRID × GRID over the film, and asks
#: whether it may stop after each BATCH of them.
GRID, BATCH = 32, 16


@cache
def projector(components: int) -> Any:
    """The kernel that projects every patch, compiled to keep each component in a register."""
    width = 2 * REGISTER if REGISTER == 16 and components <= 10 else REGISTER

    def project(
        pixels: Floats,
        top: int,
        left: int,
        spacing: int,
        filters: Floats,
        offsets: Floats,
        contrast: Floats,
        down: Floats,
        across: Floats,
        points: Floats,
        moments: Floats,
    ) -> None:
        """Filter the patches from `pixels[top, left]` on, and fill `points` and `moments`.

        `filters` has a row for each pixel's difference from the centre, then one for the centre.
        Results are divided by `√(contrast[0] × variance + contrast[1])`. `moments` has two
        planes: each patch's mean and its variance. `down` is (rows,) and `across` (1, columns).
        """
        size = int(np.sqrt(len(filters)))
        reach = size // 2 * spacing
        zero = spread(np.float32(0), width)
        share = np.float32(1 / size**2)
        for y in range(moments.shape[1]):
            for x in range(0, moments.shape[2], width):
                # Differences from the centre keep float32 from cancelling on 16-bit films.
                centre = load(pixels, (top + y + reach, left + x + reach), 1, width)
                total, squares = zero, zero
                sums = add_scaled(repeat(zero, components), centre, filters, size * size)
                for i in range(size):
                    for j in range(size):
                        at = (top + y + i * spacing, left + x + j * spacing)
                        step = load(pixels, at, 1, width) - centre
                        total = total + step
                        squares = squares + step * step
                        sums = add_scaled(sums, step, filters, i * size + j)
                variance = (squares - total * total * share) * share
                store(moments, (0, y, x), 1, centre + total * share)
                store(moments, (1, y, x), 1, variance)
                gain = (zero + 1) / sqrt(maximum(variance * contrast[0] + contrast[1], 1e-30))
                for k in range(components):
                    value = sums[k] * gain - offsets[k]
                    store(points, (k, y, x), 1, minimum(maximum(value, -LIMIT), LIMIT))
                store(points, (len(points) - 2, y, x), 1, zero + down[y])
                store(points, (len(points) - 1, y, x), 1, load(across, (0, x), 1, width))

    return compiled(project)


@cache
def searcher(dimensions: int) -> Any:
    """The kernel that finds each point's nearest word, compiled to keep a tile in registers."""
    pairs = dimensions // 2
    rows, columns = (4 if REGISTER == 16 else 2), REGISTER
    count = rows * columns

    def search(
        points: Floats,
        table: Integers,
        unit: float,
        order: NDArray[np.uint16],
        radii: Floats,
        extent: float,
        nearest: Integers,
    ) -> None:
        """Minimise `|word|²/2 - word·point`, with the word's number in the result's low bits.

        Position alone gives a lower bound on distance. Words come in order of that bound, so
        the search ends when it exceeds the best distance of every pixel in the tile.
        """
        low_bits = np.int32(2 ** np.ceil(np.log2(len(table))) - 1)
        side = extent / GRID
        for y in range(0, nearest.shape[0], rows):
            for x in range(0, nearest.shape[1], columns):
                tile = repeat(spread(np.int32(0), count), pairs)
                for pair in range(pairs):
                    low = load(points, (2 * pair, y, x), rows, columns)
                    high = load(points, (2 * pair + 1, y, x), rows, columns)
                    tile = push(tile, pack(low * unit, high * unit))
                # An odd last dimension is x, which is the same in every row of the tile.
                odd = load(points, (dimensions - 1, y, x), 1, columns) * unit
                shared = (pack(odd, odd),)

                length = spread(np.float32(0), count)
                for k in range(dimensions):
                    value = load(points, (k, y, x), rows, columns)
                    length = length + value * value
                row = min(int(points[-2, y + rows // 2, 0] / side), GRID - 1) if side else 0
                column = min(int(points[-1, 0, x + columns // 2] / side), GRID - 1) if side else 0
                down = load(points, (dimensions - 2, y, x), rows, columns) - (row + 0.5) * side
                across = load(points, (dimensions - 1, y, x), rows, columns) - (column + 0.5) * side
                offset = sqrt(down * down + across * across)

                best = spread(np.int32(2**31 - 1), count)
                for batch in range(order.shape[2]):
                    for place in range(BATCH):
                        word = order[row, column, batch, place]
                        start = spread(table[word, pairs + 1], columns)
                        if dimensions % 2:
                            start = add_dots(start, shared, table, (word, pairs))
                        score = add_dots(spread(start, count), tile, table, (word, 0))
                        best = minimum(best, score & ~low_bits | table[word, pairs + 2])
                    bound = minimum(offset - radii[row, column, batch], 0)
                    if all_below(to_float(best) * (2 / unit**2) + length, bound * bound):
                        break
                store(nearest, (y, x), rows, best & low_bits)

    return compiled(search)


@cache
def counter(dimensions: int) -> Any:
    """The kernel that counts each word, and adds up so many dimensions of its points."""
    lanes = max(1, dimensions)

    def count(
        points: Floats,
        variance: Floats,
        nearest: Integers,
        columns: int,
        counts: Integers,
        sums: Floats,
    ) -> None:
        """Of the first `columns`. A flat patch's word becomes -1, and is not counted."""
        for y in range(nearest.shape[0]):
            for x in range(columns):
                if variance[y, x] <= 0:
                    nearest[y, x] = -1
                    continue
                word = np.uint32(nearest[y, x])
                counts[word] += 1
                if dimensions:
                    point = gather(points, (y, x), lanes)
                    store(sums, (word, 0), 1, load(sums, (word, 0), 1, lanes) + point)

    return compiled(count)
