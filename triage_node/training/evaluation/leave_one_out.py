"""Leave-one-out by patient, for sets too small to spare a fold.

Each patient meets SVMs that were trained on all the others. To choose C and fit the calibration
that often would take hours, so the patients are dealt into parts, and those of one part share
the choices that were made on the other parts. No choice ever sees the patient that it serves.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from triage_node.errors import TriageError
from triage_node.model.assessment import Assessment
from triage_node.model.findings import Calibration
from triage_node.model.model import Model
from triage_node.model.priority import URGENT, prioritise
from triage_node.training.evaluation.bench import Bench, Mask, Tuning
from triage_node.training.evaluation.predictions import Prediction, Trial
from triage_node.training.findings import calibrate_question
from triage_node.training.folds import FOLDS
from triage_node.training.labels import Example
from triage_node.training.recipe import FindingRecipe, Recipe
from triage_node.training.train import make_plan
from triage_node.training.views import Encodings
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoder

_MOST_FILMS = 1500


def leave_one_out(
    examples: Sequence[Example],
    recipe: Recipe,
    lender: Model,
    workshop: Workshop,
    *,
    sweep: bool = False,
) -> Trial:
    """The dictionaries are the `lender`'s, which should not have been trained on these films."""
    examples = [example for example in examples if example.answers]
    if not examples:
        raise TriageError("leave-one-out measures findings, and the labels have none; use folds")
    if len(examples) > _MOST_FILMS:
        raise TriageError(f"leave-one-out takes at most {_MOST_FILMS:,} films; use folds")
    names = make_plan(examples, recipe, workshop).findings
    encoder = Encoder(lender.encoder.dictionaries, recipe.residuals)
    bench = Bench(examples, names, recipe.findings, Encodings(encoder, workshop))
    predictions = {
        prediction.example.path: prediction
        for part in range(FOLDS)
        for prediction in _part(bench, bench.parts == part, recipe.findings, sweep)
    }
    method = (
        f"Leave-one-out by patient, with the dictionaries of model {lender.identity} in place of "
        f"the recipe's. C, calibration and thresholds come from the {FOLDS - 1} parts in {FOLDS} "
        "that do not hold the patient. No film is declined. Only findings are measured."
    )
    return Trial(method, [predictions[e.path] for e in examples if e.path in predictions], encoder)


def _part(bench: Bench, held: Mask, recipe: FindingRecipe, sweep: bool) -> Iterator[Prediction]:
    tuning = bench.tune(held)
    calibrations = _calibrations(bench, tuning, held, recipe)
    swept = bench.sweep(tuning, held) if sweep else {}
    groups = np.array([view.example.group for view in bench.views])
    patients = [groups == group for group in np.unique(groups[held])]
    for patient, decisions in zip(patients, bench.decide(tuning, patients), strict=True):
        for row in np.flatnonzero(patient).tolist():
            values = zip(calibrations.items(), decisions[:, row], strict=True)
            findings = {name: calibration.finding(value) for (name, calibration), value in values}
            scores = {name: finding.score for name, finding in findings.items()}
            assessment = Assessment(None, *prioritise(scores, calibrations, URGENT), findings)
            yield Prediction(bench.views[row].example, assessment, swept=swept.get(row, {}))


def _calibrations(
    bench: Bench, tuning: Tuning, held: Mask, recipe: FindingRecipe
) -> dict[str, Calibration]:
    """From out-of-fold decision values of the rows that are not `held`."""
    values = bench.decide(tuning, [held | (bench.parts == part) for part in range(FOLDS)])
    values = values[bench.parts, :, np.arange(len(held))].T
    calibrations = {}
    for name, question, row in zip(bench.names, tuning.questions, values, strict=True):
        question = question.without(held)
        counted = question.answers * [view.example.counts_for(name) for view in bench.views]
        if not counted.min() < 0 < counted.max():
            raise TriageError(f"too few patients to leave one out for {name}")
        calibrations[name] = calibrate_question(name, question, row, bench.views, recipe)
    return calibrations
