"""A data set's stored pixel values, whatever their transfer syntax and layout (PS3.5 section 8)."""

from dataclasses import dataclass

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import apply_color_lut

from triage_node.imaging import codecs
from triage_node.imaging.codecs import Pixels
from triage_node.imaging.errors import UnreadableFilmError, unreadable_if_raises
from triage_node.imaging.header import number, term
from triage_node.imaging.limits import check_shape
from triage_node.imaging.syntaxes import LOSSY, NATIVE, TRANSFER_SYNTAXES
from triage_node.imaging.working import luminance


@dataclass(frozen=True)
class Stored:
    """Unsigned `codes`, (rows, columns) of `bits` bits. A stored value is its code + `lowest`."""

    codes: Pixels
    bits: int
    lowest: int = 0

    def code_of(self, value: float) -> int:
        """The code of a stored value, even if it was written as US for SS or the reverse."""
        return (int(value) - self.lowest) % (1 << (16 if self.lowest else 32))


def read_stored(dataset: Dataset) -> Stored:
    pixels = _decode(dataset)
    photometric = term(dataset, "PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
    if pixels.ndim == 3:
        grey = pixels[..., 0] if photometric.startswith("YBR_FULL") else luminance(pixels)
        return Stored(grey, 8 * grey.itemsize)
    if not photometric.startswith(("MONOCHROME1", "MONOCHROME2", "YBR", "RGB")):
        raise UnreadableFilmError("the polarity is unknown: no valid Photometric Interpretation")
    return _significant_bits(pixels.view(f"u{pixels.itemsize}"), dataset)


def _significant_bits(cells: Pixels, dataset: Dataset) -> Stored:
    width = 8 * cells.itemsize
    bits = min(int(number(dataset, "BitsStored", width)) or width, width)
    largest = (1 << bits) - 1
    signed = number(dataset, "PixelRepresentation", 0) == 1
    if bits < width and cells.max() > largest:
        if dataset.file_meta.TransferSyntaxUID in LOSSY and not signed:
            cells = np.minimum(cells, largest)  # the codec's overshoot, which must not wrap round
        else:
            shift = int(number(dataset, "HighBit", 0)) + 1 - bits
            cells = (cells >> shift if 0 < shift <= width - bits else cells) & largest
    if signed:
        sign = 1 << (bits - 1)
        return Stored(cells ^ sign, bits, lowest=-sign)
    return Stored(cells, bits)


def _decode(dataset: Dataset) -> Pixels:
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in TRANSFER_SYNTAXES:
        raise UnreadableFilmError("the transfer syntax is not supported")
    if not dataset.get("PixelData"):
        raise UnreadableFilmError("the file has no pixel data, or is cut short")
    if number(dataset, "NumberOfFrames", 1) > 1:
        raise UnreadableFilmError("the image has several frames, and a radiograph has one")
    rows, columns = int(number(dataset, "Rows", 0)), int(number(dataset, "Columns", 0))
    check_shape(rows, columns)
    if syntax in NATIVE:
        return _native(dataset, rows, columns)

    with unreadable_if_raises("the compressed image is damaged"):
        stream = next(generate_frames(dataset.PixelData, number_of_frames=1))
        if syntax == uid.RLELossless:
            return _run_length(stream, dataset, rows, columns)
    pixels = codecs.decode(stream)
    if pixels.shape[:2] != (rows, columns):
        raise UnreadableFilmError("the compressed image is not of the size that the header gives")
    return pixels


def _native(dataset: Dataset, rows: int, columns: int) -> Pixels:
    data, (cell, samples) = dataset.PixelData, _cell_and_samples(dataset)
    if dataset.file_meta.TransferSyntaxUID == uid.ExplicitVRBigEndian:
        word = max(cell.itemsize, 2 if dataset["PixelData"].VR == "OW" else 1)
        data = np.frombuffer(data, f"u{word}", len(data) // word).byteswap().tobytes()
    if term(dataset, "PhotometricInterpretation") == "YBR_FULL_422":  # Y Y Cb Cr
        return _cells(data, cell, rows * columns * 2).reshape(-1, 4)[:, :2].reshape(rows, columns)
    planar = number(dataset, "PlanarConfiguration", 0) == 1
    return _arrange(_cells(data, cell, rows * columns * samples), rows, columns, planar=planar)


def _run_length(stream: bytes, dataset: Dataset, rows: int, columns: int) -> Pixels:
    cell, samples = _cell_and_samples(dataset)
    count = rows * columns * samples
    data = imagecodecs.dicomrle_decode(stream, cell, out=count * cell.itemsize)
    return _arrange(_cells(data, cell, count), rows, columns, planar=True)


def _cell_and_samples(dataset: Dataset) -> tuple[np.dtype[np.generic], int]:
    bits, samples = number(dataset, "BitsAllocated", 0), number(dataset, "SamplesPerPixel", 1)
    if (samples, bits) not in ((1, 8), (1, 16), (1, 32), (3, 8), (3, 16)):
        raise UnreadableFilmError(f"pixels of {samples:g} × {bits:g} bits are not supported")
    return np.dtype(f"<u{int(bits) // 8}"), int(samples)


def _cells(data: bytes | bytearray, cell: np.dtype[np.generic], count: int) -> Pixels:
    if len(data) < (needed := count * cell.itemsize):
        raise UnreadableFilmError(f"the pixel data is cut short: {len(data)} of {needed} bytes")
    return np.frombuffer(data, cell, count)


def _arrange(cells: Pixels, rows: int, columns: int, *, planar: bool) -> Pixels:
    if cells.size == rows * columns:
        return cells.reshape(rows, columns)
    if planar:
        return np.moveaxis(cells.reshape(-1, rows, columns), 0, -1)
    return cells.reshape(rows, columns, -1)
