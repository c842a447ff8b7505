import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.words import formulas
from triage_node.words.scale import Scale

PAPER = Scale(size=256)


def assert_follows_the_formulas(dictionary, level):
    points, varied = formulas.points(dictionary.projection, level)
    distances = formulas.squared_distances(points, dictionary.words.astype(float))
    bag = dictionary.bag(level, residuals=True)

    assert np.array_equal(bag.nearest >= 0, varied)
    found = bag.nearest[varied]
    # Where two words are as good as equally near, rounding may choose either.
    excess = distances[np.arange(len(found)), found] - distances.min(axis=1, initial=np.inf)
    assert excess.max(initial=0) < 0.02
    assert np.array_equal(bag.counts, np.bincount(found, minlength=len(dictionary.words)))
    residuals = np.zeros(dictionary.words.shape)
    np.add.at(residuals, found, points - dictionary.words[found])
    np.testing.assert_allclose(bag.residuals, residuals, atol=0.05, rtol=1e-3)
    return np.count_nonzero(found != distances.argmin(axis=1)) / max(1, len(found))


@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"noise_floor": 0.03, "components": 14, "words": 2000},
        {"descriptor": "raw"},
        {"density": 4},
        {"mean_grey": True, "words": 700},
        {"position_weight": 0, "words": 33},
        {"position_weight": 20, "patch": 5},
    ],
    ids=str,
)
def test_words_are_those_of_the_formulas(choices):
    random = np.random.default_rng(1)
    dictionary = formulas.dictionary(Scale(size=256, **choices), random)
    assert assert_follows_the_formulas(dictionary, formulas.terrain((150, 181), random)) < 0.005


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 90), st.integers(1, 90), st.integers(0, 999))
def test_an_image_of_any_shape_follows_the_formulas(rows, columns, seed):
    random = np.random.default_rng(seed)
    level = formulas.terrain((rows, columns), random)
    level[: rows // 3] = 0.7
    assert_follows_the_formulas(formulas.dictionary(PAPER, random), level)


def test_faint_detail_on_a_bright_16_bit_film_is_not_lost_to_cancellation():
    random = np.random.default_rng(2)
    level = ((65000 + random.integers(0, 3, (64, 64))) / 65535).astype(np.float32)
    assert assert_follows_the_formulas(formulas.dictionary(PAPER, random), level) < 0.005


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 processors")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx2,+fma"), ("x86-64", "")])
def test_kernels_compiled_without_avx512_follow_the_formulas(cpu, features, pytestconfig):
    check = (
        "from tests.words.test_dictionary import test_words_are_those_of_the_formulas as test\n"
        "from triage_node.words.lanes import REGISTER\n"
        "assert REGISTER == 8\n"
        "test({})\n"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    subprocess.run(
        [sys.executable, "-c", check], env=environment, cwd=pytestconfig.rootpath, check=True
    )
