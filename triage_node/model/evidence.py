"""Where a score came from. An additive SVM is a sum over words, and each word has its pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from triage_node.imaging import Image
from triage_node.model.machine import Machine, Tables
from triage_node.words.encoder import Encoder, Encoding
from triage_node.words.kernels import Floats
from triage_node.words.scale import inside

_SIZE = 128  # a map's longer side
_BLUR = 0.04  # as a share of that side
_SHOWN = 0.6  # regions are drawn from this share of the map's peak
_AMBER = np.array([0, 176, 255], np.float32)  # blue, green, red


@dataclass(frozen=True, eq=False)
class Evidence:
    """The image as it was scored, and a coarse map for each finding that covers all of it.

    A map is above 0 where the image raised the score more than normal films do.
    """

    image: Image
    maps: dict[str, Floats]

    def png(self, finding: str, caption: str) -> bytes:
        """The film, with the regions that raised this finding's score most tinted and outlined."""
        heat = cv2.resize(self.maps[finding], self.image.shape[::-1], interpolation=cv2.INTER_CUBIC)
        heat = np.asarray(heat / max(float(heat.max()), 1e-12))
        tint = 0.3 * np.clip((heat - _SHOWN) / (1 - _SHOWN), 0, 1)[..., None]
        picture = (255 * self.image[..., None] * (1 - tint) + _AMBER * tint).astype(np.uint8)
        regions = (heat > _SHOWN).astype(np.uint8)
        outlines, _ = cv2.findContours(regions, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outlines, -1, _AMBER.tolist(), 2, cv2.LINE_AA)
        picture = np.pad(picture, ((0, 48), (0, 0), (0, 0)))
        corner, font = (16, len(picture) - 16), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(picture, caption, corner, font, 0.8, (230, 230, 230), 1, cv2.LINE_AA)
        return cv2.imencode(".png", picture)[1].tobytes()


def word_parts(machine: Machine, encoder: Encoder, encoding: Encoding) -> Floats:
    """Each word's part in each output, (outputs, bins). With the bias they sum to the decision."""
    assert isinstance(machine.histogram, Tables)
    parts = machine.histogram.terms(encoding.histogram)
    if machine.weights.size:
        widths = encoder.widths
        parts += np.add.reduceat(machine.weights * encoding.residuals, widths.cumsum() - widths, 1)
    return parts


def spread_over_pixels(
    parts: Floats, encoder: Encoder, encoding: Encoding, shape: tuple[int, ...]
) -> list[Floats]:
    """A map for each row of `parts`, in which a word's part is shared among its pixels.

    A word that is missing can raise a score too. Its part lies where the word is usually found.
    """
    rows, columns = (max(1, round(side * _SIZE / max(shape))) for side in shape)
    ys, xs = inside(rows), inside(columns)

    def cells(down: Floats, across: Floats) -> Floats:
        y, x = (
            s[(p * len(s)).astype(int).clip(0, len(s) - 1)] for s, p in ((ys, down), (xs, across))
        )
        return y * columns + x

    maps, first = np.zeros((len(parts), rows * columns)), 0
    for dictionary, nearest in zip(encoder.dictionaries, encoding.maps, strict=True):
        down, across = np.nonzero(nearest >= 0)
        words = nearest[down, across]
        places = cells((down + 0.5) / nearest.shape[0], (across + 0.5) / nearest.shape[1])
        counts = np.bincount(words, minlength=len(dictionary.words))
        if weight := dictionary.scale.position_weight:
            missing = np.flatnonzero(counts == 0)
            words = np.append(words, missing)
            places = np.append(places, cells(*dictionary.words[missing, -2:].T / weight))
        shares = parts[:, first : first + len(counts)] / np.maximum(counts, 1)
        maps += [np.bincount(places, share[words], rows * columns) for share in shares]
        first += len(counts)
    planes = maps.astype(np.float32).reshape(-1, rows, columns)
    return [np.asarray(cv2.GaussianBlur(plane, (0, 0), _BLUR * _SIZE)) for plane in planes]
