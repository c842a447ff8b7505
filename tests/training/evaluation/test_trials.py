from dataclasses import replace

import numpy as np
import pytest

from tests.films import film, save
from tests.training.evaluation.made import example
from tests.training.phantoms import write_archive
from triage_node.errors import TriageError
from triage_node.imaging import read_film
from triage_node.model.file import load_model
from triage_node.training.evaluation import crossvalidation
from triage_node.training.evaluation.crossvalidation import assign_folds, cross_validate
from triage_node.training.evaluation.leave_one_out import leave_one_out
from triage_node.training.evaluation.predictions import predict
from triage_node.training.evaluation.summary import summarise
from triage_node.training.labels import read_labels
from triage_node.training.recipe import load_recipe
from triage_node.training.train import train
from triage_node.training.workshop import Workshop


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    examples = read_labels([write_archive(folder, chests=48, others=0)])
    recipe = load_recipe(str(folder / "recipe.toml"))
    recipe = recipe.model_copy(
        update={"findings": recipe.findings.model_copy(update={"c": (1, 9)})}
    )
    return examples, recipe, Workshop(folder / "cache")


def test_rows_without_a_fold_follow_their_patient_or_are_dealt_evenly():
    given = [example("a", "x"), example("a"), example("b", "y")]
    folds = assign_folds(given + [example(f"p{n // 2}") for n in range(12)], None, seed=0)
    assert (folds["a"], folds["b"]) == ("x", "y")
    assert sorted(folds.values()) == ["x"] * 4 + ["y"] * 4


def test_one_fold_is_refused_unless_new_folds_are_asked_for():
    examples = [example(name, "0") for name in "abc"]
    with pytest.raises(TriageError, match="same fold"):
        assign_folds(examples, None, seed=0)
    assert len(set(assign_folds(examples, 3, seed=0).values())) == 3


def test_each_film_is_scored_once_by_a_model_that_never_saw_its_patient(site, monkeypatch):
    examples, taught = site[0], []

    def watched(films, *rest):
        taught.append({each.group for each in films})
        return train(films, *rest)

    monkeypatch.setattr(crossvalidation, "train", watched)
    trial = cross_validate(*site, count=2, sweep=True)
    assert [each.example for each in trial.predictions] == examples
    for each in trial.predictions:
        assert each.example.group not in taught[int(each.fold)]
        assert each.assessment.histogram is None
    effusion = summarise(trial).findings["effusion"]
    assert min(effusion.auc, effusion.sweep.auc) > 0.9
    assert effusion.sweep.points[0] < effusion.sweep.points[-1]


def test_too_few_patients_for_the_folds_are_named_before_any_training(site):
    with pytest.raises(TriageError, match="without fold 0, the labels teach nothing"):
        cross_validate(site[0][:8], *site[1:], count=2)


def test_a_left_out_patients_labels_have_no_say_in_their_prediction(site, monkeypatch):
    examples, recipe, workshop = site
    lender = train(examples, recipe, workshop)
    # Dealing looks at the labels, so it is fixed here to let nothing else change.
    monkeypatch.setattr(
        "triage_node.training.evaluation.bench.deal",
        lambda films, parts, seed: np.array([int(each.patient[1:]) % parts for each in films]),
    )
    wrong = {"effusion": True, "effusion_left": False, "effusion_right": False, "nodule": False}
    relabelled = [replace(examples[0], answers=wrong), *examples[1:]]
    before = leave_one_out(examples, recipe, lender, workshop)
    after = leave_one_out(relabelled, recipe, lender, workshop)
    assert after.predictions[0].assessment == before.predictions[0].assessment
    assert after.predictions[2].assessment != before.predictions[2].assessment
    summary = summarise(before)
    assert summary.findings["effusion"].auc > 0.9
    assert summary.categories == {}


def test_a_prediction_is_what_the_node_would_say(tmp_path):
    paths = [save(film(PatientAge=age), tmp_path / age) for age in ("040Y", "004Y")]
    (broken := tmp_path / "broken.png").write_text("no image")
    model, examples = load_model(), [replace(example(), path=path) for path in [*paths, broken]]
    predictions = predict(model, examples, Workshop())
    assert [each.assessed for each in predictions] == [True, False, False]
    for path, prediction in zip(paths, predictions, strict=False):
        assert prediction.assessment == model.assess_film(read_film(path))
