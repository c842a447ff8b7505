"""What cannot be read rightly is refused, with the reason."""

import struct

import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from tests.films import chest, compressed, film, save
from triage_node.imaging import UnreadableFilmError, limits, read_film, read_header

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pydicom's, of damaged files

STREAMS = {
    uid.JPEGExtended12Bit: lambda: imagecodecs.jpeg8_encode(chest(), level=95, bitspersample=12),
    uid.JPEGLosslessSV1: lambda: imagecodecs.jpeg8_encode(chest(), lossless=True, bitspersample=12),
    uid.JPEGLSLossless: lambda: imagecodecs.jpegls_encode(chest()),
    uid.JPEG2000Lossless: lambda: imagecodecs.jpeg2k_encode(chest(), codecformat="j2k"),
    uid.HTJ2KLossless: lambda: imagecodecs.htj2k_encode(chest(), reversible=True),
}


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"], ids=["open", "closed"])
@pytest.mark.parametrize("share", [0.5, 0.98])
@pytest.mark.parametrize("syntax", STREAMS, ids=lambda syntax: syntax.keyword)
def test_cut_code_stream_is_refused(syntax, share, ending, read):
    stream = STREAMS[syntax]()
    read(compressed(film(), syntax, stream))
    with pytest.raises(UnreadableFilmError, match=r"cut short|damaged"):
        read(compressed(film(), syntax, stream[: int(share * len(stream))] + ending))


def test_stream_that_lacks_its_last_tiles_is_refused(read):
    stream = bytes(imagecodecs.htj2k_encode(chest(), reversible=True, tile=(128, 128)))
    read(compressed(film(), uid.HTJ2KLossless, stream))
    cut = stream[: stream.index(b"\xff\x90\x00\x0a\x00\x0c")] + b"\xff\xd9"
    with pytest.raises(UnreadableFilmError, match="cut short"):
        read(compressed(film(), uid.HTJ2KLossless, cut))


def test_stream_in_countless_precincts_is_not_decoded(read):
    stream = bytes(STREAMS[uid.JPEG2000Lossless]())
    at = stream.index(b"\xff\x52\x00\x0c")
    sizes = b"\x11" * (stream[at + 9] + 1)
    style = b"\xff\x52" + struct.pack(">HB", 12 + len(sizes), 1) + stream[at + 5 : at + 14] + sizes
    with pytest.raises(UnreadableFilmError, match="too many tiles or precincts"):
        read(compressed(film(), uid.JPEG2000Lossless, stream[:at] + style + stream[at + 14 :]))


def test_cut_run_length_stream_is_refused(read):
    dataset = film()
    dataset.compress(uid.RLELossless)
    stream = dataset.PixelData[20:]
    read(compressed(film(), uid.RLELossless, stream))
    with pytest.raises(UnreadableFilmError, match=r"cut short|damaged"):
        read(compressed(film(), uid.RLELossless, stream[:-2000]))


def test_whole_jpeg_that_ends_in_mid_grey_is_read(read):
    pixels = np.pad(chest(), ((0, 64), (0, 0)), constant_values=2048)
    stream = imagecodecs.jpeg8_encode(pixels, level=95, bitspersample=12)
    assert read(compressed(film(pixels), uid.JPEGExtended12Bit, stream)).shape[0] == 1024


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"PixelData": chest().tobytes()[:-2]}, "cut short: 448958 of 448960 bytes"),
        ({"PixelData": None}, "no pixel data"),
        ({"PixelData": bytes(chest().nbytes)}, "blank"),
        ({"NumberOfFrames": 2}, "several frames"),
        ({"Rows": 60000, "Columns": 60000}, "limit of 64 megapixels"),
        ({"Rows": 8}, "too small"),
        ({"BitsAllocated": 1}, "not supported"),
        ({"PhotometricInterpretation": None}, "polarity is unknown"),
    ],
)
def test_refusal_gives_its_cause(attributes, reason, read):
    with pytest.raises(UnreadableFilmError, match=reason):
        read(film(**attributes))


def test_unknown_syntax_is_refused(read):
    with pytest.raises(UnreadableFilmError, match="transfer syntax is not supported"):
        read(compressed(film(), uid.MPEG2MPML, b"video"))


def test_stream_of_another_size_than_its_header_is_refused(read):
    stream = STREAMS[uid.JPEGLSLossless]()
    with pytest.raises(UnreadableFilmError, match="not of the size"):
        read(compressed(film(Rows=400), uid.JPEGLSLossless, stream))


@pytest.mark.parametrize("syntax", STREAMS, ids=lambda syntax: syntax.keyword)
def test_stream_that_declares_a_vast_image_is_not_decoded(syntax, read):
    stream = STREAMS[syntax]()
    stream = stream.replace(struct.pack(">HH", 488, 460), struct.pack(">HH", 60000, 60000), 1)
    stream = stream.replace(struct.pack(">II", 460, 488), struct.pack(">II", 60000, 60000), 1)
    with pytest.raises(UnreadableFilmError, match="megapixels"):
        read(compressed(film(), syntax, stream))


def test_file_over_the_limit_is_refused_unread(tmp_path):
    with save(film(), tmp_path / "film").open("ab") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(UnreadableFilmError, match="limit of 256 MiB"):
        read_film(tmp_path / "film")


def test_file_that_inflates_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    dataset = film(np.zeros((1024, 1024), np.uint16))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    with pytest.raises(UnreadableFilmError, match="limit of 1 MiB"):
        read_header(save(dataset, tmp_path / "film"))


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.jpeg8_encode])
def test_cut_picture_file_is_refused(encode, tmp_path):
    (tmp_path / "picture").write_bytes(encode((chest() >> 4).astype(np.uint8))[:-500])
    with pytest.raises(UnreadableFilmError, match="cut short"):
        read_film(tmp_path / "picture")


@pytest.mark.parametrize("reader", [read_film, read_header])
def test_missing_or_foreign_file_is_refused_without_its_path(reader, tmp_path):
    path = tmp_path / "patient-name.dcm"
    with pytest.raises(
        UnreadableFilmError, match=r"^the file cannot be opened: No such file[^/]*$"
    ):
        reader(path)
    path.write_text("hello")
    with pytest.raises(UnreadableFilmError, match=r"^the file is not DICOM, PNG or JPEG$"):
        reader(path)


def test_damaged_file_gives_an_image_or_a_reason_without_patient_data(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "film"
    whole = save(film(chest(64, 64), PatientName="SECRET^SECRET"), path).read_bytes()
    reasons = set()
    for _ in range(300):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(132, 800, size=3)] = random.integers(0, 256, size=3)
        path.write_bytes(damaged)
        try:
            assert np.isfinite(read_film(path).image).all()
        except UnreadableFilmError as error:
            reasons.add(str(error))
    assert len(reasons) > 3
    assert not any("SECRET" in reason for reason in reasons)
