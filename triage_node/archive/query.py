"""The films that a search starts from: those of a study in the store, or files."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from triage_node.archive.feed import patient_of
from triage_node.archive.naming import identity_of
from triage_node.archive.reencoding import encoded_again
from triage_node.archive.region import DrawnRegion, Region
from triage_node.errors import TriageError
from triage_node.imaging import Frame, Image, UnreadableFilmError, from_jpeg, read_film
from triage_node.imaging.frame import Part
from triage_node.model.assessment import Finding
from triage_node.model.model import Model
from triage_node.model.pose import WRONG_POSES, Pose
from triage_node.store import Store, cases, results
from triage_node.store.cases import Case, Selection
from triage_node.words.encoder import Encoder
from triage_node.words.kernels import Floats

#: In L1, a film's reduced copy lies about 0.1 from it, and about 1.7 when it is turned.
_SAME_POSE = 0.4


class NoQueryFilmError(TriageError):
    """There is no film to compare with. The message fits a DICOM Error Comment."""


@dataclass(frozen=True, eq=False)
class QueryFilm:
    """`patients` are those whose cases are no answer to it. `image` is None if it is lost."""

    histogram: Floats
    category: str
    scores: Mapping[str, Finding]
    frame: Frame
    image: Callable[[], Image | None]
    patients: Collection[str]

    def weights(self, encoder: Encoder, region: Region) -> Floats:
        """The histogram is of the film as the model put it right, and the region may not be."""
        if isinstance(region, DrawnRegion) or (image := self.image()) is None:
            return region.weights(encoder, self.frame)
        part = Part(image, self.frame)
        for _ in range(_pose(encoder, image, self.histogram).quarter_turns):
            part = part.transposed().upside_down()
        return region.weights(encoder, part.frame)


def from_store(store: Store, model: Model, selection: Selection) -> list[QueryFilm]:
    """The selected films that can be compared as one: a study's frontal chests, if it has any."""
    if not selection.conditions():
        raise NoQueryFilmError("Name a study or a film")
    with store.read() as db:
        selected = results.standing(db, *selection.conditions())
        if len({(r.film.identity.patient_id, r.film.identity.issuer) for r in selected}) > 1:
            raise NoQueryFilmError("This names several patients; add the Patient ID")
        found = [case for result in selected if (case := cases.of_film(db, result.film.id))]
        if not any(case.scores for case in found) and cases.any_queued(db, selection):
            raise NoQueryFilmError("The study is still queued; ask again shortly")
    if not selected:
        raise NoQueryFilmError("The node has no such study or film")
    current = [film for case in found if (film := _stored(store, model, case))]
    if not current:
        raise NoQueryFilmError("No film of this study could be read")
    return _of_one_category(current)


def from_files(store: Store, model: Model, paths: Sequence[Path]) -> list[QueryFilm]:
    if not paths:
        raise NoQueryFilmError("Give at least one film")
    return _of_one_category([_file(store, model, path) for path in paths])


def _stored(store: Store, model: Model, case: Case) -> QueryFilm | None:
    current = case.dictionary == model.encoder.identity
    if not (fresh := case if current else encoded_again(store, model, case)):
        return None
    image = partial(_reduced, store.folder.reduced(case.film.digest))
    patients = [patient_of(case.film.identity)]
    return QueryFilm(fresh.histogram, fresh.category, fresh.scores, fresh.frame, image, patients)


def _file(store: Store, model: Model, path: Path) -> QueryFilm:
    try:
        identity, film = identity_of(path), read_film(path)
    except UnreadableFilmError as error:
        raise TriageError(f"{path}: {error}") from None
    assessment = model.assess_film(film)
    assert assessment.histogram is not None
    assert assessment.category is not None
    with store.read() as db:  # a labels file may have said whose it is
        known = [result.film.identity for result in results.of_instance(db, identity.instance_uid)]
    same = [each for each in known if each.study_uid == identity.study_uid]
    patients = [patient_of(each) for each in (identity, *same)]
    return QueryFilm(
        assessment.histogram,
        assessment.category,
        assessment.findings,
        film.frame,
        lambda: film.image,
        patients,
    )


def _reduced(path: Path) -> Image | None:
    try:
        return from_jpeg(path.read_bytes())
    except (OSError, UnreadableFilmError):
        return None


def _pose(encoder: Encoder, image: Image, histogram: Floats) -> Pose:
    """That in which the image gave this histogram. One scale is enough to tell."""
    last = Encoder(encoder.dictionaries[-1:], residuals=False)
    shares = histogram[-len(last.widths) :] * len(encoder.dictionaries)

    def distance(pose: Pose) -> float:
        return float(np.abs(last.encode(pose.of(image)).histogram - shares).sum())

    return Pose() if distance(Pose()) < _SAME_POSE else min([Pose(), *WRONG_POSES], key=distance)


def _of_one_category(films: Sequence[QueryFilm]) -> list[QueryFilm]:
    """That of the last film that was scored, or else of the last. Each has all the patients."""
    lead = max(reversed(films), key=lambda film: bool(film.scores))
    patients = {patient for film in films for patient in film.patients}
    return [replace(film, patients=patients) for film in films if film.category == lead.category]
