"""Films as equipment sends them, through a real node to the report that its PACS receives."""

import imagecodecs
import numpy as np
import pytest
from pydicom import dcmread, dcmwrite, uid
from pydicom.datadict import dictionary_VR
from pydicom.filereader import read_file_meta_info
from pynetdicom import AE, _config

from tests.delivery.validity import faults
from tests.films import chest, compressed, film, save
from tests.imaging.syntaxes import BY_DCMTK, BY_IMAGECODECS, LOSSY_BY_DCMTK, convert
from tests.needs import data
from tests.nodes import LOOPBACK, Node, Pacs
from triage_node.delivery import codes
from triage_node.delivery.content import find
from triage_node.imaging import TRANSFER_SYNTAXES
from triage_node.imaging.header import read_dicom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pydicom's, of malformed values

NAMES = {
    "ISO_IR 100": ("Buc^Jérôme", "latin-1"),
    "ISO_IR 126": ("Διονυσιος", "iso8859-7"),
    "ISO_IR 138": ("שרון^דבורה", "iso8859-8"),
    "ISO_IR 148": ("Çavuşoğlu^Ayşe", "iso8859-9"),
    "ISO_IR 166": ("นามสกุล^ชื่อ", "tis-620"),
    "ISO_IR 203": ("Œuvrard^Šárka", "iso8859-15"),
    "ISO_IR 13": ("ﾔﾏﾀﾞ^ﾀﾛｳ", "shift-jis"),
    "ISO_IR 192": ("𠮷田^太郎", "utf-8"),
    "GBK": ("Wang^Xiao=王^乗乛", "gbk"),  # second bytes that are \ and ^ in ASCII
    "\\ISO 2022 IR 87": ("Yamamoto^Ma=山本^ま周", "iso2022-jp"),  # with \, ^ and =
    "\\ISO 2022 IR 58": ("Zhang=张", b"Zhang=\x1b$)A\xd5\xc5"),
    "\\ISO 2022 IR 149": ("Hong=홍", b"Hong=\x1b$)C\xc8\xab"),
    "ISO IR 144": ("Иванов^Пётр", "iso8859-5"),  # misspelt
    "": ("Müller^Jörg", "latin-1"),  # undeclared
}


class Site:
    def __init__(self, node, pacs):
        self.node, self.pacs, self.file = node, pacs, node.folder / "film"

    def send(self, path):
        """Send a file's bytes as they are, offering only its own syntax."""
        meta = read_file_meta_info(path)
        ae = AE("MODALITY")
        ae.add_requested_context(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID)
        association = ae.associate(LOOPBACK, self.node.port, ae_title="TRIAGE")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)
            status = association.send_c_store(path)
        association.release()
        return status

    def report_on(self, dataset, path=None):
        assert self.send(path or save(dataset, self.file)).Status == 0
        (report,) = self.pacs.reports_on(dataset)
        return report

    def faults(self, report):
        path = self.node.folder / "report"
        dcmwrite(path, report, implicit_vr=False, little_endian=True)
        return faults(dcmread(path, force=True))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        Pacs() as pacs,
        Node(tmp_path_factory.mktemp("node"), pacs=[pacs.address], quiet_seconds=0.1) as node,
    ):
        yield Site(node, pacs)


def scores(report):
    def first(group, concept):
        return next(find(group, concept))

    return {
        first(group, codes.TRACKING_ID).TextValue: float(
            first(group, codes.PROBABILITY).MeasuredValueSequence[0].NumericValue
        )
        for group in find(report, codes.MEASUREMENT_GROUP)
    }


def large():
    return chest(1024, 964)


@pytest.fixture(scope="module")
def same_scores(site):
    expected = scores(site.report_on(film(large())))
    assert expected
    return pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("syntax", TRANSFER_SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_film_scores_the_same_from_a_sender_of_one_syntax(syntax, site, same_scores, tmp_path):
    dataset = film(large())
    if encode := BY_IMAGECODECS.get(syntax):
        path = save(compressed(dataset, syntax, encode(large())), site.file)
    else:
        path = convert(dataset, (BY_DCMTK | LOSSY_BY_DCMTK)[syntax], tmp_path)
    assert read_file_meta_info(path).TransferSyntaxUID == syntax
    assert scores(site.report_on(dataset, path)) == same_scores


FORMS = {
    "secondary capture in RGB": lambda: film(
        np.dstack([(large() >> 4).astype(np.uint8)] * 3),
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        SamplesPerPixel=3,
        PhotometricInterpretation="RGB",
    ),
    "DX, inverted with no word": lambda: film(
        4095 - large(),
        SOPClassUID=uid.DigitalXRayImageStorageForPresentation,
        PresentationLUTShape="IDENTITY",
    ),
    "polarities at odds": lambda: film(
        4095 - large(), PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="IDENTITY"
    ),
    "turned with no word": lambda: film(np.rot90(large())),
    "mirrored as declared": lambda: film(large()[:, ::-1], PatientOrientation="R\\F"),
    "oblong pixels": lambda: film(chest(1024, 1446), PixelAspectRatio=[3, 2]),
    "at full size": lambda: film(chest(1955, 1841)),
}


@pytest.mark.parametrize("form", FORMS)
def test_film_scores_the_same_in_another_form(form, site, same_scores):
    assert scores(site.report_on(FORMS[form]())) == same_scores


@pytest.mark.parametrize("name", ["canon-chest-j2k", "fuji-chest-no-file-meta"])
def test_chest_from_real_equipment_is_assessed(name, site):
    assert scores(site.report_on(read_dicom(data(f"dicom/{name}.dcm"), pixels=True)))


def test_film_that_is_cut_short_is_reported_as_not_assessed_with_the_cause(site):
    stream = imagecodecs.jpegls_encode(chest())[:50_000]
    for cut in (film(PixelData=bytes(1000)), compressed(film(), uid.JPEGLSLossless, stream)):
        report = site.report_on(cut)
        assert report.SeriesDescription == "TRIAGE NOT ASSESSED"
        assert "cut short" in next(find(report, codes.REASON)).TextValue


def test_film_with_an_endless_sequence_is_refused_with_the_cause(site):
    whole = save(film(), site.file).read_bytes()
    name = b"\x10\x00\x10\x00PN"
    sequence = b"\x08\x00\x40\x11SQ\0\0\xff\xff\xff\xff" + b"\xfe\xff\x00\xe0\xff\xff\xff\xff"
    site.file.write_bytes(whole.replace(name, sequence + name, 1))
    status = site.send(site.file)
    assert status.Status == 0xC000
    assert "malformed" in status.ErrorComment


def written(site, keyword, value, vr=None, **attributes):
    """A film and its file, in which an attribute has these very bytes."""
    dataset = film(**attributes)
    dataset.add_new(keyword, "SH", "@" * 12)
    value += b" " * (len(value) % 2)
    element = (vr or dictionary_VR(keyword)).encode() + len(value).to_bytes(2, "little") + value
    whole = save(dataset, site.file).read_bytes()
    site.file.write_bytes(whole.replace(b"SH\x0c\x00" + b"@" * 12, element))
    return dataset, site.file


@pytest.mark.parametrize("character_set", NAMES)
def test_name_comes_back_unchanged_in_report_and_query_answer(character_set, site):
    name, coding = NAMES[character_set]
    value = name.encode(coding) if isinstance(coding, str) else coding
    # A picture of its own, so that its twin is the nearest case.
    pixels = chest(400 + 4 * list(NAMES).index(character_set), 400)
    named = {"SpecificCharacterSet": character_set or None, "PatientID": uid.generate_uid()}
    report = site.report_on(*written(site, "PatientName", value, pixels=pixels, **named))
    site.report_on(twin := film(pixels))
    answers, _ = site.node.similar(StudyInstanceUID=twin.StudyInstanceUID, PatientName="")
    assert (report.PatientName, answers[0].PatientName) == (name, name)


@pytest.mark.parametrize(
    ("keyword", "value", "vr"),
    [
        ("PatientBirthDate", b"\xff\xfe", None),
        ("PatientSex", b"abc", "FD"),
        ("StudyTime", b"25:61", None),
        ("StudyDescription", b"ab", "UL"),
        ("BodyPartExamined", b"ab", "FL"),
        ("IssuerOfAccessionNumberSequence", b"none", "LO"),
        ("PixelSpacing", b"0,14\\0,14", None),
        ("WindowWidth", b"wide", None),
        ("NumberOfFrames", b"one", None),
        ("PatientOrientation", b"\\\\", None),
        ("VOILUTSequence", b"", "LO"),
    ],
)
def test_malformed_value_prevents_no_valid_report(keyword, value, vr, site):
    report = site.report_on(*written(site, keyword, value, vr))
    assert scores(report)
    assert site.faults(report) == []
