"""One film gives one working image, however its pixels are stored."""

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid

from tests.films import chest, compressed, film
from tests.imaging.syntaxes import BY_DCMTK, BY_IMAGECODECS, LOSSY_BY_DCMTK, convert
from triage_node.imaging import TRANSFER_SYNTAXES, read_header, read_image


def eight_bits():
    return (chest() >> 4).astype(np.uint8)


def rgb(**attributes):
    colour = {"SamplesPerPixel": 3, "PhotometricInterpretation": "RGB", "PlanarConfiguration": 0}
    return film(np.dstack([eight_bits()] * 3), **colour | attributes)


def signed():
    return film(chest().astype(np.int16) - 2048)


KINDS = {"12 bits": film, "8 bits": lambda: film(eight_bits()), "signed": signed, "RGB": rgb}


def assert_alike(image, expected):
    assert image.shape == expected.shape
    assert np.abs(image - expected).mean() < 0.01


def test_every_syntax_that_is_offered_is_tested():
    assert {*BY_DCMTK, *LOSSY_BY_DCMTK, *BY_IMAGECODECS} == set(TRANSFER_SYNTAXES)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("syntax", "command"), BY_DCMTK.items(), ids=BY_DCMTK.values())
def test_lossless_conversion_changes_nothing(syntax, command, kind, read, tmp_path):
    path = convert(KINDS[kind](), command, tmp_path)
    assert read_header(path).file_meta.TransferSyntaxUID == syntax
    assert_array_equal(read_image(path), read(KINDS[kind]()))


@pytest.mark.parametrize("kind", ["12 bits", "8 bits", "RGB"])
@pytest.mark.parametrize("command", LOSSY_BY_DCMTK.values())
def test_lossy_conversion_changes_little(command, kind, plain, tmp_path):
    assert_alike(read_image(convert(KINDS[kind](), command, tmp_path)), plain)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("syntax", BY_IMAGECODECS, ids=lambda syntax: syntax.keyword)
def test_jpeg_2000_changes_nothing(syntax, kind, read):
    dataset = KINDS[kind]()
    stream = BY_IMAGECODECS[syntax](dataset.pixel_array)
    assert_array_equal(read(compressed(dataset, syntax, stream)), read(KINDS[kind]()))


@pytest.mark.parametrize("option", ["+ti", "+te", "+tb"])
def test_film_without_preamble_or_file_meta_is_read(option, plain, tmp_path):
    assert_array_equal(read_image(convert(film(), f"dcmconv -F {option}", tmp_path)), plain)


@pytest.mark.parametrize("seed", range(20))
def test_depth_sign_alignment_polarity_and_stray_bits_change_nothing(seed, read):
    random = np.random.default_rng(seed)
    bits = int(random.integers(8, 17))
    shift = int(random.integers(0, 17 - bits))
    is_signed, negative = (bool(flag) for flag in random.integers(0, 2, size=2))
    codes = eight_bits().astype(np.uint16) << (bits - 8)
    codes = (1 << bits) - 1 - codes if negative else codes
    codes ^= is_signed << (bits - 1)
    stray = random.integers(0, 65536, codes.shape, np.uint16) & ~np.uint16((1 << bits) - 1 << shift)
    dataset = film(
        codes << shift | stray,
        BitsStored=bits,
        HighBit=bits - 1 + shift,
        PixelRepresentation=int(is_signed),
        PhotometricInterpretation="MONOCHROME1" if negative else "MONOCHROME2",
    )
    assert_allclose(read(dataset), read(film(eight_bits())), atol=1e-5)


def test_thirty_two_bit_cells_are_read(read, plain):
    assert_allclose(read(film(chest().astype(np.uint32) << 12)), plain, atol=1e-5)


def test_lossy_overshoot_does_not_turn_white_to_black(read):
    pixels = np.minimum(chest() // 3, 1023)
    stream = imagecodecs.jpeg8_encode(pixels, level=90, bitspersample=12)
    assert imagecodecs.jpeg8_decode(stream).max() > 1023
    image = read(compressed(film(pixels, BitsStored=10, HighBit=9), uid.JPEGExtended12Bit, stream))
    assert np.abs(image - read(film(pixels))).max() < 0.2


def test_grey_stored_as_colour_is_grey(read):
    grey, neutral = eight_bits(), np.full_like(eight_bits(), 128)
    pairs = np.dstack([grey[:, ::2], grey[:, 1::2], neutral[:, ::2], neutral[:, ::2]])
    palette = {}
    for colour in ("Red", "Green", "Blue"):
        palette[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        palette[f"{colour}PaletteColorLookupTableData"] = (
            ~np.arange(256, dtype="u2") << 8
        ).tobytes()
    for dataset in (
        rgb(),
        rgb(PlanarConfiguration=1, PixelData=grey.tobytes() * 3),
        rgb(
            PhotometricInterpretation="YBR_FULL",
            PixelData=np.dstack([grey, neutral, neutral]).tobytes(),
        ),
        rgb(PhotometricInterpretation="YBR_FULL_422", PixelData=pairs.tobytes()),
        film(~grey, PhotometricInterpretation="PALETTE COLOR", **palette),
    ):
        assert_allclose(read(dataset), read(film(grey)), atol=1e-5)


@pytest.mark.parametrize(
    "encode",
    [
        lambda: imagecodecs.png_encode(chest() << 4),
        lambda: imagecodecs.png_encode(eight_bits()),
        lambda: imagecodecs.png_encode(np.dstack([eight_bits()] * 2)),
        lambda: imagecodecs.png_encode(np.dstack([eight_bits()] * 4)),
        lambda: imagecodecs.jpeg8_encode(eight_bits(), level=95),
        lambda: imagecodecs.jpeg8_encode(np.dstack([eight_bits()] * 3), level=95),
    ],
    ids=["PNG 16", "PNG 8", "PNG alpha", "PNG RGBA", "JPEG", "JPEG RGB"],
)
def test_picture_file_gives_the_image_of_its_dicom(encode, plain, tmp_path):
    (tmp_path / "picture").write_bytes(encode())
    assert_alike(read_image(str(tmp_path / "picture")), plain)
