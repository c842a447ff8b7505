import numpy as np
import pytest

from tests.words import formulas
from triage_node.words.encoder import Encoder
from triage_node.words.scale import Scale


@pytest.fixture(scope="module")
def encoder():
    random = np.random.default_rng(0)
    scales = [Scale(size=128, words=50), Scale(size=32, words=20)]
    return Encoder(tuple(formulas.dictionary(scale, random) for scale in scales), residuals=True)


@pytest.fixture
def image():
    return formulas.terrain((128, 96), np.random.default_rng(1))


def test_histogram_joins_the_shares_of_each_scale(encoder, image):
    levels = [image, image.reshape(32, 4, 24, 4).mean(axis=(1, 3))]
    shares = []
    for dictionary, level in zip(encoder.dictionaries, levels, strict=True):
        points, _ = formulas.points(dictionary.projection, level)
        nearest = formulas.squared_distances(points, dictionary.words).argmin(axis=1)
        shares.append(np.bincount(nearest, minlength=len(dictionary.words)) / len(nearest) / 2)
    encoding = encoder.encode(image)
    assert np.abs(encoding.histogram - np.concatenate(shares)).sum() < 0.003
    assert np.linalg.norm(encoding.residuals) == pytest.approx(1, abs=1e-4)


def test_brightness_and_contrast_do_not_change_the_paper_s_histogram(encoder, image):
    histograms = [encoder.encode(each).histogram for each in (image, image / 4 + 0.5)]
    assert np.abs(histograms[0] - histograms[1]).sum() < 0.003


def test_flat_image_has_no_words(encoder):
    encoding = encoder.encode(np.full((128, 128), 0.3, np.float32))
    assert not encoding.histogram.any()
    assert not encoding.residuals.any()


def test_identity_follows_the_words(encoder):
    assert encoder.identity == Encoder(encoder.dictionaries, residuals=False).identity
    assert encoder.identity != Encoder(encoder.dictionaries[::-1], residuals=True).identity


@pytest.mark.parametrize("bad", [np.zeros((8, 8, 3)), np.zeros((0, 8)), np.full((64, 64), np.nan)])
def test_what_is_no_image_is_refused(encoder, bad):
    with pytest.raises(ValueError, match="an image"):
        encoder.encode(bad)
