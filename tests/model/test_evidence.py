import cv2
import numpy as np
import pytest

from tests.training.phantoms import phantom, write_archive
from triage_node.errors import TriageError
from triage_node.imaging.working import working_image
from triage_node.model.evidence import word_parts
from triage_node.training.labels import read_labels
from triage_node.training.recipe import Recipe, load_recipe
from triage_node.training.train import train
from triage_node.training.workshop import Workshop


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("archive"), others=0)


@pytest.fixture(scope="module")
def model(labels):
    recipe = load_recipe(str(labels.with_name("recipe.toml")))
    return train(read_labels([labels]), recipe, Workshop())


def film(**what):
    return working_image(phantom(np.random.default_rng(99), **what))


def test_words_parts_add_up_to_the_decision(model):
    encoding, machine = model.encoder.encode(film(nodule=True)), model.findings.machine
    total = word_parts(machine, model.encoder, encoding).sum(axis=1) + machine.bias
    np.testing.assert_allclose(total, machine.decide(encoding), atol=1e-4)


@pytest.mark.parametrize(
    ("what", "finding", "box"),
    [
        ({"nodule": True}, "nodule", [(24, 22), (36, 34)]),
        ({"effusion": "left"}, "effusion", [(52, 52), (72, 84)]),
        ({"effusion": "right"}, "effusion", [(52, 12), (72, 44)]),
    ],
)
def test_evidence_peaks_at_the_finding(model, what, finding, box):
    heat = model.evidence(film(**what)).maps[finding]
    peak = np.array(np.unravel_index(heat.argmax(), heat.shape)) / heat.shape * 96
    assert np.abs(peak - peak.clip(*box)).max() <= 12  # how far a coarse patch reaches


def test_picture_is_tinted_at_the_finding_and_grey_elsewhere(model):
    png = model.evidence(film(nodule=True)).png("nodule", "nodule 0.99")
    tinted = np.ptp(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR), axis=2) > 0
    assert tinted[:512, :512].any()
    assert not tinted[640:, 640:].any()


def test_model_with_support_vectors_says_that_it_has_no_evidence(labels):
    choices = {"scales": [32], "words": {"words": 20}, "findings": {"kernel": "rbf"}}
    model = train(read_labels([labels]), Recipe.model_validate(choices), Workshop())
    with pytest.raises(TriageError, match="additive kernel"):
        model.evidence(film())
