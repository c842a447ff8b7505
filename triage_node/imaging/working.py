"""The working image: the last steps that every film takes, whatever file it came from.

A model is trained through these steps, so a change here calls for training it again.
"""

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray

from triage_node.imaging.codecs import Pixels
from triage_node.imaging.errors import UnreadableFilmError, unreadable_if_raises
from triage_node.imaging.sampling import grey_range

Image = NDArray[np.float32]
"""(rows, columns), C-contiguous, in 0..1 with bone bright. The longer side is `SIDE`."""

SIDE = 1024


def working_image(pixels: Pixels, *, negative: bool = False, pixel_aspect: float = 1.0) -> Image:
    """Resize, and stretch the grey range to 0..1."""
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32, copy=False)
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


def from_jpeg(content: bytes) -> Image:
    """A working image from its full-sized copy, which needs no second crop or stretch."""
    with unreadable_if_raises("the copy is damaged"):
        image: Image = imagecodecs.jpeg8_decode(content) * np.float32(1 / 255)
    return image


def _shrink(pixels: Pixels, rows: int, columns: int) -> Pixels:
    """In one step. Halving first is faster, but its added blur moves the scores."""
    if pixels.shape == (rows, columns):
        return pixels
    if pixels.shape[0] % rows == pixels.shape[1] % columns == 0:  # OpenCV has a short cut for this
        return cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)
    from triage_node.imaging.area import shrunk  # numba is slow to import

    return shrunk(pixels, rows, columns)


def _stretch(pixels: Pixels, negative: bool) -> Image:
    low, high = grey_range(pixels, samples=256)
    if low == high:
        raise UnreadableFilmError("the image is blank")
    black, white = (high, low) if negative else (low, high)
    image: Image = np.subtract(pixels, black, dtype=np.float32)
    image *= 1 / (white - black)
    return image
