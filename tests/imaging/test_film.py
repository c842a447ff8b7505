import numpy as np
import pytest
from pydicom import uid
from pydicom.data import get_testdata_file

from tests.films import film, save
from tests.needs import data
from triage_node.imaging import UnreadableFilmError, find_films, read_film, read_header, read_image

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value")


@pytest.mark.parametrize(
    ("attributes", "years"),
    [
        ({"PatientAge": "047Y", "PatientBirthDate": "20200101"}, 47),
        ({"PatientAge": "018M"}, 1.5),
        ({"PatientAge": "000D"}, 0),
        ({"PatientAge": "000Y"}, None),
        ({"PatientAge": "999Y"}, None),
        ({"PatientAge": "old", "PatientBirthDate": "2014.03.01"}, 10),
        ({"PatientBirthDate": "20300101"}, None),
        ({"PatientBirthDate": "00000000"}, None),
        ({}, None),
    ],
)
def test_age_is_stated_or_comes_from_the_dates(attributes, years, tmp_path):
    age = read_film(save(film(**attributes), tmp_path / "film")).age_years
    assert age == pytest.approx(years, abs=0.01)


@pytest.mark.parametrize(
    ("attributes", "raw"),
    [
        ({"PresentationIntentType": "FOR PROCESSING"}, True),
        ({"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}, True),
        ({"SOPClassUID": uid.DigitalXRayImageStorageForPresentation}, False),
    ],
)
def test_raw_film_is_marked(attributes, raw, tmp_path):
    assert read_film(save(film(**attributes), tmp_path / "film")).for_processing is raw


def test_header_has_no_pixels(tmp_path):
    header = read_header(save(film(), tmp_path / "film"))
    assert header.PatientID == "P1"
    assert "PixelData" not in header


def test_folders_are_searched_in_order_for_what_may_be_a_film(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / ".cache").mkdir()
    for name in ("b", "a/IM1", "DICOMDIR", ".hidden.dcm", ".cache/IM2"):
        save(film(), tmp_path / name)
    for name in ("labels.csv", "README", "broken.DCM"):
        (tmp_path / name).write_text("file,effusion")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    found = find_films([tmp_path / "missing", str(tmp_path), tmp_path / "README"])
    names = [path.relative_to(tmp_path).as_posix() for path in found]
    assert names == ["missing", "a/IM1", "b", "broken.DCM", "README"]


def test_real_film_is_the_same_compressed_or_not():
    paths = (get_testdata_file(name, download=False) for name in ("RG1_UNCR.dcm", "RG1_J2KR.dcm"))
    assert np.array_equal(*map(read_image, paths))


@pytest.mark.parametrize(
    ("name", "bone", "air"),
    [
        ("canon-chest-j2k.dcm", (0.6, 0.5), (0.4, 0.3)),
        ("fuji-chest-no-file-meta.dcm", (0.7, 0.55), (0.5, 0.25)),
        ("fuji-hip-jpeg12-odd-scan-header.dcm", (0.4, 0.2), (0.9, 0.5)),
        ("fuji-hip-jpegls.dcm", (0.4, 0.2), (0.9, 0.5)),
        ("modality-lut-jpeg-lossless.dcm", (0.6, 0.5), (0.95, 0.2)),
        ("pelvis-rgb-j2k.dcm", (0.15, 0.5), (0.95, 0.5)),
    ],
)
def test_film_from_real_equipment_is_read_with_bone_bright(name, bone, air):
    image = read_image(data(f"dicom/{name}"))

    def grey(place):
        row, column = (np.array(place) * image.shape).astype(int)
        return image[row - 20 : row + 20, column - 20 : column + 20].mean()

    assert grey(bone) > grey(air) + 0.2


def test_real_film_with_a_damaged_stream_is_refused():
    with pytest.raises(UnreadableFilmError, match="damaged"):
        read_image(data("dicom/canon-chest-j2k-short-stream.dcm"))
