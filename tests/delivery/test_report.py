from dataclasses import replace
from io import BytesIO

import highdicom
import numpy as np
import pytest
from pydicom import Dataset, dcmread, uid
from pydicom.sr.codedict import codes as standard
from pynetdicom.dsutils import decode, encode

from tests.delivery.validity import faults
from tests.films import film, save, with_bytes
from tests.needs import data
from triage_node.delivery import codes
from triage_node.delivery.report import build_report, describe_report
from triage_node.imaging import read_header
from triage_node.model.assessment import CHEST_FRONTAL, Assessment, Finding, Priority, Side

pytestmark = pytest.mark.filterwarnings("ignore:.*for VR", "ignore:.*value length")

HIGH = Assessment(
    CHEST_FRONTAL,
    Priority.HIGH,
    1.4,
    {
        "pneumothorax": Finding(np.float32(1.234567e-5), 0.2, Side.RIGHT),
        "effusion": Finding(0.75, 0.4, Side.LEFT),
    },
)
DECLINED = Assessment.declined("the pixel data is cut short")


@pytest.fixture
def report_on(tmp_path):
    """A report as a PACS gets it, on a header as the node reads it."""

    def build(dataset, assessment=HIGH, report_uid="1.2.3.4", **options):
        header = read_header(save(dataset, tmp_path / "film"))
        report = build_report(header, assessment, "model-1", uid=report_uid, **options)
        report.save_as(tmp_path / "report")
        return dcmread(tmp_path / "report")

    return build


@pytest.mark.parametrize(
    ("assessment", "description"),
    [
        (replace(HIGH, priority=Priority.STAT), "TRIAGE STAT: effusion"),
        (HIGH, "TRIAGE HIGH: effusion"),
        (
            Assessment(CHEST_FRONTAL, Priority.ROUTINE, 0.1, {"edema": Finding(0, 1)}),
            "TRIAGE ROUTINE",
        ),
        (DECLINED, "TRIAGE NOT ASSESSED"),
    ],
)
def test_report_is_valid_and_filed_in_the_study_of_its_film(assessment, description, report_on):
    source = film(AccessionNumber="A1", IssuerOfPatientID="HOSPITAL")
    source.IssuerOfAccessionNumberSequence = [Dataset()]
    source.IssuerOfAccessionNumberSequence[0].LocalNamespaceEntityID = "RIS"
    report = report_on(source, assessment)
    assert faults(report) == []
    assert report.SeriesDescription == description
    assert (report.PreliminaryFlag, report.VerificationFlag) == ("PRELIMINARY", "UNVERIFIED")
    for key in ("PatientID", "IssuerOfPatientID", "StudyInstanceUID", "StudyDate"):
        assert report[key] == source[key]
    assert report.IssuerOfAccessionNumberSequence[0].LocalNamespaceEntityID == "RIS"
    series = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0]
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID


def test_highdicom_reads_findings_scores_and_sides(report_on):
    source = film()
    content = highdicom.sr.srread(report_on(source).filename).content
    effusion, pneumothorax = content.get_image_measurement_groups()
    assert effusion.finding_type == standard.SCT.PleuralEffusion
    assert effusion.finding_sites[0].laterality == standard.SCT.Left
    assert effusion.get_measurements(standard.DCM.Probability)[0].value == 0.75
    assert effusion.source_images[0].referenced_sop_instance_uid == source.SOPInstanceUID
    assert pneumothorax.finding_type is None
    assert pneumothorax.finding_sites == []
    (result,) = pneumothorax.get_qualitative_evaluations(standard.SCT.Pneumothorax)
    assert result.value.meaning == "Not flagged"


def test_description_says_what_was_looked_for_and_never_reassures(report_on):
    text = describe_report(report_on(film()))
    assert text.splitlines()[:4] == [
        "Priority: HIGH",
        "  Pleural effusion, left   flagged      0.75 (threshold 0.40)",
        "  Pneumothorax             not flagged  0.00 (threshold 0.20)",
        "Model: model-1",
    ]
    assert "Looked for: pneumothorax, pleural effusion. Nothing else was looked for." in text
    assert "absent" not in text
    assert "normal" not in text


def test_report_on_a_film_not_assessed_gives_the_reason(report_on):
    text = describe_report(report_on(film(), DECLINED))
    assert text.startswith("Priority: NOT ASSESSED\nReason: the pixel data is cut short\n")
    assert "routine" not in text.lower()


def test_correction_cites_the_report_that_it_replaces(report_on):
    first = report_on(film())
    second = report_on(film(PatientID="P2"), report_uid="1.2.3.5", replaces=first)
    assert faults(second) == []
    (cited,) = second.PredecessorDocumentsSequence
    (instance,) = cited.ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert cited.StudyInstanceUID == first.StudyInstanceUID
    assert instance.ReferencedSOPInstanceUID == "1.2.3.4"
    assert second.SeriesInstanceUID != first.SeriesInstanceUID


def test_report_built_again_has_the_same_identifiers_and_content(report_on):
    source = film()
    first, second = report_on(source), report_on(source)
    assert first.SeriesInstanceUID == second.SeriesInstanceUID
    assert first.ContentSequence == second.ContentSequence


def test_finding_of_any_name_gets_a_code_of_its_own(report_on):
    names = ["rib_fracture", "肺炎", "a\\b\n", "x" * 90, "x" * 91, "effusion_right", "mediastinum"]
    report = report_on(film(), replace(HIGH, findings=dict.fromkeys(names, Finding(0.9, 0.5))))
    assert faults(report) == []
    assert report.SeriesDescription == "TRIAGE HIGH: rib_fracture, 肺炎 +"
    groups = highdicom.sr.srread(report.filename).content.get_image_measurement_groups()
    assert len({group.finding_type.value for group in groups}) == len(names)
    assert "肺炎" in describe_report(report)
    assert "Pleural effusion, right" in describe_report(report)


def test_standard_codes_are_in_the_dictionary_of_the_standard():
    ours = [*vars(codes).values(), *codes.FINDINGS.values(), *codes.SIDES.values()]
    ours = {code[:2] for code in ours if isinstance(code, codes.Code)}
    known = set()
    for scheme in (standard.DCM, standard.SCT):
        known |= {getattr(scheme, name)[:2] for name in scheme.dir() if name[0].isalpha()}
    unknown = {value for value, scheme in ours - known if scheme in ("DCM", "SCT")}
    assert unknown <= {"8186001", "363646005", "399208008"}  # SNOMED CT, outside DICOM's subset


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Buc^Jérôme"),
        ("ISO_IR 144", "Люксембург^Роза"),
        ("ISO_IR 127", "قباني^لنزار"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        ("\\ISO 2022 IR 87", "Yamada^Tarou=山田^太郎=やまだ^たろう"),
        ("\\ISO 2022 IR 149", "Hong^Gildong=洪^吉洞=홍^길동"),
    ],
)
def test_name_in_any_character_set_comes_back_unchanged(character_set, name, report_on):
    patient = name.split("^")[-1]
    report = report_on(
        film(SpecificCharacterSet=character_set, PatientName=name, PatientID=patient)
    )
    assert (report.PatientName, report.PatientID) == (name, patient)
    assert faults(report) == []


def test_report_survives_implicit_vr():
    assessment = replace(HIGH, findings={"épanchement": Finding(0.9, 0.5)})
    report = build_report(film(), assessment, "modèle", uid="1.2.3.4")
    received = decode(BytesIO(encode(report, True, True)), True, True)
    assert "Épanchement" in describe_report(received)
    assert "modèle" in describe_report(received)


def test_malformed_values_are_mended_or_left_empty(report_on):
    source = with_bytes(
        film(),
        PatientBirthDate=b"19501340",
        PatientSex=b"U",
        StudyDate=b"1995.07.20",
        StudyTime=b"11:22:07",
        ReferringPhysicianName=b"a^b^c^d^e^f",
        StudyDescription=b"chest\\pa\x07" * 20,
    )
    report = report_on(source)
    assert faults(report) == []
    assert (report.StudyDate, report.StudyTime) == ("19950720", "112207")
    assert report.PatientBirthDate == report.PatientSex == ""


def test_malformed_identifiers_are_copied_exactly(report_on):
    identifiers = {
        "PatientID": b" 12\\34",
        "AccessionNumber": b"A" * 40,
        "StudyInstanceUID": b"1.02.x",
    }
    report = report_on(with_bytes(film(), **identifiers))
    assert {key: report.get_item(key).value for key in identifiers} == identifiers


def test_film_with_an_invalid_uid_is_named_in_text(report_on):
    report = report_on(film(SOPInstanceUID="1.02.3"))
    assert faults(report) == []
    assert report.ContentSequence[-1].TextValue == "1.02.3"


@pytest.mark.parametrize("seed", range(8))
def test_missing_values_never_prevent_a_valid_report(seed, tmp_path):
    random, header = np.random.default_rng(seed), film()
    for tag in list(header.keys()):
        if random.random() < seed / 7:
            del header[tag]
    build_report(header, HIGH, "model-1", uid=uid.generate_uid()).save_as(tmp_path / "report")
    assert faults(dcmread(tmp_path / "report")) == []


@pytest.mark.parametrize("name", ["fuji-chest-no-file-meta", "modality-lut-jpeg-lossless"])
def test_header_from_real_equipment_gives_a_valid_report(name, tmp_path):
    header = read_header(data(f"dicom/{name}.dcm"))
    build_report(header, HIGH, "model-1", uid="1.2.3.4").save_as(tmp_path / "report")
    assert faults(dcmread(tmp_path / "report")) == []
