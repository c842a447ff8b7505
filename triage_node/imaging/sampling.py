"""Measuring an image from an even sample of its pixels."""

import numpy as np
from numpy.typing import NDArray

from triage_node.imaging.codecs import Pixels

TAIL = 0.005  # the share of pixels at each end that lies outside the grey range


def grey_range(pixels: Pixels, samples: int) -> tuple[float, float]:
    """The least and greatest value, but for outliers such as burnt-in text and metal."""
    rows, columns = (spaced(side, samples) for side in pixels.shape)
    greys = np.sort(pixels[rows].take(columns, axis=1).astype(np.float32), axis=None)
    tail = int(TAIL * greys.size)
    return float(greys[tail]), float(greys[-1 - tail])


def spaced(length: int, count: int) -> NDArray[np.intp]:
    """Evenly spaced indices, which are the same seen from either end."""
    half = (2 * np.arange(count // 2) + 1) * length // (2 * count)
    return np.concatenate([half, length - 1 - half[::-1]])
