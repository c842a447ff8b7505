"""Where a working image lies in the picture that its file holds."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from triage_node.imaging.codecs import Pixels

Fractions = NDArray[np.floating]


@dataclass(frozen=True)
class Frame:
    """The working image's edges, in fractions of the file's width and height.

    They run backwards where it is flipped. If it is `transposed`, its rows are the file's columns.
    """

    left: float = 0
    right: float = 1
    top: float = 0
    bottom: float = 1
    transposed: bool = False

    def in_file(self, x: Fractions, y: Fractions) -> tuple[Fractions, Fractions]:
        """From fractions of the working image to fractions of the file's."""
        x, y = self.left + x * (self.right - self.left), self.top + y * (self.bottom - self.top)
        return (y, x) if self.transposed else (x, y)


@dataclass(frozen=True, eq=False)
class Part:
    """Pixels that remember where they were cut from."""

    pixels: Pixels
    frame: Frame = field(default_factory=Frame)

    def without(self, top: int, bottom: int, left: int, right: int) -> Self:
        """Less so many lines at each side."""
        (rows, columns), old = self.pixels.shape, self.frame
        across, down = (old.right - old.left) / columns, (old.bottom - old.top) / rows
        frame = replace(
            old,
            left=old.left + left * across,
            right=old.right - right * across,
            top=old.top + top * down,
            bottom=old.bottom - bottom * down,
        )
        return type(self)(self.pixels[top : rows - bottom, left : columns - right], frame)

    def transposed(self) -> Self:
        old = self.frame
        frame = Frame(old.top, old.bottom, old.left, old.right, not old.transposed)
        return type(self)(self.pixels.T, frame)

    def upside_down(self) -> Self:
        frame = replace(self.frame, top=self.frame.bottom, bottom=self.frame.top)
        return type(self)(self.pixels[::-1], frame)

    def mirrored(self) -> Self:
        return self.transposed().upside_down().transposed()
