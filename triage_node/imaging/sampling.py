"""Measuring an image from an even sample of its pixels."""

import numpy as np
from numpy.typing import NDArray

from triage_node.imaging.codecs import Pixels

TAIL = 0.005  # the share of pixels at each end that lies outside the grey range


def grey_range(pixels: Pixels, samples: int) -> tuple[float, float]:
    """The least and greatest value, but for outliers such as burnt-in text and metal."""
    return range_of(sorted_sample(pixels, samples))


def range_of(greys: NDArray[np.float32]) -> tuple[float, float]:
    """The `grey_range` of a sorted sample."""
    tail = int(TAIL * greys.size)
    return float(greys[tail]), float(greys[-1 - tail])


def sorted_sample(pixels: Pixels, samples: int) -> NDArray[np.float32]:
    """The greys on a grid of `samples` by `samples` points."""
    rows, columns = (spaced(side, samples) for side in pixels.shape)
    return np.sort(pixels[rows].take(columns, axis=1).astype(np.float32), axis=None)


def sides(pixels: Pixels) -> tuple[Pixels, ...]:
    """Views of the image that begin with its top, bottom, left and right."""
    return pixels, pixels[::-1], pixels.T, pixels.T[::-1]


def spaced(length: int, count: int) -> NDArray[np.intp]:
    """Evenly spaced indices, which are the same seen from either end."""
    half = (2 * np.arange(count // 2) + 1) * length // (2 * count)
    return np.concatenate([half, length - 1 - half[::-1]])
