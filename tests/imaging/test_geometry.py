import cv2
import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.films import chest, film
from triage_node.imaging import to_jpeg

ROWS, COLUMNS = chest().shape
TOP, LEFT = 60, 110


def framed(surround):
    """The chest, set off-centre in a larger image."""
    pixels = np.broadcast_to(surround, (700, 700)).astype(np.uint16)
    pixels[TOP : TOP + ROWS, LEFT : LEFT + COLUMNS] = chest()
    return pixels


def noise(low, high):
    return np.random.default_rng(0).integers(low, high + 1, (700, 700))


@pytest.mark.parametrize("size", [(244, 230), (1024, 965), (1955, 1841), (3001, 2829)])
def test_working_image_has_one_form_whatever_the_size_of_the_film(size, read, plain):
    image = read(film(chest(*size)))
    assert (image.dtype, image.flags.c_contiguous) == (np.float32, True)
    assert (image.min(), image.max()) == (0, 1)
    assert image.shape == (1024, pytest.approx(965, abs=3))
    assert np.abs(cv2.resize(image, plain.shape[::-1]) - plain).mean() < 0.02


def test_burnt_in_text_does_not_set_the_grey_range(read):
    dim = chest() // 4
    marked = dim.copy()
    marked[20:35, 20:60] = 4095
    assert np.median(np.abs(read(film(marked)) - read(film(dim)))) < 0.02


@pytest.mark.parametrize(
    ("orientation", "turn"),
    [
        ("L\\F", lambda pixels: pixels),
        ("R\\F", np.fliplr),
        ("L\\H", np.flipud),
        ("R\\H", lambda pixels: np.rot90(pixels, 2)),
        ("F\\R", np.rot90),
        ("H\\L", lambda pixels: np.rot90(pixels, -1)),
        ("F\\L", np.transpose),
        ("H\\R", lambda pixels: np.rot90(pixels, 2).T),
        ("RA\\FP", np.fliplr),
        ("A\\H", np.flipud),
        ("R\\L", lambda pixels: pixels),
        ("R", lambda pixels: pixels),
        ("R\\", lambda pixels: pixels),
    ],
)
def test_film_is_turned_as_patient_orientation_declares(orientation, turn, read, plain):
    image = read(film(turn(chest()), PatientOrientation=orientation))
    assert image.flags.c_contiguous
    assert_allclose(image, plain, atol=1e-3)


@pytest.mark.parametrize(
    "attributes",
    [
        {"PixelSpacing": [0.2, 0.1]},
        {"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.2, 0.1]},
        {"PixelAspectRatio": [2, 1]},
    ],
    ids=" ".join,
)
def test_pixels_are_made_square(attributes, read, plain):
    image = read(film(chest().repeat(2, axis=1), **attributes))
    assert image.shape == plain.shape
    assert np.abs(image - plain).mean() < 0.005


@pytest.mark.parametrize("grey", [0, 2000, 4095])
def test_flat_frame_changes_nothing(grey, read, plain):
    assert_array_equal(read(film(framed(grey))), plain)


def test_noisy_collimation_with_a_marker_in_it_changes_nothing(read, plain):
    pixels = framed(noise(3950, 4095))
    pixels[20:32, 30:42] = 0
    assert_array_equal(read(film(pixels)), plain)


def test_rectangular_shutter_hides_what_is_behind_it(read, plain):
    dataset = film(
        framed(noise(0, 4095)),
        ShutterShape="RECTANGULAR",
        ShutterLeftVerticalEdge=LEFT + 1,
        ShutterRightVerticalEdge=LEFT + COLUMNS,
        ShutterUpperHorizontalEdge=TOP + 1,
        ShutterLowerHorizontalEdge=TOP + ROWS,
    )
    assert_array_equal(read(dataset), plain)


def test_polygonal_shutter_hides_what_is_behind_it(read, plain):
    top, left, bottom, right = TOP + 1, LEFT + 1, TOP + ROWS, LEFT + COLUMNS
    dataset = film(
        framed(noise(0, 4095)),
        ShutterShape="POLYGONAL",
        VerticesOfThePolygonalShutter=[top, left, top, right, bottom, right, bottom, left],
    )
    assert_array_equal(read(dataset), plain)


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_corners_of_a_circular_shutter_are_black(photometric, read):
    shutter = {"CenterOfCircularShutter": [300, 340], "RadiusOfCircularShutter": 220}
    dataset = film(framed(noise(0, 4095)), ShutterShape="CIRCULAR", **shutter)
    dataset.PhotometricInterpretation = photometric
    image = read(dataset)
    assert image.shape == (1024, 1024)
    assert image[:100, :100].max() == image[-100:, -100:].max() == 0


def test_range_of_padding_is_removed(read):
    pixels = framed(noise(0, 150)).astype(np.int16)
    dataset = film(np.where(pixels > 150, pixels // 16, pixels - 2048))
    dataset.add_new("PixelPaddingValue", "SS", -2048)
    dataset.add_new("PixelPaddingRangeLimit", "US", 65536 - 1898)
    assert_allclose(read(dataset), read(film(chest() // 16)), atol=1e-5)


def test_padding_in_a_corner_is_black(read):
    dataset = film(np.where(np.tri(ROWS, COLUMNS, -400), 4095, chest()))
    dataset.add_new("PixelPaddingValue", "US", 4095)
    assert read(dataset)[-40:, :40].max() == 0


def test_shutter_that_hides_the_whole_film_is_ignored(read, plain):
    dataset = film(ShutterShape="RECTANGULAR", ShutterRightVerticalEdge=0)
    assert_array_equal(read(dataset), plain)


def test_copy_for_display_keeps_shape_and_greys(plain):
    copy = imagecodecs.jpeg8_decode(to_jpeg(plain, 256))
    assert copy.shape == (256, 241)
    assert copy.mean() / 255 == pytest.approx(plain.mean(), abs=0.005)
