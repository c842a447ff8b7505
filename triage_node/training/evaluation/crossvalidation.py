"""Cross-validation in folds of patients. Each fold meets a model that knows nothing of it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from triage_node.errors import TriageError
from triage_node.model.model import Model
from triage_node.training.evaluation.bench import Bench
from triage_node.training.evaluation.predictions import Prediction, Trial, predict
from triage_node.training.folds import FOLDS, deal
from triage_node.training.labels import Example
from triage_node.training.recipe import Recipe
from triage_node.training.svm import MAX_FILMS
from triage_node.training.train import make_plan, train
from triage_node.training.views import Encodings
from triage_node.training.workshop import Workshop


def assign_folds(examples: Sequence[Example], count: int | None, seed: int) -> dict[str, str]:
    """Each patient's fold: that of the labels, unless `count` asks for new folds or it has none."""
    given = {} if count else {example.group: example.fold for example in examples if example.fold}
    names = sorted(set(given.values())) or [str(number) for number in range(count or FOLDS)]
    rest = [example for example in examples if example.group not in given]
    dealt = zip(rest, deal(rest, len(names), seed), strict=True)
    folds = given | {example.group: names[part] for example, part in dealt}
    if len(set(folds.values())) < 2:
        raise TriageError("every film is in the same fold; label several folds, or give --folds")
    return folds


def cross_validate(
    examples: Sequence[Example],
    recipe: Recipe,
    workshop: Workshop,
    *,
    count: int | None = None,
    sweep: bool = False,
) -> Trial:
    folds = assign_folds(examples, count, workshop.seed)
    names = sorted(set(folds.values()))
    taught = {name: [e for e in examples if folds[e.group] != name] for name in names}
    if sweep and sum(bool(example.answers) for example in examples) > MAX_FILMS:
        raise TriageError(f"the cost sweep takes at most {MAX_FILMS:,} films; leave out --sweep")
    for name in names:
        try:
            make_plan(taught[name], recipe, Workshop())
        except TriageError as error:
            raise TriageError(f"without fold {name}, {error}") from error

    predictions: dict[Path, Prediction] = {}
    for number, name in enumerate(names, 1):
        workshop.say(f"Fold {name} ({number} of {len(names)})")
        model = train(taught[name], recipe, workshop)
        held = predict(model, [e for e in examples if folds[e.group] == name], workshop)
        if sweep and model.findings:
            held = _swept(held, examples, model, recipe, workshop)
        predictions |= {each.example.path: replace(each, fold=name) for each in held}
    method = (
        f"Cross-validation in {len(names)} folds of patients. Dictionaries, C, calibration and "
        "thresholds were all learnt from the other folds."
    )
    return Trial(method, [predictions[example.path] for example in examples], model.encoder)


def _swept(
    held: Sequence[Prediction],
    examples: Sequence[Example],
    model: Model,
    recipe: Recipe,
    workshop: Workshop,
) -> list[Prediction]:
    encodings = Encodings(model.encoder, workshop)
    bench = Bench(examples, model.finding_names, recipe.findings, encodings)
    paths, fold = [view.example.path for view in bench.views], {p.example.path for p in held}
    rows = np.array([path in fold for path in paths])
    swept = {paths[row]: flags for row, flags in bench.sweep(bench.tune(rows), rows).items()}
    return [replace(p, swept=swept.get(p.example.path, {})) if p.assessed else p for p in held]
