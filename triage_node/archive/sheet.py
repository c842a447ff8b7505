"""A contact sheet: the query films and their matches, side by side. It names no patient."""

import textwrap
from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np
from numpy.typing import NDArray

from triage_node.archive.match import Basis, Match
from triage_node.archive.region import Region
from triage_node.imaging import Film, Image, UnreadableFilmError, from_jpeg
from triage_node.store.folder import DataFolder

Picture = NDArray[np.uint8]
Colour = tuple[int, int, int]

_SIDE, _GAP, _LINE, _LETTERS, _COLUMNS = 320, 8, 20, 38, 4
# Blue, green, red.
_WHITE, _YELLOW = (235, 235, 235), (60, 210, 255)
_COLOURS = {Basis.CONFIRMED: (140, 230, 140), Basis.MODEL: (175, 175, 175)}


def contact_sheet(
    queries: Sequence[Film], matches: Sequence[Match], folder: DataFolder, region: Region | None
) -> bytes:
    """A PNG file."""
    pictures = [_with_region(_thumbnail(film.image), film, region) for film in queries]
    pictures += [_reduced(folder, match) for match in matches]
    captions = [[("query", _YELLOW)]] * len(queries) + [_caption(match) for match in matches]

    width, height = _SIDE + _GAP, _SIDE + _LINE * max(map(len, captions)) + 2 * _GAP
    columns = min(_COLUMNS, len(pictures))
    rows = -(-len(pictures) // columns)
    sheet = np.full((rows * height + _GAP, columns * width + _GAP, 3), 24, np.uint8)
    for place, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        top, left = _GAP + place // columns * height, _GAP + place % columns * width
        y, x = top + (_SIDE - picture.shape[0]) // 2, left + (_SIDE - picture.shape[1]) // 2
        sheet[y : y + picture.shape[0], x : x + picture.shape[1]] = picture
        for number, (text, colour) in enumerate(caption, start=1):
            origin = left, top + _SIDE + number * _LINE
            cv2.putText(sheet, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.48, colour, 1, cv2.LINE_AA)
    return cv2.imencode(".png", sheet)[1].tobytes()


def _caption(match: Match) -> list[tuple[str, Colour]]:
    lines = [(f"#{match.rank}  distance {match.distance:.3f}", _WHITE)]
    for basis in Basis:
        if names := [name for name, each in match.findings.items() if each is basis]:
            text = f"{basis}: {', '.join(names)}"
            lines += [(line, _COLOURS[basis]) for line in textwrap.wrap(text, _LETTERS)]
    return lines


def _reduced(folder: DataFolder, match: Match) -> Picture:
    """Black if the copy is lost."""
    with suppress(OSError, UnreadableFilmError):
        return _thumbnail(from_jpeg(folder.reduced(match.result.film.digest).read_bytes()))
    return np.zeros((_SIDE, _SIDE, 3), np.uint8)


def _thumbnail(image: Image) -> Picture:
    rows, columns = (max(1, side * _SIDE // max(image.shape)) for side in image.shape)
    small = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    return np.dstack([cv2.convertScaleAbs(small, alpha=255)] * 3).astype(np.uint8)


def _with_region(picture: Picture, film: Film, region: Region | None) -> Picture:
    if region:
        rows, columns = picture.shape[:2]
        y, x = np.meshgrid(np.linspace(0, 1, rows), np.linspace(0, 1, columns), indexing="ij")
        inside = (region.gaps(*film.frame.in_file(x, y)) == 0).astype(np.uint8)
        outline, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outline, -1, _YELLOW, 2)
    return picture
