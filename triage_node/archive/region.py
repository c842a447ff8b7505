"""A region of interest, as a weight for each visual word."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from triage_node.errors import TriageError
from triage_node.imaging.frame import Fractions, Frame
from triage_node.words.encoder import Encoder
from triage_node.words.kernels import Floats
from triage_node.words.scale import MARGIN

_INSIDE, _OUTSIDE = 10, 1


@dataclass(frozen=True)
class Region:
    """In fractions of the image as its file holds it, from its top left corner."""

    x: float
    y: float
    width: float
    height: float

    def __post_init__(self) -> None:
        for start, size in ((self.x, self.width), (self.y, self.height)):
            if not (start >= 0 and size > 0 and start + size <= 1.001):
                raise TriageError("The region must lie within the image, in fractions of 0..1")

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            x, y, width, height = map(float, text.split(","))
        except ValueError:
            raise TriageError("Give the region as X,Y,W,H, such as 0.1,0.5,0.4,0.4") from None
        return cls(x, y, width, height)

    def in_file(self, frame: Frame) -> "DrawnRegion":
        """The same region, if this one was given in fractions of the image that the model saw."""
        corners = np.array([[self.x, self.x + self.width], [self.y, self.y + self.height]])
        (left, right), (top, bottom) = np.sort(frame.in_file(*corners)).clip(0, 1).tolist()
        return DrawnRegion(left, top, right - left, bottom - top)

    def gaps(self, x: Fractions, y: Fractions) -> Fractions:
        """How far each point lies outside."""
        right, bottom = self.x + self.width, self.y + self.height
        gaps: Fractions = np.hypot(x - x.clip(self.x, right), y - y.clip(self.y, bottom))
        return gaps

    def weights(self, encoder: Encoder, frame: Frame) -> Floats:
        """(bins,). If no word lies inside a small region, the nearest stands for it."""
        places = [d.words[:, -2:] / d.scale.position_weight for d in encoder.dictionaries]
        y, x = (MARGIN + (1 - 2 * MARGIN) * np.concatenate(places)).T
        gaps = self.gaps(*frame.in_file(x, y))
        return np.where(gaps == gaps.min(), _INSIDE, _OUTSIDE).astype(np.float32)


class DrawnRegion(Region):
    """It was drawn on a film that the model had put right, so it has been turned already."""
