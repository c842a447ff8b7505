"""The paper's encoder, built from OpenCV and faiss."""

from collections.abc import Sequence

import cv2
import faiss
import numpy as np

from triage_node.words.dictionary import Dictionary
from triage_node.words.kernels import LIMIT, Floats
from triage_node.words.scale import inside, pyramid


class PeerEncoder:
    def __init__(self, dictionaries: Sequence[Dictionary]) -> None:
        self.dictionaries = dictionaries
        self.indexes = [faiss.IndexFlatL2(each.scale.dimensions) for each in dictionaries]
        for index, dictionary in zip(self.indexes, dictionaries, strict=True):
            index.add(dictionary.words)

    def encode(self, image: Floats) -> Floats:
        levels = pyramid(image, [each.scale for each in self.dictionaries])
        shares = []
        for index, dictionary, level in zip(self.indexes, self.dictionaries, levels, strict=True):
            _, nearest = index.search(_points(dictionary, level), 1)
            shares.append(np.bincount(nearest.ravel(), minlength=index.ntotal) / len(nearest))
        return np.concatenate(shares, dtype=np.float32) / len(shares)


def _points(dictionary: Dictionary, level: Floats) -> Floats:
    scale, projection = dictionary.scale, dictionary.projection
    ys, xs = inside(level.shape[0]), inside(level.shape[1])
    reach, box = scale.patch // 2, (scale.patch, scale.patch)
    pixels = level[ys[0] - reach : ys[-1] + reach + 1, xs[0] - reach : xs[-1] + reach + 1] - 0.5
    centres = np.s_[reach:-reach, reach:-reach]

    mean = cv2.blur(pixels, box)[centres]
    variance = cv2.blur(pixels * pixels, box)[centres] - mean * mean
    gain = 1 / np.sqrt(np.maximum(variance, 1e-12))
    planes = [
        cv2.filter2D(pixels, -1, (axis - axis.mean()).reshape(box))[centres] * gain - offset
        for axis, offset in zip(projection.axes.T, projection.offsets, strict=True)
    ]
    down, across = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in variance.shape)
    places = np.meshgrid(
        down * scale.position_weight, across * scale.position_weight, indexing="ij"
    )
    points = cv2.merge([*(plane.clip(-LIMIT, LIMIT, out=plane) for plane in planes), *places])
    varied = variance.ravel() > 1e-7
    points = points.reshape(-1, scale.dimensions)
    return points if varied.all() else np.compress(varied, points, axis=0)
