"""Leave-one-out by patient, for sets too small to spare a fold.

Each patient meets SVMs that were trained on all the others. To choose C and fit the calibration
that often would take hours, so the patients are dealt into parts, and those of one part share
the choices that were made on the other parts. No choice ever sees the patient that it serves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from triage_node.errors import TriageError
from triage_node.model.assessment import Assessment, Finding
from triage_node.model.findings import Calibration, Sigmoid, sure_side
from triage_node.model.model import Model
from triage_node.model.priority import URGENT, prioritise
from triage_node.training.calibration import fit_calibration, fit_sigmoid
from triage_node.training.evaluation.bench import Bench, Mask, Tuning
from triage_node.training.evaluation.predictions import Prediction, Trial
from triage_node.training.folds import FOLDS
from triage_node.training.labels import Example
from triage_node.training.recipe import Recipe
from triage_node.training.train import make_plan
from triage_node.training.views import Encodings
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoder
from triage_node.words.kernels import Floats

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
    syllabus = make_plan(examples, recipe, workshop).syllabus
    encoder = Encoder(lender.encoder.dictionaries, recipe.residuals)
    bench = Bench(examples, syllabus, recipe.findings, Encodings(encoder, workshop))
    predictions = {
        prediction.example.path: prediction
        for part in range(FOLDS)
        for prediction in _part(bench, bench.parts == part, recipe.findings.stat_share, sweep)
    }
    method = (
        f"Leave-one-out by patient, with the dictionaries of model {lender.identity} in place of "
        f"the recipe's. C, calibration and thresholds come from the {FOLDS - 1} parts in {FOLDS} "
        "that do not hold the patient. No film is declined, and categories are not measured."
    )
    return Trial(method, [predictions[e.path] for e in examples if e.path in predictions], encoder)


def _part(bench: Bench, held: Mask, stat_share: float, sweep: bool) -> Iterator[Prediction]:
    tuning = bench.tune(held)
    scorer = _Scorer.fitted(bench, tuning, held, stat_share)
    swept = bench.sweep(tuning, held) if sweep else {}
    groups = np.array([view.example.group for view in bench.views])
    patients = [groups == group for group in np.unique(groups[held])]
    for patient, decisions in zip(patients, bench.decide(tuning, patients), strict=True):
        for row in np.flatnonzero(patient & bench.upright).tolist():
            prediction = scorer.predict(bench.views[row].example, decisions[:, row])
            yield replace(prediction, swept=swept.get(row, {}))


@dataclass(frozen=True)
class _Scorer:
    """The part of a model that lies after its SVMs."""

    calibrations: dict[str, Calibration]
    sides: dict[str, Sigmoid]

    @classmethod
    def fitted(cls, bench: Bench, tuning: Tuning, held: Mask, stat_share: float) -> Self:
        """From out-of-fold decision values of the rows that are not `held`."""
        values = bench.decide(tuning, [held | (bench.parts == part) for part in range(FOLDS)])
        values = values[bench.parts, :, np.arange(len(held))].T
        normal = np.array([view.example.is_normal for view in bench.views])
        names = [*bench.syllabus.findings, *bench.syllabus.sided]
        calibrations, sides = {}, {}
        for index, (question, row) in enumerate(zip(tuning.questions, values, strict=True)):
            answers = question.without(held).answers
            known, absent = answers != 0, answers < 0
            if not answers.min() < 0 < answers.max():
                raise TriageError(f"too few patients to leave one out for {names[index]}")
            if index >= len(bench.syllabus.findings):
                sides[names[index]] = fit_sigmoid(row[known], answers[known] > 0)
                continue
            normals = row[absent & normal] if (absent & normal).sum() >= FOLDS else row[absent]
            calibrations[names[index]] = fit_calibration(
                row[known], answers[known] > 0, normals, question.cost, stat_share
            )
        return cls(calibrations, sides)

    def predict(self, example: Example, decisions: Floats) -> Prediction:
        values = iter(decisions)
        scores = {name: float(c.score(next(values))) for name, c in self.calibrations.items()}
        lefts = {name: float(left(next(values))) for name, left in self.sides.items()}
        findings = {}
        for name, score in scores.items():
            threshold = self.calibrations[name].threshold
            side = sure_side(lefts[name]) if score >= threshold and name in lefts else None
            findings[name] = Finding(score, threshold, side)
        priority, urgency = prioritise(scores, self.calibrations, URGENT)
        return Prediction(example, Assessment(None, priority, urgency, findings), lefts)
