"""The working image: the last steps that every film takes, whatever file it came from.

A model is trained through these steps, so a change here calls for training it again.
"""

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray

from triage_node.imaging.codecs import Pixels
from triage_node.imaging.errors import UnreadableFilmError
from triage_node.imaging.limits import is_film_shaped

Image = NDArray[np.float32]
"""(rows, columns), C-contiguous, in 0..1 with bone bright. The longer side is `SIDE`."""

SIDE = 1024
TAIL = 0.005  # the share of pixels at each end of the grey range that the stretch clips
PLAIN = 0.02  # the most that a line of a border varies, as a share of the grey range
LINE_SAMPLES = 64
MARKER_SAMPLES = 2  # at each end of a line's range, so that a side marker may lie in a border


def working_image(pixels: Pixels, *, negative: bool = False, pixel_aspect: float = 1.0) -> Image:
    """Crop plain borders, resize, and stretch the grey range to 0..1."""
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32, copy=False)
    pixels = _without_borders(pixels)
    height, width = pixels.shape[0] * pixel_aspect, pixels.shape[1]
    rows, columns = (round(side * SIDE / max(height, width)) for side in (height, width))

    # The stretch works on the smaller of the two sizes.
    pixels = _shrink(pixels, min(rows, pixels.shape[0]), min(columns, pixels.shape[1]))
    image = _stretch(pixels, negative)
    if image.shape != (rows, columns):
        image = np.asarray(cv2.resize(image, (columns, rows), interpolation=cv2.INTER_CUBIC))
    return np.clip(image, 0, 1, out=image)


def luminance(pixels: Pixels) -> Pixels:
    """The grey of grey or RGB pixels, with or without alpha."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[..., 0]
    return cv2.cvtColor(pixels[..., :3], cv2.COLOR_RGB2GRAY)


def to_jpeg(image: Image, size: int) -> bytes:
    """A copy for display, whose longer side is at most `size`."""
    scale = min(1, size / max(image.shape))
    rows, columns = (max(1, round(side * scale)) for side in image.shape)
    grey = cv2.convertScaleAbs(_shrink(image, rows, columns), alpha=255)
    return bytes(imagecodecs.jpeg8_encode(grey, level=90))


def _shrink(pixels: Pixels, rows: int, columns: int) -> Pixels:
    if pixels.shape == (rows, columns):
        return pixels
    return cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)


def _stretch(pixels: Pixels, negative: bool) -> Image:
    low, high = _grey_range(pixels, samples=256)
    if low == high:
        raise UnreadableFilmError("the image is blank")
    black, white = (high, low) if negative else (low, high)
    image: Image = np.subtract(pixels, black, dtype=np.float32)
    image *= 1 / (white - black)
    return image


def _grey_range(pixels: Pixels, samples: int) -> tuple[float, float]:
    rows, columns = (_spaced(side, samples) for side in pixels.shape)
    greys = np.sort(pixels[rows].take(columns, axis=1).astype(np.float32), axis=None)
    tail = int(TAIL * greys.size)
    return float(greys[tail]), float(greys[-1 - tail])


def _without_borders(pixels: Pixels) -> Pixels:
    """Peel off plain lines from the four edges, until each edge shows something.

    Wholly flat lines go first, so that a film in a flat frame is treated just as it is without.
    """
    for share in (0, PLAIN):
        while True:
            low, high = _grey_range(pixels, LINE_SAMPLES)
            tolerance = share * (high - low)
            spared = MARKER_SAMPLES if share else 0
            inner = pixels[_busy_lines(pixels, tolerance, spared)]
            inner = inner[:, _busy_lines(inner.T, tolerance, spared)]
            if inner.shape == pixels.shape or not is_film_shaped(*inner.shape):
                break
            pixels = inner
    return pixels


def _busy_lines(lines: Pixels, tolerance: float, spared: int) -> slice:
    """From the first to the last row that varies by more than `tolerance`."""
    samples = _spaced(lines.shape[1], LINE_SAMPLES)

    def busy(rows: Pixels) -> NDArray[np.intp]:
        greys = np.sort(rows[:, samples].astype(np.float32, order="C"))
        return np.flatnonzero(greys[:, -1 - spared] - greys[:, spared] > tolerance)

    if len(busy(lines[:: len(lines) - 1])) == 2:  # both edges, as in most films
        return slice(None)
    found = busy(lines)
    return slice(found[0], found[-1] + 1) if len(found) > 1 else slice(None)


def _spaced(length: int, count: int) -> NDArray[np.intp]:
    """Evenly spaced indices, which are the same seen from either end."""
    half = (2 * np.arange(count // 2) + 1) * length // (2 * count)
    return np.concatenate([half, length - 1 - half[::-1]])
