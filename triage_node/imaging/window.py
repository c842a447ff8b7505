"""The linear window (PS3.3 C.11.2.1.2), as far as it can be trusted.

Applied as it stands, a narrow window would clip anatomy, and a film would score by the window that
it was saved with. But only the window tells anatomy from what lies far outside its range, such as
unattenuated beam or a burnt-in label, which would leave the anatomy a sliver of the grey scale.
"""

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from triage_node.imaging.codecs import Pixels
from triage_node.imaging.header import number, numbers, term, values
from triage_node.imaging.sampling import range_of, sorted_sample
from triage_node.imaging.stored import Stored

SAMPLES = 256
LEAST_SHOWN = 1 / 3  # of the pixels; a window that shows fewer is broken, or not for the whole film
STEPS = 16  # a window is widened by this part of its width at a time
SPARSE = 0.05  # the density of greys, as a share of that in the window, at which anatomy ends
FAR = 0.75  # how far past the anatomy, as a share of its range, greys must lie to be clipped


def without_outliers(pixels: Pixels, stored: Stored, header: Dataset) -> Pixels:
    """Clip the greys that lie far outside the first credible window, with a gap between."""
    for low, high in _windows(stored, header):
        greys = sorted_sample(pixels, SAMPLES)
        shown = np.count_nonzero((low <= greys) & (greys <= high))
        if shown < LEAST_SHOWN * greys.size:
            continue
        step, few = (high - low) / STEPS, SPARSE * shown / STEPS
        low, high = -_widened(-low, -greys[::-1], step, few), _widened(high, greys, step, few)
        least, greatest = range_of(greys)
        far = FAR * (min(high, greatest) - max(low, least))
        if least < low - far:
            pixels = np.maximum(pixels, np.float32(low))
        if greatest > high + far:
            pixels = np.minimum(pixels, np.float32(high))
        break
    return pixels


def _widened(end: float, greys: NDArray[np.float32], step: float, few: float) -> float:
    """Move a window's upper end up through the sorted greys, until they thin out."""
    while np.ptp(np.searchsorted(greys, [end, end + step], side="right")) > few:
        end += step
    return end


def _windows(stored: Stored, header: Dataset) -> list[tuple[float, float]]:
    """Each window's ends in the units of `brightness`: none if a curve takes their place."""
    if values(header, "VOILUTSequence") or term(header, "VOILUTFunction") == "SIGMOID":
        return []
    pairs = zip(numbers(header, "WindowCenter"), numbers(header, "WindowWidth"), strict=False)
    ends = np.array([(mid - width / 2, mid + width / 2) for mid, width in pairs if width > 1])
    if not values(header, "ModalityLUTSequence"):
        slope = number(header, "RescaleSlope", 1) or 1
        ends = (ends - number(header, "RescaleIntercept", 0)) / slope - stored.lowest
    return [(min(pair), max(pair)) for pair in ends.tolist()]
