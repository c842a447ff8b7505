"""From stored values to brightness: the modality and VOI transforms and polarity (PS3.3 C.11).

The working image is stretched to its own range in the end, so a linear step matters only by its
sign. What a linear window clips is left to `window`.
"""

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from triage_node.imaging.codecs import Pixels
from triage_node.imaging.errors import UnreadableFilmError, unreadable_if_raises
from triage_node.imaging.header import number, numbers, term, values
from triage_node.imaging.stored import Stored

Levels = NDArray[np.float64]

MALFORMED = "a lookup table is malformed"


def brightness(stored: Stored, header: Dataset) -> tuple[Pixels, bool]:
    """Values that are linear in the displayed brightness, and whether they are its negative."""
    shape = term(header, "PresentationLUTShape")
    if shape in ("IDENTITY", "INVERSE"):
        negative = shape == "INVERSE"
    else:
        negative = term(header, "PhotometricInterpretation") == "MONOCHROME1"

    with unreadable_if_raises(MALFORMED):  # to pass over a broken table would change the picture
        modality_luts, voi_luts = header.get("ModalityLUTSequence"), header.get("VOILUTSequence")
    slope = number(header, "RescaleSlope", 1) or 1
    width = number(header, "WindowWidth", 0)
    sigmoid = term(header, "VOILUTFunction") == "SIGMOID" and width > 0
    if not (modality_luts or voi_luts or sigmoid):
        return stored.codes, negative != (slope < 0)
    if stored.bits > 16:
        raise UnreadableFilmError("a lookup table on more than 16 bits is not supported")

    levels = np.arange(1 << stored.bits, dtype=np.float64) + stored.lowest
    if modality_luts:
        levels = _look_up(levels, modality_luts[0])
    else:
        levels = levels * slope + number(header, "RescaleIntercept", 0)
    if voi_luts:
        levels = _look_up(levels, voi_luts[0])
    elif sigmoid:  # C.11.2.1.3.1, but for a linear step
        levels = np.tanh(2 * (levels - number(header, "WindowCenter", levels.mean())) / width)
    return levels.astype(np.float32)[stored.codes], negative


def _look_up(levels: Levels, lut: Dataset) -> Levels:
    """Apply one item of a LUT sequence (C.11.1.1.1). Without its table a film is not as meant."""
    descriptor, data = numbers(lut, "LUTDescriptor"), values(lut, "LUTData")
    if len(descriptor) != 3 or not data:
        raise UnreadableFilmError(MALFORMED)
    count, first = int(descriptor[0]) % 65536 or 65536, descriptor[1]
    if levels.min() < 0 and first >= 32768:  # written as US, meant as SS
        first -= 65536

    table: Pixels
    if isinstance(data[0], bytes):
        order = ">" if lut.original_encoding[1] is False else "<"
        packed = descriptor[2] <= 8 and len(data[0]) < 2 * count
        table = np.frombuffer(data[0], "u1" if packed else f"{order}u2")
    else:
        table = np.array(data)
    if len(table) < count:
        raise UnreadableFilmError("a lookup table is cut short")
    return np.interp(levels, first + np.arange(count), table[:count])
