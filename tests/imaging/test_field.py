"""A wide surround that is not flat is cropped to the collimator's field."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.films import chest
from triage_node.imaging.field import exposed_field
from triage_node.imaging.frame import Part

FIELD = chest(800, 760)[40:-40, 60:-60]  # without the film's own collimation


def field_of(pixels):
    return exposed_field(Part(pixels)).pixels


def collimated(grey=3950, noise=40, shade=0, tilt=0, penumbra=0, widths=((110, 150), (160, 90))):
    inside = np.pad(np.ones(FIELD.shape), widths)
    picture = np.pad(FIELD, widths, mode="edge").astype(float)
    rows, columns = inside.shape
    turn = cv2.getRotationMatrix2D((columns / 2, rows / 2), tilt, 1)
    inside, picture = (cv2.warpAffine(each, turn, (columns, rows)) for each in (inside, picture))
    if penumbra:
        inside = cv2.GaussianBlur(inside, (0, 0), penumbra)
    surround = np.random.default_rng(0).normal(grey, noise, inside.shape)
    surround -= shade * np.add.outer(np.linspace(0, 0.5, rows), np.linspace(0, 0.5, columns))
    return (inside * picture + (1 - inside) * surround).clip(0, 4095).round().astype(np.uint16)


@pytest.mark.parametrize(
    "surround",
    [
        {"noise": 200},
        {"shade": 900},
        {"grey": 150},
        {"noise": 200, "widths": ((300, 0), (0, 0))},
    ],
    ids=["noisy", "shaded", "dark", "on one side"],
)
def test_field_with_sharp_edges_is_cut_out_exactly(surround):
    assert_array_equal(field_of(collimated(**surround)), FIELD)


@pytest.mark.parametrize("tilt", [-6, 2, 4.5])
def test_tilted_field_is_set_square(tilt):
    field = field_of(collimated(tilt=tilt))
    assert field.shape == pytest.approx(FIELD.shape, abs=8)
    assert cv2.absdiff(cv2.resize(field, FIELD.shape[::-1]), FIELD).mean() < 40


def test_penumbra_goes_with_the_surround():
    lost = np.subtract(FIELD.shape, field_of(collimated(grey=150, penumbra=4)).shape)
    assert lost.min() >= 8
    assert lost.max() <= 24


def test_chest_whose_lower_half_is_white_is_left_whole():
    fluid = np.clip((np.arange(len(FIELD)) - 360) / 60, 0, 1)[:, None]
    pixels = (FIELD * (1 - fluid) + 3600 * fluid).astype(np.uint16)
    assert field_of(pixels).shape == FIELD.shape


def test_side_of_a_limb_is_not_taken_for_an_edge():
    limb = np.clip(1 - np.linspace(-5, 5, 600) ** 2, 0, 1)
    assert field_of(np.tile(3000 * limb, (700, 1)).astype(np.uint16)).shape == (700, 600)
