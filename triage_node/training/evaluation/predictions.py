"""What a model said of labelled films, before any statistic is drawn from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from triage_node.imaging import UnreadableFilmError
from triage_node.model.assessment import UNKNOWN, Assessment, Priority
from triage_node.model.model import Model, header_objection
from triage_node.training.copies import read_film_or_copy
from triage_node.training.labels import Example
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoder


@dataclass(frozen=True)
class Prediction:
    """A film's labels beside its assessment, which holds no histogram.

    `lefts` is the probability of left, for findings marked on one side. `swept` says whether a
    finding's SVM says yes at each cost of the sweep. `fold` is the one that the film was held in.
    """

    example: Example
    assessment: Assessment
    lefts: Mapping[str, float] = field(default_factory=dict)
    swept: Mapping[str, tuple[bool, ...]] = field(default_factory=dict)
    fold: str | None = None

    @property
    def assessed(self) -> bool:
        return self.assessment.priority != Priority.NOT_ASSESSED


@dataclass(frozen=True)
class Trial:
    """The predictions of one model or recipe, and in words how they were come by.

    `encoder` is one that the trial used, for the picture of its dictionaries.
    """

    method: str
    predictions: Sequence[Prediction]
    encoder: Encoder


def try_model(model: Model, examples: Sequence[Example], workshop: Workshop) -> Trial:
    method = f"Model {model.identity} as it is. Films that it was trained on would flatter it."
    return Trial(method, predict(model, examples, workshop), model.encoder)


def predict(model: Model, examples: Sequence[Example], workshop: Workshop) -> list[Prediction]:
    """Each film goes the way that it would in the node, so an unreadable one is declined."""
    assess = workshop.reading(partial(_assess, model))

    def prediction(example: Example) -> Prediction:
        marked = [name for name in model.sides if example.side(name)]
        try:
            return Prediction(example, *assess(example.path, marked))
        except UnreadableFilmError as error:
            return Prediction(example, Assessment.declined(str(error), UNKNOWN))

    return list(workshop.each_film("Assessing films", prediction, examples))


def _assess(model: Model, path: Path, marked: Sequence[str]) -> tuple[Assessment, dict[str, float]]:
    film = read_film_or_copy(path)
    sighting = model.recognise(film.image)
    if reason := header_objection(film):
        return Assessment.declined(reason, sighting.category), {}
    assessment = replace(model.judge(sighting), histogram=None)
    return assessment, model.lefts(sighting, marked if assessment.findings else [])
