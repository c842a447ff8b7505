import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rich.console import Console

from tests.training.phantoms import phantom, write_archive
from triage_node.errors import TriageError
from triage_node.imaging.working import working_image
from triage_node.model.file import load_model, save_model
from triage_node.training import dictionaries, findings, views
from triage_node.training.labels import read_labels
from triage_node.training.recipe import Recipe, load_recipe
from triage_node.training.train import make_plan, train
from triage_node.training.workshop import Workshop


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("archive")).parent


@pytest.fixture(scope="module")
def examples(folder):
    return read_labels([folder / "labels.csv"])


@pytest.fixture(scope="module")
def recipe(folder):
    return load_recipe(str(folder / "recipe.toml"))


@pytest.fixture(scope="module")
def workshop(folder):
    return Workshop(folder / "cache")


@pytest.fixture(scope="module")
def model(examples, recipe, workshop):
    return train(examples, recipe, workshop)


def assess(model, **what):
    return model.assess(working_image(phantom(np.random.default_rng(99), **what)))


def flags(assessment):
    return {name: finding.side for name, finding in assessment.findings.items() if finding.flagged}


def assert_learnt(model):
    assert flags(assess(model)) == {}
    assert flags(assess(model, nodule=True)) == {"nodule": None}
    assert flags(assess(model, effusion="left")) == {"effusion": "left"}
    assert flags(assess(model, effusion="right")) == {"effusion": "right"}
    hand = assess(model, category="hand")
    assert (hand.category, hand.priority, hand.findings) == ("hand", "not_assessed", {})


def test_model_learns_whatever_the_columns_name(model):
    assert model.finding_names == ["effusion", "nodule"]
    assert_learnt(model)


def test_only_an_urgent_finding_raises_a_film(model):
    assert assess(model, nodule=True).priority == "routine"
    assert assess(model, effusion="left").priority == "stat"
    assert assess(model.with_urgent(["nodule"]), nodule=True).priority == "stat"


@pytest.mark.parametrize(
    "choices",
    [
        {"words": {"descriptor": "raw", "words": 80}},
        {"words": {"descriptor": "sift", "words": 80}, "scales": [96]},
        {"words": {"mean_grey": True, "words": 80}, "categories": {"classifier": "neighbours"}},
        {"categories": {"kernel": "chi2", "gamma": [0.5, 1]}, "findings": {"kernel": "rbf"}},
        {"categories": {"c": [1, 10]}, "findings": {"kernel": "additive_chi2", "c": [1, 10]}},
    ],
    ids=str,
)
def test_every_choice_of_the_papers_learns_and_survives_saving(
    choices, examples, workshop, tmp_path
):
    recipe = Recipe.model_validate({"scales": [64, 32], "words": {"words": 80}} | choices)
    save_model(train(examples, recipe, workshop), tmp_path / "model.npz")
    assert_learnt(load_model(tmp_path / "model.npz"))


def test_films_beyond_one_kernel_matrix_are_learnt_in_shards(
    examples, recipe, workshop, monkeypatch
):
    sizes, gram = [], findings.Gram
    monkeypatch.setattr(findings, "MAX_FILMS", 40)
    monkeypatch.setattr(
        findings, "Gram", lambda f, *r: sizes.append(len(f.histogram)) or gram(f, *r)
    )
    assert_learnt(train(examples, recipe, workshop))
    assert sizes == [36, 36]


def test_same_seed_gives_the_same_file_with_or_without_the_cache(model, examples, recipe, tmp_path):
    models = [model, train(examples, recipe, Workshop()), train(examples, recipe, Workshop(seed=1))]
    for n, each in enumerate(models):
        save_model(each, tmp_path / str(n))
    first, again, other = ((tmp_path / str(n)).read_bytes() for n in range(3))
    assert first == again != other


def test_rerun_reads_no_film(model, examples, recipe, workshop, monkeypatch):
    for module, reader in [(dictionaries, "read_image"), (views, "read_film_or_copy")]:
        monkeypatch.setattr(module, reader, lambda path: pytest.fail(f"read {path}"))
    assert train(examples, recipe, workshop).encoder.identity == model.encoder.identity


def test_changed_file_is_encoded_again(model, examples, tmp_path):
    view = views.View(replace(examples[0], path=tmp_path / "film.png"))
    encodings, histograms = views.Encodings(model.encoder, Workshop(tmp_path)), []
    for category in ("hand", "leg"):
        cv2.imwrite(str(view.example.path), phantom(np.random.default_rng(0), category))
        histograms += [encoding.histogram for encoding in encodings.each("", [view])]
    assert np.abs(histograms[0] - histograms[1]).sum() > 0.1


def test_model_without_categories_assesses_every_film(examples, recipe, workshop):
    model = train([example for example in examples if example.answers], recipe, workshop)
    assert list(assess(model, category="hand").findings) == ["effusion", "nodule"]


def test_rare_finding_is_named_before_any_film_is_read(examples, recipe, workshop):
    rare = [replace(e, answers={**e.answers, "hernia": n < 2}) for n, e in enumerate(examples[:72])]
    said = io.StringIO()
    model = train(rare, recipe, replace(workshop, console=Console(file=said)))
    assert said.getvalue().startswith("Leaving out hernia: too few patients, 1 with it and 35")
    assert model.finding_names == ["effusion", "nodule"]


def test_column_that_is_no_finding_is_named(examples, recipe):
    said = io.StringIO()
    noted = [replace(example, notes={"edema": "present"}) for example in examples]
    make_plan(noted, recipe, Workshop(console=Console(file=said)))
    assert said.getvalue() == "Not findings, since they do not hold 1 and 0: edema\n"


def test_labels_that_teach_nothing_are_refused(examples, recipe):
    with pytest.raises(TriageError, match="the labels teach nothing"):
        train(examples[:4], recipe, Workshop())


def test_every_unreadable_film_is_named(tmp_path, recipe):
    examples = read_labels([write_archive(tmp_path, chests=24, others=0)])
    for n in (3, 20):
        examples[n].path.write_bytes(examples[n].path.read_bytes()[:200])
    with pytest.raises(TriageError, match="cannot be read") as error:
        train(examples, recipe, Workshop())
    assert "line 5: chest3.png" in str(error.value)
    assert "line 22: chest20.png" in str(error.value)
