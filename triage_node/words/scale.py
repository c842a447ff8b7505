"""One level of the pyramid, and how its pixels become words."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

#: The share of every side that is left out, since labels and collimator edges lie there.
MARGIN = 0.05


class Descriptor(StrEnum):
    RAW = "raw"
    NORMALISED = "normalised"
    SIFT = "sift"


class Scale(BaseModel):
    """The defaults are those of the 2011 paper.

    A small level has few pixels, and its count of words is noisy. With `density` n, patches are
    taken n times as densely in each direction, from a level that is n times as large.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: int = Field(ge=16, le=1024)
    density: int = Field(1, ge=1, le=8)
    descriptor: Descriptor = Descriptor.NORMALISED
    patch: int = Field(9, ge=3, le=31)
    noise_floor: float = Field(0.0, ge=0, le=1)
    components: int = Field(7, ge=1, le=24)
    mean_grey: bool = False
    position_weight: float = Field(6.0, ge=0, le=20)
    words: int = Field(1000, ge=2, le=4096)

    @field_validator("patch")
    @classmethod
    def _has_a_centre(cls, patch: int) -> int:
        if patch % 2 == 0:
            raise ValueError("must be odd, so that the patch has a centre")
        return patch

    @model_validator(mode="after")
    def _fits_the_working_image(self) -> Self:
        if self.size * self.density > 1024:
            raise ValueError("size × density must be at most 1024")
        return self

    @property
    def reach(self) -> int:
        """From a patch's centre to its edge, in pixels of the level."""
        return self.patch // 2 * self.density

    @property
    def dimensions(self) -> int:
        """Of a point: its appearance, then y and x."""
        return self.components + self.mean_grey + 2


def pyramid(image: NDArray[np.float32], scales: Sequence[Scale]) -> list[NDArray[np.float32]]:
    """The level that each scale reads. Each size is made from the next larger."""
    image = np.ascontiguousarray(image, np.float32)
    if image.ndim != 2 or not image.size:
        raise ValueError(f"an image has rows and columns, not the shape {image.shape}")
    if not np.isfinite(image.max() - image.min()):
        raise ValueError("an image's values must be finite")
    resized, shape = {}, image.shape
    for size in sorted({scale.size * scale.density for scale in scales}, reverse=True):
        rows, columns = (max(1, round(side * size / max(shape))) for side in shape)
        if image.shape != (rows, columns):
            image = np.asarray(cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA))
        resized[size] = image
    return [_blurred(resized[scale.size * scale.density], scale.density) for scale in scales]


def _blurred(image: NDArray[np.float32], factor: int) -> NDArray[np.float32]:
    """As much as shrinking by `factor` would blur it."""
    if factor == 1:
        return image
    return np.asarray(cv2.GaussianBlur(image, (0, 0), np.sqrt((factor**2 - 1) / 12)))


def inside(length: int) -> NDArray[np.intp]:
    """The rows, or columns, that lie within the margins."""
    margin = round(length * MARGIN)
    return np.arange(margin, length - margin)
