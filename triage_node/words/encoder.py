"""An image as a bag of visual words, over every scale of a pyramid."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from triage_node.words.dictionary import Dictionary
from triage_node.words.kernels import Floats, Integers
from triage_node.words.scale import pyramid


@dataclass(frozen=True, eq=False)
class Encoding:
    """One film, or with a leading axis several.

    `histogram` has a bin for each word of each scale. It sums to 1, and the scales weigh the same.
    `residuals` says, word after word, how its pixels lie around it (VLAD). It has length 1, or
    is empty. `maps` holds each scale's `Bag.nearest`.
    """

    histogram: Floats
    residuals: Floats
    maps: tuple[Integers, ...] = ()


@dataclass(frozen=True, eq=False)
class Encoder:
    dictionaries: tuple[Dictionary, ...]
    residuals: bool

    def encode(self, image: Floats) -> Encoding:
        levels = pyramid(image, [dictionary.scale for dictionary in self.dictionaries])
        bags = [
            dictionary.bag(level, residuals=self.residuals)
            for dictionary, level in zip(self.dictionaries, levels, strict=True)
        ]
        shares = [bag.counts / np.float32(max(1, bag.counts.sum())) for bag in bags]
        residuals = [_damped(bag.residuals.ravel()) for bag in bags]
        return Encoding(
            np.concatenate(shares, dtype=np.float32) / len(bags),
            np.concatenate(residuals, dtype=np.float32) / len(bags) ** 0.5,
            tuple(bag.nearest for bag in bags),
        )

    @cached_property
    def widths(self) -> Integers:
        """How many residuals each word has."""
        return np.concatenate([[d.scale.dimensions] * len(d.words) for d in self.dictionaries])

    @cached_property
    def identity(self) -> str:
        """Histograms can be compared only if they come from encoders with the same identity."""
        digest = hashlib.sha256()
        for dictionary in self.dictionaries:
            digest.update(dictionary.projection.axes.tobytes() + dictionary.words.tobytes())
        return digest.hexdigest()[:16]


def _damped(sums: Floats) -> Floats:
    """The signed square root, at length 1, so that no frequent word drowns the others."""
    sizes = np.abs(sums)
    return np.copysign(np.sqrt(sizes / max(sizes.sum(), 1e-9)), sums)
