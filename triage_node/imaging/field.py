"""Finding a collimator's field in a wide surround that is noisy, shaded, soft-edged or tilted.

A field is a rectangle with straight edges, outside which nothing has any detail. It is sought in
a thumbnail, where noise has averaged out, and its edges are then placed at full size.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from triage_node.imaging.codecs import Pixels
from triage_node.imaging.frame import Part
from triage_node.imaging.limits import is_film_shaped
from triage_node.imaging.sampling import grey_range, sides, spaced

Greys = NDArray[np.float32]

THUMBNAIL = 128
THINNEST = 3  # lines of the thumbnail, in a side of the surround
PENUMBRA_END = 0.2  # the slope at which an edge is over, as a share of its steepest
TILTS = np.arange(-8, 8.1, 0.5).tolist()  # degrees
UPRIGHT_BIAS = 1.05  # a field is turned only for a clear gain
LARGEST_FIELD = 0.8  # of the image; a narrower surround is left to `borders`

# In shares of the film's grey range.
DETAIL = 0.02  # the most that a line outside the field departs from its own trend
FAINT_EDGE = 0.04
CLEAR_EDGE = 0.15  # a field has at least one


def exposed_field(part: Part) -> Part:
    """The field, set square, or all the pixels if they show none. Its frame ignores the tilt."""
    pixels = part.pixels
    thumbnail = _thumbnail(pixels)
    if _share_left([_plain_depth(side) for side in sides(thumbnail)], thumbnail) > LARGEST_FIELD:
        return part
    tilt = max(TILTS, key=lambda tilt: _squareness(thumbnail, tilt))
    depths, clear = zip(*map(_edge, sides(_turned(thumbnail, tilt))), strict=True)
    if not any(clear) or _share_left(depths, thumbnail) > LARGEST_FIELD:
        return part

    square, scale = _turned(pixels, tilt), max(pixels.shape) / THUMBNAIL
    top, bottom, left, right = (
        _past_penumbra(side, depth * scale, 2 * scale) if depth else 0
        for side, depth in zip(sides(square), depths, strict=True)
    )
    field = Part(square, part.frame).without(top, bottom, left, right)
    return field if is_film_shaped(*field.pixels.shape) else part


def _thumbnail(pixels: Pixels) -> Greys:
    rows, columns = (round(side * THUMBNAIL / max(pixels.shape)) for side in pixels.shape)
    sample = pixels[spaced(pixels.shape[0], 4 * rows)]
    sample = sample.take(spaced(pixels.shape[1], 4 * columns), axis=1).astype(np.float32)
    small = cv2.resize(sample, (columns, rows), interpolation=cv2.INTER_AREA)
    low, high = grey_range(small, THUMBNAIL)
    return np.asarray(small / (high - low or 1), np.float32)


def _share_left(depths: Sequence[int], image: Pixels) -> float:
    (top, bottom, left, right), (rows, columns) = depths, image.shape
    return float(max(0, rows - top - bottom) * max(0, columns - left - right) / image.size)


def _turned(pixels: Pixels, degrees: float) -> Pixels:
    if not degrees:
        return pixels
    rows, columns = pixels.shape
    turn = cv2.getRotationMatrix2D(((columns - 1) / 2, (rows - 1) / 2), degrees, 1)
    return cv2.warpAffine(
        pixels, turn, (columns, rows), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def _plain_depth(lines: Greys) -> int:
    """How many of the first lines have no detail, but for a side marker."""
    outer = np.ascontiguousarray(lines[: len(lines) // 2])
    detail = np.abs(cv2.blur(outer, (3, 1)) - cv2.blur(outer, (15, 1)))
    busy = (detail > DETAIL).mean(axis=1) > 0.15
    return int(busy.argmax()) if busy.any() else len(outer)


def _squareness(thumbnail: Greys, tilt: float) -> float:
    """Greatest when the edges of the surround lie along rows and columns."""
    energy = sum(
        np.square(_steps(side[: _plain_depth(side) + 4])).sum()
        for side in sides(_turned(thumbnail, tilt))
    )
    return float(energy) * (1 if tilt else UPRIGHT_BIAS)


def _steps(lines: Greys) -> Greys:
    """The change of grey across each line but the first and last."""
    return np.asarray(np.abs(lines[2:] - lines[:-2]).mean(axis=1))


def _edge(lines: Greys) -> tuple[int, bool]:
    """The depth of the first edge among the plain lines, or 0, and whether it is beyond doubt."""
    steps = _steps(lines)
    steps[:THINNEST] = 0
    outer = steps[: _plain_depth(lines) + 2]
    depth = _first_peak(steps, max(FAINT_EDGE, 3 * float(np.median(outer))))
    if not THINNEST <= depth < len(outer):
        return 0, False
    # A limb against air has a straight edge too, but the grey goes on changing behind it.
    behind = float(np.median(steps[depth + 2 : depth + 9]))
    return depth + 1, bool(steps[depth] > max(CLEAR_EDGE, 3 * behind))


def _past_penumbra(lines: Pixels, depth: float, reach: float) -> int:
    """The first line, within reach of an edge, at which the grey has stopped changing."""
    first = max(0, round(depth - reach))
    band = lines[first : round(depth + 2 * reach) + 2].astype(np.float32, order="C")
    stretches = cv2.resize(band, (8, len(band)), interpolation=cv2.INTER_AREA)
    steps = np.abs(np.diff(stretches, axis=0)).mean(axis=1)
    steps -= steps.min()
    peak = _first_peak(steps, steps.max() / 2)
    settled = steps < PENUMBRA_END * steps[peak]
    # A penumbra begins gradually. What follows a sudden step belongs to the picture.
    gradual = peak > 0 and not settled[peak - 1]
    return first + peak + max(1, int(settled[peak:].argmax()) if gradual else 0)


def _first_peak(steps: Greys, least: float) -> int:
    return int(((steps >= least) & (steps >= np.append(steps[1:], 0))).argmax())
