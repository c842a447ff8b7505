"""The cases nearest to a query, by the exact L1 distance between histograms."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from triage_node.errors import TriageError
from triage_node.model.assessment import Priority
from triage_node.store import cases, results, studies
from triage_node.store.cases import Case, Selection
from triage_node.store.results import Result


class NoQueryFilmError(TriageError):
    """There is no film to compare with. The message fits a DICOM Error Comment."""


@dataclass(frozen=True)
class Match:
    rank: int
    distance: float
    result: Result
    study_priority: Priority


def similar_cases(db: Connection, selection: Selection, top: int = 10) -> list[Match]:
    """Other patients' studies, nearest first, each by its nearest film.

    With several query films, a case's distance is its smallest. Distances lie in 0..2.
    """
    queries = _query_cases(db, selection)
    nearest: dict[int, tuple[float, int]] = {}
    for batch in cases.comparable(db, queries[0]):
        distances = np.min([np.abs(batch.histograms - q.histogram).sum(1) for q in queries], 0)
        for study, film, distance in zip(
            batch.study_ids, batch.film_ids, distances.tolist(), strict=True
        ):
            nearest[study] = min((distance, film), nearest.get(study, (np.inf, film)))

    matches = []
    for rank, (distance, film) in enumerate(heapq.nsmallest(top, nearest.values()), start=1):
        result = cases.result_of(db, film)
        matches.append(Match(rank, distance, result, studies.priority(db, result.film.study_id)))
    return matches


def _query_cases(db: Connection, selection: Selection) -> Sequence[Case]:
    """The selected films that can be compared as one: a study's frontal chests, if it has any."""
    selected = results.standing(db, *selection.conditions())
    if len({(r.film.identity.patient_id, r.film.identity.issuer) for r in selected}) > 1:
        raise NoQueryFilmError("This names several patients; add the Patient ID")
    found = [case for result in selected if (case := cases.of(db, result))]
    if not any(case.result.assessed for case in found) and cases.any_queued(db, selection):
        raise NoQueryFilmError("The study is still queued; ask again shortly")
    if not selected:
        raise NoQueryFilmError("The node has no such study or film")
    if not found:
        raise NoQueryFilmError("No film of this study could be read")
    lead = max(found, key=lambda case: (case.result.assessed, case.result.film.id))
    return [case for case in found if _kind(case) == _kind(lead)]


def _kind(case: Case) -> tuple[str, str | None]:
    return case.dictionary, case.result.assessment.category
