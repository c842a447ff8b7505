"""What a header says of where the picture lies: padding, shutters, pixel shape and orientation."""

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from triage_node.imaging.codecs import Pixels
from triage_node.imaging.frame import Part
from triage_node.imaging.header import number, numbers, term
from triage_node.imaging.limits import is_film_shaped
from triage_node.imaging.stored import Stored

Mask = NDArray[np.bool_]

SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
MAX_PIXEL_ASPECT = 4
LEAST_VISIBLE = 0.05


def visible_part(pixels: Pixels, stored: Stored, header: Dataset, *, negative: bool) -> Part:
    """Crop to what is neither padding nor behind a shutter, and blacken what is left of those.

    A mask that leaves next to nothing is taken for a fault in the header, and is ignored.
    """
    masks = [
        mask
        for mask in (*_unpadded(stored, header), *_shutter_openings(pixels.shape, header))
        if np.count_nonzero(mask) >= LEAST_VISIBLE * mask.size
    ]
    if not masks:
        return Part(pixels)
    visible = np.logical_and.reduce(masks)
    left, top, width, height = cv2.boundingRect(visible.view(np.uint8))
    if not is_film_shaped(height, width):
        return Part(pixels)
    rows, columns = pixels.shape
    part = Part(pixels).without(top, rows - top - height, left, columns - left - width)
    visible = visible[top : top + height, left : left + width]
    if visible.all():
        return part
    shown = part.pixels[visible]
    black = shown.max() if negative else shown.min()
    return Part(np.where(visible, part.pixels, black), part.frame)


def _unpadded(stored: Stored, header: Dataset) -> list[Mask]:
    """PS3.3 C.7.5.1.1.2"""
    if not (padding := numbers(header, "PixelPaddingValue")):
        return []
    ends = [stored.code_of(end) for end in padding + numbers(header, "PixelPaddingRangeLimit")]
    return [(stored.codes < min(ends)) | (stored.codes > max(ends))]


def _shutter_openings(shape: tuple[int, ...], header: Dataset) -> list[Mask]:
    """PS3.3 C.7.6.11, where rows and columns count from 1."""
    shutters = term(header, "ShutterShape")
    row, column = np.ogrid[1 : shape[0] + 1, 1 : shape[1] + 1]
    openings = []
    if "RECTANGULAR" in shutters:
        left = number(header, "ShutterLeftVerticalEdge", 1)
        right = number(header, "ShutterRightVerticalEdge", shape[1])
        upper = number(header, "ShutterUpperHorizontalEdge", 1)
        lower = number(header, "ShutterLowerHorizontalEdge", shape[0])
        openings.append(((upper <= row) & (row <= lower)) & ((left <= column) & (column <= right)))
    centre = numbers(header, "CenterOfCircularShutter")
    if "CIRCULAR" in shutters and len(centre) == 2:
        radius = number(header, "RadiusOfCircularShutter", 0)  # in pixels along a row
        rise = (row - centre[0]) * pixel_aspect(header)
        openings.append((column - centre[1]) ** 2 <= radius**2 - rise**2)
    vertices = numbers(header, "VerticesOfThePolygonalShutter")
    if "POLYGONAL" in shutters and len(vertices) >= 6 and len(vertices) % 2 == 0:
        corners = np.clip(vertices, -65535, 65535).reshape(-1, 2)[:, ::-1] - 1
        opening = np.zeros(shape, np.uint8)
        cv2.fillPoly(opening, [corners.astype(np.int32)], (1,))
        openings.append(opening.view(np.bool_))
    return openings


def pixel_aspect(header: Dataset) -> float:
    """A pixel's height over its width, from the first attribute that gives a credible one."""
    for keyword in SPACINGS:
        sizes = numbers(header, keyword)
        if len(sizes) == 2 and 0 < max(sizes) <= MAX_PIXEL_ASPECT * min(sizes):
            return sizes[0] / sizes[1]
    return 1.0


def upright(image: Part, header: Dataset) -> Part:
    """Put the head at the top and the patient's left on the right (PS3.3 C.7.6.1.1.1)."""
    directions = [part.strip()[:1] for part in term(header, "PatientOrientation").split("\\")]
    axes = {axis for axis in ("LR", "HF", "AP") for way in directions if way and way in axis}
    if len(directions) != 2 or len(axes) != 2:
        return image
    rightwards, downwards = directions
    if rightwards in "HF":
        image, rightwards, downwards = image.transposed(), downwards, rightwards
    if downwards == "H":
        image = image.upside_down()
    if rightwards == "R":
        image = image.mirrored()
    return image
