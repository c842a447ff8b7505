"""From pixels to points: a descriptor's principal components, and its place on the film."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from triage_node.words.kernels import COLUMN_STEP, LIMIT, ROW_STEP, Floats, projector
from triage_node.words.scale import Descriptor, Scale, inside

Indices = NDArray[np.intp]

_BAND_PIXELS = 1 << 14
#: A SIFT descriptor pools over cells of this many pixels, so a denser grid adds only time.
_SIFT_STEP = 4


@dataclass(frozen=True)
class Sites:
    """Some pixels of a level, described: (n, length) descriptors, and (n,) or (n, 2) the rest."""

    descriptors: Floats
    grey: Floats
    places: Floats
    varied: NDArray[np.bool_]


def describe(scale: Scale, level: Floats, ys: Indices, xs: Indices) -> Sites:
    """Describe chosen pixels one by one. Training samples with this; it copies every patch."""
    windows = sliding_window_view(np.pad(level, scale.reach, "edge"), [2 * scale.reach + 1] * 2)
    patches = windows[ys, xs, :: scale.density, :: scale.density].reshape(len(ys), -1)
    grey = patches.mean(axis=1)
    descriptors: Floats
    match scale.descriptor:
        case Descriptor.RAW:
            descriptors = patches
        case Descriptor.NORMALISED:
            deviation = np.hypot(patches.std(axis=1), max(scale.noise_floor, 1e-15))
            descriptors = (patches - grey[:, None]) / deviation[:, None]
        case Descriptor.SIFT:
            # OpenCV's window is 6 sizes wide. Angle 0 makes the descriptor upright.
            size = 4 * _SIFT_STEP * scale.density / 6
            keys = [cv2.KeyPoint(float(x), float(y), size, 0) for y, x in zip(ys, xs, strict=True)]
            descriptors = cv2.SIFT.create().compute(np.rint(level * 255).astype(np.uint8), keys)[1]
    places = np.stack([_place(ys, level.shape[0]), _place(xs, level.shape[1])], axis=1)
    return Sites(descriptors, grey, places, np.ptp(patches, axis=1) > 0)


def _place(indices: Indices, length: int) -> Floats:
    """Pixel centres, in 0..1 between the margins."""
    span = inside(length)
    return ((indices - span[0] + 0.5) / len(span)).astype(np.float32)


def padded(rows: int, columns: int) -> tuple[int, int]:
    """The least shape that holds such a grid and suits the kernels."""
    return rows + -rows % ROW_STEP, columns + -columns % COLUMN_STEP


@dataclass(frozen=True)
class Band:
    """Rows of the grid from `top` on, padded to suit the kernels.

    `points` is (dimensions, rows, columns). `variance` is (rows, columns), and 0 for a flat patch.
    """

    top: int
    points: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Projection:
    """Appearance is `descriptor @ axes - offsets`, each part with standard deviation 1.

    `axes` is (length, components). `grey` is the mean and deviation of patches' grey level.
    """

    scale: Scale
    axes: Floats
    offsets: Floats
    grey: Floats

    def __post_init__(self) -> None:
        length = 128 if self.scale.descriptor == Descriptor.SIFT else self.scale.patch**2
        if self.axes.shape != (length, self.scale.components) or len(self.offsets) != len(
            self.axes.T
        ):
            raise ValueError("the components do not fit their scale")

    def points(self, sites: Sites) -> Floats:
        """(n, dimensions)."""
        parts = [np.clip(sites.descriptors @ self.axes - self.offsets, -LIMIT, LIMIT)]
        if self.scale.mean_grey:
            parts.append(self._grey(sites.grey)[:, None])
        return np.hstack([*parts, sites.places * self.scale.position_weight], dtype=np.float32)

    def grid(self, level: Floats) -> tuple[Indices, Indices]:
        """The rows and columns of the level whose pixels get a word."""
        step = _SIFT_STEP if self.scale.descriptor == Descriptor.SIFT else 1
        return inside(level.shape[0])[::step], inside(level.shape[1])[::step]

    def bands(self, level: Floats) -> Iterator[Band]:
        """The points of the whole grid, from the top."""
        if self.scale.descriptor == Descriptor.SIFT:
            yield self._described(level)
        else:
            yield from self._filtered(level)

    def _grey(self, grey: Floats) -> Floats:
        return np.clip((grey - self.grey[0]) / self.grey[1], -LIMIT, LIMIT)

    def _described(self, level: Floats) -> Band:
        ys, xs = np.meshgrid(*self.grid(level), indexing="ij")
        sites = describe(self.scale, level, ys.ravel(), xs.ravel())
        padding = [(0, more) for more in np.subtract(padded(*ys.shape), ys.shape)]
        points = np.pad(self.points(sites).T.reshape(-1, *ys.shape), ((0, 0), *padding), "edge")
        varied = np.pad(sites.varied.reshape(ys.shape), padding).astype(np.float32)
        return Band(0, np.ascontiguousarray(points), varied)

    @cached_property
    def _filters(self) -> tuple[Floats, Floats]:
        """The `filters` and `contrast` with which the kernel gives this kind of descriptor."""
        if self.scale.descriptor == Descriptor.RAW:
            return np.vstack([self.axes, self.axes.sum(axis=0)]), np.array([0, 1], np.float32)
        # With zero-mean filters the patch's mean drops out, and its centre with it.
        filters = np.pad(self.axes - self.axes.mean(axis=0), ((0, 1), (0, 0)))
        return filters, np.array([1, self.scale.noise_floor**2], np.float32)

    def _filtered(self, level: Floats) -> Iterator[Band]:
        """The same points as `describe` gives, as linear filters: no patch is copied."""
        scale, (ys, xs) = self.scale, self.grid(level)
        rows, columns = padded(len(ys), len(xs))
        down = _place(np.pad(ys, (0, rows - len(ys)), "edge"), level.shape[0])
        across = _place(np.pad(xs, (0, columns - len(xs)), "edge"), level.shape[1])
        down, across = down * scale.position_weight, across[None] * scale.position_weight

        # Patches reach into the margins. Only a small level has too little of them.
        beyond = np.array([-ys[0], -xs[0], ys[0] + rows, xs[0] + columns]) - (0, 0, *level.shape)
        pad = max(0, beyond.max() + scale.reach)
        pixels = np.pad(level, pad, "edge") if pad else level
        top, left = ys[0] + pad - scale.reach, xs[0] + pad - scale.reach

        project, (filters, contrast) = projector(scale.components), self._filters
        height = max(1, _BAND_PIXELS // columns // ROW_STEP) * ROW_STEP
        for start in range(0, rows, height):
            points = np.empty((scale.dimensions, min(height, rows - start), columns), np.float32)
            moments = np.empty((2, *points.shape[1:]), np.float32)
            patches, places = (pixels, top + start, left, scale.density), (down[start:], across)
            project(*patches, filters, self.offsets, contrast, *places, points, moments)
            if scale.mean_grey:
                points[-3] = self._grey(moments[0])
            yield Band(start, points, moments[1])
