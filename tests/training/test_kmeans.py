import numpy as np
import pytest
from sklearn.cluster import KMeans

from triage_node.training.kmeans import k_means


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("copies", [0, 200], ids=["distinct", "with unused centres"])
def test_centres_are_those_of_scikit_learn(seed, copies):
    points = np.random.default_rng(seed).normal(50, 1, (700, 5)).astype(np.float32)
    points[:copies] = 50
    theirs = KMeans(20, init="random", n_init=1, max_iter=4, random_state=seed).fit(points)
    np.testing.assert_allclose(k_means(points, 20, 4, seed), theirs.cluster_centers_, atol=1e-3)


def test_fewer_distinct_points_than_centres_are_all_found():
    points = np.repeat(np.eye(3, dtype=np.float32), 10, axis=0)
    centres = k_means(points, 8, 5, seed=0)
    assert np.isfinite(centres).all()
    assert np.abs(points[:, None] - centres).sum(axis=2).min(axis=1).max() < 1e-5
