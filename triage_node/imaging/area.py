"""Shrinking by area, as OpenCV's INTER_AREA does and in about half its time.

OpenCV averages along a row one pixel at a time. Here the rows are turned into columns first, so
that both passes work on whole vectors. The sums keep OpenCV's order and precision: the result is
the same to the bit, and so is the digest by which a picture is known again.
"""

import math
from functools import lru_cache, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from triage_node.imaging.codecs import Pixels
from triage_node.jit import compiled

Floats = NDArray[np.float32]
Lines = NDArray[np.uint32]

_STRIP = 32  # rows, which stay in the cache while they are turned
_AT_ONCE = 4  # lines that `_averaged` adds in one pass
_SLIVER = 1e-3  # of a line; OpenCV leaves less than this out


def shrunk(pixels: Pixels, rows: int, columns: int) -> Floats:
    """The averages of whole numbers are rounded."""
    across = _shares(pixels.shape[1], columns)
    narrow = np.empty((len(pixels), columns), np.float32)
    for top in range(0, len(pixels), _STRIP):
        turned = cv2.transpose(pixels[top : top + _STRIP]).astype(np.float32, copy=False)
        cv2.transpose(_averaged(turned, *across), narrow[top : top + _STRIP])
    small: Floats = _averaged(narrow, *_shares(len(pixels), rows))
    return small if pixels.dtype == np.float32 else np.rint(small, out=small)


@lru_cache(maxsize=64)
def _shares(length: int, shorter: int) -> tuple[Lines, Floats]:
    """The old lines that each new one covers, and the share of each in it: (shorter, taps)."""
    scale = 1 / (shorter / length)
    starts = np.arange(shorter)[:, None] * scale
    lines = np.floor(starts) + np.arange(_AT_ONCE * math.ceil((scale + 1) / _AT_ONCE))
    covered = np.minimum(lines + 1, np.minimum(starts + scale, length)) - np.maximum(lines, starts)
    shares = np.where(covered > _SLIVER, covered / np.minimum(scale, length - starts), 0)
    return np.minimum(lines, length - 1).astype(np.uint32), shares.astype(np.float32)


@partial(compiled, exact=True)
def _averaged(old: Floats, lines: Lines, shares: Floats) -> Floats:
    new = np.zeros((len(lines), old.shape[1]), np.float32)
    for y in range(len(new)):
        for tap in range(0, lines.shape[1], _AT_ONCE):
            i, j, k, m = lines[y, tap], lines[y, tap + 1], lines[y, tap + 2], lines[y, tap + 3]
            a, b, c, d = shares[y, tap], shares[y, tap + 1], shares[y, tap + 2], shares[y, tap + 3]
            for x in range(old.shape[1]):
                so_far = new[y, x]
                new[y, x] = so_far + a * old[i, x] + b * old[j, x] + c * old[k, x] + d * old[m, x]
    return new
