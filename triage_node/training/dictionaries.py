"""Learning the words, from patches sampled without regard to labels."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA

from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError, read_image
from triage_node.training.kmeans import k_means
from triage_node.training.labels import Example
from triage_node.training.views import fault, stamp, unreadable
from triage_node.training.workshop import Workshop
from triage_node.words.dictionary import Dictionary
from triage_node.words.points import Projection, Sites, describe
from triage_node.words.scale import Scale, inside, pyramid

_FILMS = 500
_PATCHES_PER_WORD = 100
ROUNDS = 15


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
    read = workshop.reading(partial(sample_sites, scales, len(films)))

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
        sites = joined(sample[index] for sample in samples)
        return _cluster(scales[index], sites, workshop.seed + index)

    return tuple(workshop.each("Learning words", cluster, range(len(scales))))


def sample_sites(
    scales: Sequence[Scale], films: int, path: Path, seed: Sequence[int]
) -> list[Sites]:
    """One film's share of the patches, at each scale."""
    random, sites = np.random.default_rng(seed), []
    for scale, level in zip(scales, pyramid(read_image(path), scales), strict=True):
        count = scale.words * _PATCHES_PER_WORD // films + 1
        ys, xs = (random.choice(inside(side), count) for side in level.shape)
        sites.append(describe(scale, level, ys, xs))
    return sites


def joined(samples: Iterable[Sites]) -> Sites:
    """The sites of several films, without those whose patch has one grey value."""
    parts = ([part[sites.varied] for part in vars(sites).values()] for sites in samples)
    return Sites(*map(np.concatenate, zip(*parts, strict=True)))


def _cluster(scale: Scale, sites: Sites, seed: int) -> Dictionary:
    if len(sites.descriptors) < 2 * max(scale.words, scale.components):
        raise TriageError(f"the films are too flat to learn {scale.words} words from")
    pca = PCA(scale.components, svd_solver="covariance_eigh").fit(sites.descriptors)
    axes = pca.components_.T / np.sqrt(pca.explained_variance_ + 1e-9)
    grey = np.array([sites.grey.mean(), sites.grey.std() + 1e-9])
    projection = Projection(
        scale, *(np.ascontiguousarray(part, np.float32) for part in (axes, pca.mean_ @ axes, grey))
    )
    return Dictionary(projection, k_means(projection.points(sites), scale.words, ROUNDS, seed))
