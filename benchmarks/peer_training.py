"""Training as the paper does it, built from the peer encoder and scikit-learn.

Reading films, cutting out patches and dealing the folds are the product's, and cost both the same.
Each film must be of another patient, and have every answer.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC
from threadpoolctl import ThreadpoolController

from benchmarks.peer_encoder import PeerEncoder
from triage_node import read_image
from triage_node.training.dictionaries import ROUNDS, joined, sample_sites
from triage_node.training.folds import FOLDS, deal
from triage_node.training.labels import Example, finding_names
from triage_node.training.recipe import Recipe
from triage_node.words.dictionary import Dictionary
from triage_node.words.kernels import Floats
from triage_node.words.points import Projection, Sites
from triage_node.words.scale import Scale


@dataclass(frozen=True)
class PeerModel:
    encoder: PeerEncoder
    histograms: Floats
    svms: dict[str, CalibratedClassifierCV]

    def scores(self, paths: Sequence[Path]) -> dict[str, Floats]:
        matrix = _intersection(_encode(self.encoder, paths), self.histograms)
        return {name: svm.predict_proba(matrix)[:, 1] for name, svm in self.svms.items()}


def train_peer(examples: Sequence[Example], recipe: Recipe) -> PeerModel:
    paths, scales, names = [e.path for e in examples], recipe.scales, finding_names(examples)
    samples = _each(lambda n: sample_sites(scales, len(paths), paths[n], [n]), range(len(paths)))
    sites = map(joined, zip(*samples, strict=True))
    encoder = PeerEncoder([*map(_dictionary, scales, sites)])
    histograms = _encode(encoder, paths)
    matrix = _intersection(histograms, histograms)
    folds = PredefinedSplit(deal(examples, FOLDS, seed=0))
    answers = [[example.answers[name] for example in examples] for name in names]
    svms = _each(lambda yes: _svm(matrix, yes, recipe.findings.c, folds), answers)
    return PeerModel(encoder, histograms, dict(zip(names, svms, strict=True)))


def _each(work: Callable, items: Iterable) -> list:
    """An item to a core is quicker than all cores on each item. The libraries release the GIL."""

    def alone(item: object) -> object:
        with controller.limit(limits=1, user_api="openmp"):  # OpenMP's limit is each thread's own
            return work(item)

    controller = ThreadpoolController()
    with controller.limit(limits=1):
        return joblib.Parallel(-1, prefer="threads")(map(joblib.delayed(alone), items))


def _dictionary(scale: Scale, sites: Sites) -> Dictionary:
    pca = PCA(scale.components, svd_solver="covariance_eigh").fit(sites.descriptors)
    axes = np.float32(pca.components_.T / np.sqrt(pca.explained_variance_))
    projection = Projection(scale, axes, pca.mean_ @ axes, np.float32([0, 1]))
    means = KMeans(scale.words, init="random", n_init=1, max_iter=ROUNDS, random_state=0)
    return Dictionary(projection, means.fit(projection.points(sites)).cluster_centers_)


def _encode(encoder: PeerEncoder, paths: Sequence[Path]) -> Floats:
    return np.stack(_each(lambda path: encoder.encode(read_image(path)), paths))


def _intersection(rows: Floats, columns: Floats) -> Floats:
    """Σ min(x, y), for histograms that sum to 1."""
    return 1 - pairwise_distances(rows, columns, metric="manhattan", n_jobs=-1) / 2


def _svm(
    matrix: Floats, yes: Sequence[bool], grid: Sequence[float], folds: PredefinedSplit
) -> CalibratedClassifierCV:
    svm = SVC(kernel="precomputed", class_weight="balanced")
    search = GridSearchCV(svm, {"C": grid}, scoring="roc_auc", cv=folds, refit=False)
    svm.set_params(**search.fit(matrix, yes).best_params_)
    return CalibratedClassifierCV(svm, cv=folds, ensemble=False).fit(matrix, yes)
