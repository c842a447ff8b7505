import platform

import cv2
import numpy as np
import pytest

from triage_node.imaging.working import SIDE, _shrink

# Elsewhere OpenCV is compiled to fuse its multiplications and additions.
TOLERANCE = 0 if platform.machine() == "x86_64" else 1


def assert_shrinks_as_opencv_does(pixels, rows, columns):
    expected = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(_shrink(pixels, rows, columns), expected, rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32])
def test_any_crop_shrinks_as_opencv_does(kind):
    random = np.random.default_rng(0)
    pixels = random.integers(0, 65536, (200, 200)).astype(kind)
    for _ in range(300):
        height, width = random.integers(1, 200, 2)
        rows, columns = map(int, random.integers(1, [height + 1, width + 1]))
        assert_shrinks_as_opencv_does(pixels[1 : height + 1, 1 : width + 1], rows, columns)


@pytest.mark.parametrize("shape", [(1025, 900), (2048, 1536), (2049, 1800), (3072, 2500)])
def test_film_shrinks_to_the_same_bits_so_that_stored_digests_still_match(shape):
    pixels = np.random.default_rng(0).integers(0, 65536, shape, np.uint16)
    assert_shrinks_as_opencv_does(pixels, SIDE, round(shape[1] * SIDE / shape[0]))
