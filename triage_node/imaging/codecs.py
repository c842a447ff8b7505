"""Decoding compressed images, none of which may be oversized or cut short.

Every decoder allocates what the stream declares, and some decode half a stream without a word.
"""

import math
import struct
from collections.abc import Iterator
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from triage_node.imaging.errors import UnreadableFilmError, unreadable_if_raises
from triage_node.imaging.limits import check_shape

Pixels = NDArray[Any]
"""Grey values of any depth, (rows, columns), or colours, (rows, columns, samples)."""

END = b"\xff\xd9"
JPEG_2000_START = b"\xff\x4f\xff\x51"
JPEG_LOSSLESS, JPEG_LS, START_OF_SCAN = 0xC3, 0xF7, 0xDA
FRAME_MARKERS = {0xC0, 0xC1, 0xC2, JPEG_LOSSLESS, 0xC9, 0xCA, JPEG_LS}
CODING_STYLE, START_OF_TILE = b"\xff\x52", b"\xff\x90"
MAX_PIECES = 30_000  # each costs the decoder kilobytes, however small it is
CUT_SHORT = "the compressed image is cut short"


def decode(stream: bytes) -> Pixels:
    """Decode PNG, JPEG, JPEG-LS or JPEG 2000. The stream says which, as headers can be wrong."""
    with unreadable_if_raises("the compressed image is damaged"):
        if stream.startswith(b"\x89PNG"):
            return _png(stream)
        if stream.startswith(b"\xff\xd8"):
            return _jpeg(stream)
        if (start := stream.find(JPEG_2000_START)) >= 0:  # some senders wrap it in a JP2 file
            return _jpeg_2000(stream[start:])
    raise UnreadableFilmError("the compressed image is damaged or of an unknown kind")


def _png(stream: bytes) -> Pixels:
    columns, rows = struct.unpack_from(">II", stream, 16)
    check_shape(rows, columns)
    if stream.rfind(b"IEND") < 0:
        raise UnreadableFilmError(CUT_SHORT)
    return np.asarray(imagecodecs.png_decode(stream))


def _jpeg(stream: bytes) -> Pixels:
    process, frame, scan = _jpeg_layout(stream)
    precision, rows, columns = struct.unpack_from(">BHH", stream, frame)
    check_shape(rows, columns)
    if (end := stream.rfind(END, scan)) < 0:
        raise UnreadableFilmError(CUT_SHORT)
    if process == JPEG_LS:
        return np.asarray(imagecodecs.jpegls_decode(stream[: end + len(END)]))

    space = None if process == JPEG_LOSSLESS else "GRAYSCALE"
    pixels = np.asarray(imagecodecs.jpeg8_decode(stream, outcolorspace=space))
    # Where its data ends early, libjpeg paints the rest mid-grey. Such a grey is the film's own
    # only if more data would not change it.
    if np.all(pixels[-1, -8:] == 1 << (precision - 1)):
        longer = stream[:end] + bytes(range(255)) * 8 + END
        if not np.array_equal(pixels, imagecodecs.jpeg8_decode(longer, outcolorspace=space)):
            raise UnreadableFilmError(CUT_SHORT)
    return pixels


def _jpeg_layout(stream: bytes) -> tuple[int, int, int]:
    """The frame's marker, where its parameters start, and where the first scan does (T.81 B.2)."""
    frames, at = [], 2
    while (marker := stream[at + 1]) != START_OF_SCAN:
        if stream[at] != 0xFF or marker == 0xFF:  # fill bytes
            at += 1
            continue
        if marker in FRAME_MARKERS:
            frames.append((marker, at + 4))
        at += 2 + int.from_bytes(stream[at + 2 : at + 4])
    return *frames[0], at


def _jpeg_2000(stream: bytes) -> Pixels:
    right, bottom, left, top = struct.unpack_from(">IIII", stream, 8)  # T.800 A.5.1
    check_shape(bottom - top, right - left)
    if int.from_bytes(stream[40:42]) > 4:
        raise UnreadableFilmError("the compressed image has more than four components")
    width, height, first_left, first_top = struct.unpack_from(">IIII", stream, 24)
    tiles = math.ceil((right - first_left) / width) * math.ceil((bottom - first_top) / height)
    segments = list(_jpeg_2000_segments(stream))
    precincts = (
        (bottom - top) * (right - left) / 2 ** (size % 16 + size // 16 + 2 * level)
        for marker, body in segments
        if marker == CODING_STYLE
        for level, size in enumerate(body[10:][::-1])  # A.6.1
    )
    if max(tiles, sum(precincts)) > MAX_PIECES:
        raise UnreadableFilmError("the compressed image is in too many tiles or precincts")
    # OpenJPEG paints a missing tile flat, without a word.
    present = {body[:2] for marker, body in segments if marker == START_OF_TILE}
    if END not in stream[-16:] or len(present) < tiles:
        raise UnreadableFilmError(CUT_SHORT)
    return np.asarray(imagecodecs.jpeg2k_decode(stream, planar=False))


def _jpeg_2000_segments(stream: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The markers of the main header and the start of each tile-part, with their parameters."""
    at = 2
    while (marker := stream[at : at + 2]) not in (END, b""):
        length = int.from_bytes(stream[at + 2 : at + 4])
        yield marker, (body := stream[at + 4 : at + 2 + length])
        if marker == START_OF_TILE:  # a length of 0 means the last (A.4.2)
            at += int.from_bytes(body[2:6]) or len(stream)
        elif marker[0] == 0xFF:
            at += 2 + length
        else:
            return
