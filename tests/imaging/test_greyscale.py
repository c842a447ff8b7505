import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydicom import Dataset, uid

from tests.films import chest, film, save
from triage_node.imaging import UnreadableFilmError, read_image

RAMP = np.arange(4096, dtype=np.uint16)
SHUFFLE = np.random.default_rng(0).permutation(RAMP)
UNSHUFFLE = np.argsort(SHUFFLE).astype(np.uint16)


def lut(table, first=0, vr="OW", count=None):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [count or len(table) % 65536, first, 8 * table.itemsize])
    item.add_new("LUTData", vr, table.tobytes() if vr == "OW" else table.tolist())
    return [item]


def test_bone_is_bright_and_lung_is_dark(plain):
    spine, lung = plain[600:800, 450:520], plain[250:350, 230:330]
    assert spine.mean() > 0.8 > 0.6 > lung.mean()


@pytest.mark.parametrize(
    "attributes",
    [
        {"PhotometricInterpretation": "MONOCHROME1"},
        {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
        {"PresentationLUTShape": "INVERSE"},
        {"RescaleSlope": -2, "RescaleIntercept": 9000},
        {"ModalityLUTSequence": lut(RAMP[::-1])},
        {"VOILUTSequence": lut(RAMP[::-1], vr="US")},
    ],
    ids=" ".join,
)
def test_negative_is_inverted_once(attributes, read, plain):
    assert_allclose(read(film(4095 - chest(), **attributes)), plain, atol=1e-5)


@pytest.mark.parametrize(
    "attributes",
    [
        {"WindowCenter": 1000, "WindowWidth": 400},
        {"WindowCenter": [2000, 90], "WindowWidth": [4000, 10]},
        {"WindowCenter": 0, "WindowWidth": 0, "VOILUTFunction": "SIGMOID"},
        {"RescaleSlope": 0.25, "RescaleIntercept": -1024},
        {"RescaleSlope": 0},
        {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "IDENTITY"},
        {"VOILUTSequence": []},
        {"VOILUTSequence": lut(np.arange(65536, dtype=np.uint16))},
    ],
    ids=" ".join,
)
def test_linear_or_broken_transform_changes_nothing(attributes, read, plain):
    assert_allclose(read(film(**attributes)), plain, atol=1e-5)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_modality_lut_comes_before_voi_lut(syntax, read, plain):
    dataset = film(
        4095 - SHUFFLE[chest()],
        ModalityLUTSequence=lut(RAMP[::-1] + 100),
        VOILUTSequence=lut(UNSHUFFLE, first=100),
    )
    dataset.file_meta.TransferSyntaxUID = syntax
    assert_allclose(read(dataset), plain, atol=1e-5)


def test_lut_may_start_below_zero(read, plain):
    pixels = SHUFFLE[chest()].astype(np.int16) - 2048
    dataset = film(pixels, ModalityLUTSequence=lut(UNSHUFFLE, first=65536 - 2048))
    assert_allclose(read(dataset), plain, atol=1e-5)


def test_lut_may_have_entries_of_one_byte(read):
    table = (RAMP >> 4).astype(np.uint8)
    assert_allclose(read(film(VOILUTSequence=lut(table))), read(film(table[chest()])), atol=1e-5)


def test_sigmoid_window_is_applied(read):
    shown = 4095 / (1 + np.exp(-4 * (chest() - 2200.0) / 2500))
    dataset = film(WindowCenter=2200, WindowWidth=2500, VOILUTFunction="SIGMOID")
    assert_allclose(read(dataset), read(film(shown.round().astype(np.uint16))), atol=1e-3)


def test_film_with_half_a_lut_is_refused(read):
    with pytest.raises(UnreadableFilmError, match="lookup table is cut short"):
        read(film(VOILUTSequence=lut(RAMP[:2048], count=4096)))


@pytest.mark.parametrize("content", [b"\xfe\xff\x00", b"not a sequence of items!"])
def test_film_with_a_malformed_lut_sequence_is_refused(content, tmp_path):
    dataset = film()
    dataset.add_new("VOILUTSequence", "OB", content)
    path = save(dataset, tmp_path / "film")
    path.write_bytes(path.read_bytes().replace(b"\x10\x30OB", b"\x10\x30SQ", 1))
    with pytest.raises(UnreadableFilmError, match="lookup table is malformed"):
        read_image(path)


@pytest.mark.parametrize(
    "attributes",
    [
        {"WindowCenter": 2000, "WindowWidth": 900},
        {"WindowCenter": [9, 2000], "WindowWidth": [0, 900]},
        {"WindowCenter": [90, 2000], "WindowWidth": [40, 900]},
        {"WindowCenter": 0, "WindowWidth": 1800, "RescaleSlope": 2, "RescaleIntercept": -4000},
    ],
    ids=["alone", "after a broken one", "after an empty one", "rescaled"],
)
def test_window_keeps_bare_beam_and_labels_from_taking_the_grey_range(attributes, read):
    def marked(beam, label):
        pixels = chest() // 4 + 1500
        pixels[20:80, 20:80], pixels[20:80, -80:-20] = beam, label
        return pixels

    image = read(film(marked(0, 4095), **attributes))
    assert np.abs(image - read(film(marked(1550, 2450)))).mean() < 0.005


@pytest.mark.parametrize("centre", [1500, 2500, 3200])
def test_window_that_shows_much_of_the_chest_clips_none_of_the_rest(centre, read, plain):
    assert_allclose(read(film(WindowCenter=centre, WindowWidth=2000)), plain, atol=1e-5)
