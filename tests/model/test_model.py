"""The bundled model, on real films."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from pydicom.data import get_testdata_file
from sklearn.datasets import load_sample_images

from tests import needs
from triage_node import load_model, read_film, read_image
from triage_node.errors import TriageError
from triage_node.imaging import Film
from triage_node.imaging.working import luminance, working_image
from triage_node.model.pose import WRONG_POSES

FINDINGS = ["abnormal", "cardiomegaly", "effusion", "infiltrate", "pneumothorax", "edema"]


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture(scope="module")
def chest():
    return read_image(get_testdata_file("RG1_UNCR.dcm", download=False))


def test_frontal_chest_is_scored_for_every_finding(model, chest):
    assessment = model.assess(chest)
    assert (assessment.category, assessment.reason) == ("chest_frontal", None)
    assert list(assessment.findings) == FINDINGS
    assert all(0 < finding.score < 1 for finding in assessment.findings.values())
    assert np.array_equal(assessment.histogram, model.encode(chest))
    assert model.encode(chest).sum() == pytest.approx(1)


@pytest.mark.parametrize("pose", WRONG_POSES, ids=str)
def test_turned_or_inverted_chest_is_put_right(model, chest, pose):
    upright, posed = model.assess(chest), model.assess(pose.of(chest))
    for name in FINDINGS:
        assert posed.findings[name].score == pytest.approx(upright.findings[name].score, abs=0.005)


def test_film_that_only_just_passes_for_a_chest_when_turned_is_declined(model, chest):
    gate = model.categories.gate
    lead = gate.decide(model.encoder.encode(chest))
    categories = replace(model.categories, gate=replace(gate, bias=gate.bias - lead + 0.1))
    doubtful = replace(model, categories=categories)
    assert doubtful.assess(chest).category == "chest_frontal"
    assert doubtful.assess(1 - chest).category == "unknown"


def strange_images():
    random = np.random.default_rng(0)
    yield np.zeros((1024, 1024), np.float32)
    for grain in (1024, 128, 16, 4):
        noise = random.random((grain, grain), np.float32)
        yield working_image(cv2.resize(noise, (1024, 1024), interpolation=cv2.INTER_CUBIC))
    for photograph in load_sample_images().images:
        yield working_image(luminance(photograph))
    for name in ("RG3_UNCR.dcm", "CT_small.dcm", "MR2_UNCR.dcm", "US1_UNCR.dcm"):
        yield read_image(get_testdata_file(name, download=False))


def test_what_is_no_frontal_chest_is_declined_with_a_reason(model):
    for image in strange_images():
        assessment = model.assess(image)
        assert (assessment.priority, assessment.findings) == ("not_assessed", {})
        assert not assessment.category.startswith("chest")
        assert assessment.reason.startswith("the image is")


@pytest.mark.parametrize(
    ("header", "reason"), [({"age_years": 17.9}, "under 18"), ({"for_processing": True}, "raw")]
)
def test_children_and_raw_images_are_declined(model, chest, header, reason):
    assessment = model.assess_film(Film(chest, **header))
    assert (assessment.priority, assessment.category) == ("not_assessed", "chest_frontal")
    assert reason in assessment.reason
    assert model.assess_film(Film(chest, age_years=18)).findings


def test_unknown_urgent_finding_is_refused_with_the_choices(model):
    with pytest.raises(TriageError, match=r"no finding called efusion.*abnormal, cardiomegaly"):
        model.with_urgent(["efusion"])


@pytest.mark.parametrize(
    ("name", "is_chest"),
    [
        ("canon-chest-j2k", True),
        ("fuji-chest-no-file-meta", True),
        ("fuji-hip-jpeg12-odd-scan-header", False),
        ("fuji-hip-jpegls", False),
        ("modality-lut-jpeg-lossless", False),
        ("pelvis-rgb-j2k", False),
    ],
)
def test_films_from_real_equipment_get_their_category(model, name, is_chest):
    category = model.assess_film(read_film(needs.data(f"dicom/{name}.dcm"))).category
    assert category == "chest_frontal" if is_chest else not category.startswith("chest")
