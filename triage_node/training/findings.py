"""Learning one asymmetric-cost SVM for each finding.

Films that do not fit in one kernel matrix are dealt into shards. Each shard trains its own SVMs,
and since the kernel is additive, their mean is one table again.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from triage_node.model.evidence import word_parts
from triage_node.model.findings import Calibration, Findings
from triage_node.model.machine import Machine, Tables
from triage_node.training.calibration import fit_calibration
from triage_node.training.folds import FOLDS, deal
from triage_node.training.labels import Example
from triage_node.training.recipe import FindingRecipe
from triage_node.training.svm import MAX_FILMS, Gram, Question
from triage_node.training.views import Encodings, View
from triage_node.training.weights import Weights
from triage_node.words.kernels import Floats

_USUAL_FILMS = 400


def views_for(names: Sequence[str], examples: Sequence[Example]) -> list[View]:
    return [View(example) for example in examples if example.answers.keys() & names]


def questions_about(
    names: Sequence[str], views: Sequence[View], recipe: FindingRecipe
) -> list[Question]:
    """A patient's films are much alike, so n of them count as √n."""
    examples = [view.example for view in views]
    films = Counter(example.group for example in examples)

    def answer(example: Example, name: str) -> float:
        absent = -1 if example.is_normal else -recipe.ill_weights.get(name, 1)
        signs = {True: 1, False: absent, None: 0}
        return signs[example.answers.get(name)] / films[example.group] ** 0.5

    return [
        Question(
            np.array([answer(e, name) for e in examples]),
            recipe.c[0],
            recipe.costs.get(name, 1.0),
        )
        for name in names
    ]


def learn_findings(
    examples: Sequence[Example], names: Sequence[str], recipe: FindingRecipe, encodings: Encodings
) -> Findings:
    views = views_for(names, examples)
    questions = questions_about(names, views, recipe)
    machine, held_out = _learn(views, questions, recipe, encodings)

    calibrations = {}
    for name, question, values in zip(names, questions, held_out, strict=True):
        calibrations[name] = calibrate_question(name, question, values, views, recipe)
        weights = _weights(name, question, views)
        known = weights > 0
        present = question.answers[known] > 0
        area = roc_auc_score(present, values[known], sample_weight=weights[known])
        encodings.workshop.say(
            f"{name}: in {present.sum():,} of {len(present):,} films, out-of-fold AUC {area:.3f}"
        )
    usual = _usual(machine, [view for view in views if view.example.is_normal] or views, encodings)
    return Findings(machine, calibrations, usual)


def calibrate_question(
    name: str, question: Question, values: Floats, views: Sequence[View], recipe: FindingRecipe
) -> Calibration:
    """From out-of-fold `values`. Where few films are normal, all without the finding stand in."""
    weights = _weights(name, question, views)
    known = weights > 0
    absent = known & (question.answers < 0)
    normal = absent & np.array([view.example.is_normal for view in views])
    normal = normal if normal.sum() >= FOLDS else absent
    return fit_calibration(
        values[known],
        ~absent[known],
        values[normal],
        question.cost,
        recipe.stat_share,
        weights[known],
        weights[normal],
    )


def _weights(name: str, question: Question, views: Sequence[View]) -> Weights:
    """0 for a film that the question leaves out."""
    return np.where(question.answers != 0, [view.example.weight(name) for view in views], 0.0)


def _usual(machine: Machine, views: Sequence[View], encodings: Encodings) -> Floats | None:
    """Each word's mean part in the decisions on these films, against which evidence stands out."""
    if not isinstance(machine.histogram, Tables):
        return None
    sample = views[:: len(views) // _USUAL_FILMS + 1]
    films = encodings.each("Measuring normal films", sample)
    return np.mean([word_parts(machine, encodings.encoder, film) for film in films], axis=0)


def _learn(
    views: Sequence[View],
    questions: Sequence[Question],
    recipe: FindingRecipe,
    encodings: Encodings,
) -> tuple[Machine, Floats]:
    """The SVMs of all the films, and the out-of-fold decision values, (questions, films)."""
    examples, workshop = [view.example for view in views], encodings.workshop
    count = -(-len(views) // MAX_FILMS)
    folds, shards = deal(examples, FOLDS, workshop.seed), np.empty(len(views), np.intp)
    shards[np.lexsort([np.sign(question.answers) for question in questions])] = (
        np.arange(len(views)) % count
    )

    total, taught = None, np.zeros((FOLDS + 1) * len(questions))
    for shard in range(count):
        rows = np.flatnonzero(shards == shard).tolist()
        films = encodings.stacked(
            "Encoding for findings",
            [views[row] for row in rows],
            residuals=recipe.residual_weight > 0,
        )
        gram = Gram(films, recipe, workshop)
        here = [replace(question, answers=question.answers[rows]) for question in questions]
        if total is None:
            (cs, gamma), tops = choose(gram, here, folds[rows]), gram.tops()
        # No film is in the fold after the last, so those SVMs learn from all.
        solution = gram.solve(
            [
                replace(question, c=c).without(folds[rows] == fold)
                for fold in range(FOLDS + 1)
                for question, c in zip(here, cs, strict=True)
            ],
            gamma,
        )
        machine = gram.machine(solution, tops)
        total = machine if total is None else total + machine
        taught += solution.weights.any(axis=1)
        del films, gram
    assert total is not None

    mean = np.diag(1 / np.maximum(taught, 1)).reshape(FOLDS + 1, len(questions), -1)
    machines = [total.mixed(shares).rounded() for shares in mean]
    scoring = zip(encodings.each("Scoring out of fold", views), folds, strict=True)
    return machines[-1], np.stack([machines[fold].decide(film) for film, fold in scoring], axis=1)


def choose(
    gram: Gram, questions: Sequence[Question], folds: NDArray[np.intp]
) -> tuple[list[float], float]:
    """The C of each question, and the γ of all, that give the best out-of-fold AUC."""
    grid, gammas = gram.recipe.c, gram.recipe.gammas
    aucs = np.zeros((len(gammas), len(grid), len(questions)))
    for g, gamma in enumerate(gammas if len(gammas) * len(grid) > 1 else []):
        values = gram.search(questions, folds, gamma)
        for c, q in np.ndindex(aucs.shape[1:]):
            answers = questions[q].answers
            if answers.min() < 0 < answers.max():
                aucs[g, c, q] = roc_auc_score(answers[answers != 0] > 0, values[c, answers != 0, q])
    best = aucs.max(axis=1).sum(axis=1).argmax()
    return [grid[c] for c in aucs[best].argmax(axis=0)], gammas[best]
