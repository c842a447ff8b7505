"""Cropping the borders that no header declares: frames, collimation and empty margins."""

from dataclasses import dataclass

import numpy as np

from triage_node.imaging.codecs import Pixels
from triage_node.imaging.field import exposed_field
from triage_node.imaging.frame import Part
from triage_node.imaging.limits import is_film_shaped
from triage_node.imaging.sampling import grey_range, sides, spaced

SAMPLES = 64
PENUMBRA = 0.01  # the width of a collimator's edge, as a share of the image's


@dataclass(frozen=True)
class Border:
    """A kind of border. Greys are in shares of the film's grey range."""

    spread: float  # the most that one of its lines varies
    spared: int = 0  # how many of a line's extreme samples may be a side marker
    step: float = 0  # the least change of grey at its inner edge

    def depth(self, lines: Pixels, contrast: float) -> int:
        """How many of the first lines belong to such a border."""
        samples = spaced(lines.shape[1], SAMPLES)
        for count in (1, len(lines) // 16, len(lines)):  # most borders are absent or thin
            greys = np.sort(lines[:count, samples].astype(np.float32, order="C"))
            busy = greys[:, -1 - self.spared] - greys[:, self.spared] > self.spread * contrast
            if busy.any():
                break
        quiet = int(busy.argmax())
        if not (quiet and self.step):
            return quiet
        reach = max(1, round(PENUMBRA * len(lines)))
        greys = lines[: quiet + reach, samples].astype(np.float32)
        steps = np.abs(greys[reach:] - greys[:-reach]).mean(axis=1)
        return int(np.flatnonzero(steps > self.step * contrast).max(initial=-1)) + 1

    def crop(self, part: Part) -> Part:
        """Peel the four sides, again and again, as one side's border can hide another's."""
        while True:
            low, high = grey_range(part.pixels, SAMPLES)
            depths = [self.depth(side, high - low) for side in sides(part.pixels)]
            inner = part.without(*depths)
            if not (any(depths) and is_film_shaped(*inner.pixels.shape)):
                return part
            part = inner


FRAME = Border(spread=0)
COLLIMATION = Border(spread=0.12, spared=2, step=0.1)
MARGIN = Border(spread=0.02, spared=2)


def without_borders(part: Part) -> Part:
    """The frame goes first, so that a film in a flat frame is treated just as it is without."""
    if part.pixels.dtype not in (np.uint8, np.uint16):
        part = Part(part.pixels.astype(np.float32, copy=False), part.frame)
    for crop in (FRAME.crop, exposed_field, COLLIMATION.crop, MARGIN.crop):
        part = crop(part)
    return part
