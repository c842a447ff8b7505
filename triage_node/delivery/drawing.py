"""The pixels of a picture: the film with its evidence, beside a panel that says what was found."""

from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from triage_node.delivery import codes
from triage_node.delivery.instance import PRODUCT
from triage_node.delivery.wording import CAUTION, OUTRANKED, flags_of, scope_of
from triage_node.imaging import Image
from triage_node.model.assessment import Assessment, Finding, Priority
from triage_node.model.evidence import Evidence

Rgb = NDArray[np.uint8]
Colour = tuple[int, int, int]

TINT = "Amber marks what raised a score most. It is not the outline of a finding."
NO_TINT = "No evidence is drawn, as the node's present model cannot explain these scores."
CORRECTION = "This replaces an earlier result. Disregard any earlier picture of this film."
REDUCED = "This copy is reduced, and may be cropped or turned. Read the original."

_WIDTH, _MARGIN = 720, 32  # of the panel
_TILE, _TILES = 420, 4  # the further findings' evidence, below the film
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_WHITE, _GREY, _AMBER, _GROUND = (240, 240, 240), (185, 185, 185), (255, 176, 0), (24, 24, 24)
# Words carry every meaning, since reading monitors are often grey. Routine is not green.
_COLOURS = {Priority.STAT: (255, 120, 110), Priority.HIGH: _AMBER}


@dataclass(frozen=True)
class Legend:
    """What the panel says. `priority` is the study's, and `urgent` the findings to show first."""

    assessment: Assessment
    priority: Priority
    model: str
    urgent: Collection[str] = ()
    is_correction: bool = False

    @property
    def flags(self) -> list[str]:
        return sorted(flags_of(self.assessment), key=lambda name: name not in self.urgent)

    @property
    def remarks(self) -> Iterator[str]:
        yield CAUTION
        if self.is_correction:
            yield CORRECTION
        if self.priority != self.assessment.priority:
            yield OUTRANKED.format(self.priority, self.assessment.priority)


def draw(image: Image, evidence: Evidence | None, legend: Legend) -> Rgb:
    """(rows, columns, 3). Nothing here knows whose film it is."""
    assessment, flags = legend.assessment, legend.flags
    if evidence and flags:
        film, *tiles = _views(evidence, assessment, flags)
    else:
        film, tiles = np.repeat((255 * image[..., None]).astype(np.uint8), 3, axis=2), []
    notes = [TINT if evidence else NO_TINT] if flags else []
    panel = _panel(legend, [*notes, REDUCED, f"{PRODUCT}, model {legend.model}"])
    rows = [tiles[start : start + _TILES] for start in range(0, len(tiles), _TILES)]
    return _join([_join(row, axis=1) for row in ([film, panel], *rows)], axis=0)


def _views(evidence: Evidence, assessment: Assessment, flags: Sequence[str]) -> Iterator[Rgb]:
    """The first finding's at full size, and the others' smaller."""
    size = [max(1, side * _TILE // max(evidence.image.shape)) for side in evidence.image.shape]
    small = cv2.resize(evidence.image, size[::-1], interpolation=cv2.INTER_AREA)
    for count, name in enumerate(flags):
        shown = replace(evidence, image=np.asarray(small)) if count else evidence
        png = shown.png(name, _name(name, assessment.findings[name]))
        yield np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR))[..., ::-1]


def _panel(legend: Legend, notes: Sequence[str]) -> Rgb:
    headline = "TRIAGE " + codes.PRIORITIES[legend.priority].meaning.upper()
    findings = legend.assessment.findings
    names = dict.fromkeys([*legend.flags, *findings])
    strips = [
        _paragraph(headline, 1.6, _COLOURS.get(legend.priority, _WHITE), weight=3),
        *(_paragraph(text, 0.8, _WHITE) for text in legend.remarks),
        _row(("Finding", "Score", "Threshold", ""), _GREY),
        *(_finding(name, findings[name]) for name in names),
        _blank(24),
        _paragraph(scope_of(legend.assessment), 0.8, _WHITE),
        *(_paragraph(text, 0.7, _GREY) for text in notes),
    ]
    return np.vstack([_blank(_MARGIN), *strips])


def _name(name: str, finding: Finding) -> str:
    concept, side = codes.code_of_finding(name)
    return ", ".join(filter(None, (concept.meaning, side or finding.side)))


def _finding(name: str, finding: Finding) -> Rgb:
    # With too few places, a score just short of its threshold would seem to have reached it.
    apart = (n for n in (2, 3) if round(finding.score, n) != round(finding.threshold, n))
    places = next(apart, 4)
    numbers = (f"{value:.{places}f}" for value in (finding.score, finding.threshold))
    verdict, colour = ("FLAGGED", _AMBER) if finding.flagged else ("not flagged", _GREY)
    return _row((_name(name, finding), *numbers, verdict), colour)


def _row(cells: Sequence[str], colour: Colour) -> Rgb:
    first, *others = cells
    strip = _lines(first, 0.75, colour, width=300)
    for text, left in zip(others, (340, 430, 555), strict=True):
        cv2.putText(strip, text, (left, _pitch(0.75) * 3 // 4), _FONT, 0.75, colour, 1, cv2.LINE_AA)
    return np.vstack([strip, _blank(8)])


def _paragraph(text: str, scale: float, colour: Colour, weight: int = 1) -> Rgb:
    return np.vstack([_lines(text, scale, colour, _WIDTH - 2 * _MARGIN, weight), _blank(20)])


def _lines(text: str, scale: float, colour: Colour, width: int, weight: int = 1) -> Rgb:
    """Broken at spaces, or within a word that is longer than a line."""

    def width_to(line: str, last: int) -> int:
        return cv2.getTextSize(line[: last + 1], _FONT, scale, weight)[0][0]

    strips, pitch = [], _pitch(scale)
    while text:
        end = max(1, bisect(range(len(text)), width, key=partial(width_to, text)))
        if end < len(text) and " " in text[1 : end + 1]:
            end = text.rindex(" ", 1, end + 1)
        strips.append(_blank(pitch))
        corner = (_MARGIN, pitch * 3 // 4)
        cv2.putText(strips[-1], text[:end], corner, _FONT, scale, colour, weight, cv2.LINE_AA)
        text = text[end:].lstrip()
    return np.vstack(strips)


def _pitch(scale: float) -> int:
    return round(40 * scale)


def _blank(rows: int, columns: int = _WIDTH) -> Rgb:
    return np.full((rows, columns, 3), _GROUND, np.uint8)


def _join(parts: Sequence[Rgb], axis: int) -> Rgb:
    """Side by side or one below another, each filled up to the size of the largest."""
    across = max(part.shape[1 - axis] for part in parts)
    filled = []
    for part in parts:
        rows, columns, _ = part.shape
        filled.append(_blank(across, columns) if axis else _blank(rows, across))
        filled[-1][:rows, :columns] = part
    return np.concatenate(filled, axis)
