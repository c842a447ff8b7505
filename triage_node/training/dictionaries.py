"""Learning the words, from patches sampled without regard to labels."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError, read_image
from triage_node.training.labels import Example
from triage_node.training.views import fault, stamp, unreadable
from triage_node.training.workshop import Workshop
from triage_node.words.dictionary import Dictionary
from triage_node.words.points import Projection, Sites, describe
from triage_node.words.scale import Scale, inside, pyramid

_FILMS = 500
_PATCHES_PER_WORD = 100
_ROUNDS = 15


def learn_dictionaries(
    examples: Sequence[Example], scales: tuple[Scale, ...], workshop: Workshop
) -> tuple[Dictionary, ...]:
    order = np.random.default_rng(workshop.seed).permutation(len(examples))
    films = [examples[index] for index in order[:_FILMS]]
    key = (repr(scales), workshop.seed, [stamp(film.path) for film in films])
    return workshop.remembering(_learn)(key, films, scales, workshop)


def _learn(
    films: Sequence[Example], scales: Sequence[Scale], workshop: Workshop
) -> tuple[Dictionary, ...]:
    read = workshop.reading(partial(_sample, scales, len(films)))

    def sample(index: int) -> list[Sites] | str:
        try:
            return read(films[index].path, [workshop.seed, index])
        except UnreadableFilmError as error:
            return fault(films[index], error)

    results = list(workshop.each_film("Sampling patches", sample, range(len(films))))
    if faults := [result for result in results if isinstance(result, str)]:
        raise unreadable(faults)
    samples = [result for result in results if not isinstance(result, str)]

    def cluster(index: int) -> Dictionary:
        parts = zip(*(astuple(sample[index]) for sample in samples), strict=True)
        return _cluster(scales[index], Sites(*map(np.concatenate, parts)), workshop.seed + index)

    # Sums split over threads depend on their number, and the model would with them.
    with threadpool_limits(1):
        return tuple(workshop.each("Learning words", cluster, range(len(scales))))


def _sample(scales: Sequence[Scale], films: int, path: Path, seed: Sequence[int]) -> list[Sites]:
    """One film's share of the patches, at each scale."""
    random, sites = np.random.default_rng(seed), []
    for scale, level in zip(scales, pyramid(read_image(path), scales), strict=True):
        count = scale.words * _PATCHES_PER_WORD // films + 1
        ys, xs = (random.choice(inside(side), count) for side in level.shape)
        sites.append(describe(scale, level, ys, xs))
    return sites


def _cluster(scale: Scale, sites: Sites, seed: int) -> Dictionary:
    sites = Sites(*(part[sites.varied] for part in astuple(sites)))
    if len(sites.descriptors) < 2 * max(scale.words, scale.components):
        raise TriageError(f"the films are too flat to learn {scale.words} words from")
    pca = PCA(scale.components, svd_solver="covariance_eigh").fit(sites.descriptors)
    axes = pca.components_.T / np.sqrt(pca.explained_variance_ + 1e-9)
    grey = np.array([sites.grey.mean(), sites.grey.std() + 1e-9])
    projection = Projection(
        scale, *(np.ascontiguousarray(part, np.float32) for part in (axes, pca.mean_ @ axes, grey))
    )
    with threadpool_limits(1, "openmp"):  # OpenMP's limit is each thread's own
        means = KMeans(scale.words, init="random", n_init=1, max_iter=_ROUNDS, random_state=seed)
        return Dictionary(projection, means.fit(projection.points(sites)).cluster_centers_)
