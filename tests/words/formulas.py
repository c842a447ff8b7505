"""The method as the paper states it, in plain NumPy and double precision."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from triage_node.words.dictionary import Dictionary
from triage_node.words.points import Projection


def points(projection, level):
    """The points of the patches that vary, and which patches those are."""
    scale = projection.scale
    reach, step = scale.patch // 2 * scale.density, scale.density
    padded = np.pad(level.astype(float), reach, mode="edge")
    top, left = (round(side * 0.05) for side in level.shape)
    patches = sliding_window_view(padded, (2 * reach + 1, 2 * reach + 1))[..., ::step, ::step]
    patches = patches[top : level.shape[0] - top, left : level.shape[1] - left]
    rows, columns = patches.shape[:2]
    patches = patches.reshape(rows, columns, -1)
    varied = np.ptp(patches, axis=2) > 0
    patches = patches[varied]

    grey = patches.mean(axis=1, keepdims=True)
    if scale.descriptor == "normalised":
        variance = patches.var(axis=1, keepdims=True)
        patches = (patches - grey) / np.sqrt(variance + scale.noise_floor**2)
    parts = [patches @ projection.axes - projection.offsets]
    if scale.mean_grey:
        parts.append((grey - projection.grey[0]) / projection.grey[1])
    places = (np.argwhere(varied) + 0.5) / (rows, columns) * scale.position_weight
    return np.hstack([np.hstack(parts).clip(-10, 10), places]), varied


def squared_distances(points, words):
    return (points**2).sum(axis=1)[:, None] - 2 * points @ words.T + (words**2.0).sum(axis=1)


def terrain(shape, random):
    """A smooth random image with fine grain, in 0..1."""
    image = random.normal(size=shape).cumsum(axis=0).cumsum(axis=1) + random.normal(size=shape)
    return ((image - image.min()) / (np.ptp(image) or 1)).astype(np.float32)


def dictionary(scale, random):
    """Random axes, and words that are points of a random image."""
    axes = random.normal(size=(scale.patch**2, scale.components)) / scale.patch
    offsets = random.normal(size=scale.components) / 5
    projection = Projection(scale, np.float32(axes), np.float32(offsets), np.float32([0.5, 0.2]))
    candidates, _ = points(projection, terrain((80, 80), random))
    return Dictionary(projection, np.float32(random.choice(candidates, scale.words, replace=False)))
