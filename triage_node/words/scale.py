"""One level of the pyramid, and how its pixels become words."""

from collections.abc import Iterable
from enum import StrEnum

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator

#: The share of every side that is left out, since labels and collimator edges lie there.
MARGIN = 0.05


class Descriptor(StrEnum):
    RAW = "raw"
    NORMALISED = "normalised"
    SIFT = "sift"


class Scale(BaseModel):
    """The defaults are those of the 2011 paper."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: int = Field(ge=16, le=1024)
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

    @property
    def dimensions(self) -> int:
        """Of a point: its appearance, then y and x."""
        return self.components + self.mean_grey + 2


def pyramid(image: NDArray[np.float32], sizes: Iterable[int]) -> dict[int, NDArray[np.float32]]:
    """The image with its longer side at each size. Each level is made from the one above."""
    image = np.ascontiguousarray(image, np.float32)
    if image.ndim != 2 or not image.size:
        raise ValueError(f"an image has rows and columns, not the shape {image.shape}")
    if not np.isfinite(image.max() - image.min()):
        raise ValueError("an image's values must be finite")
    levels, shape = {}, image.shape
    for size in sorted(set(sizes), reverse=True):
        rows, columns = (max(1, round(side * size / max(shape))) for side in shape)
        if image.shape != (rows, columns):
            image = np.asarray(cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA))
        levels[size] = image
    return levels


def inside(length: int) -> NDArray[np.intp]:
    """The rows, or columns, that lie within the margins."""
    margin = round(length * MARGIN)
    return np.arange(margin, length - margin)
