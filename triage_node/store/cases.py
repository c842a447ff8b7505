"""The films that can be searched, each with its histogram and the dictionary that it counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, exists, insert, select

from triage_node.store import results as result_store
from triage_node.store.films import StoredFilm
from triage_node.store.results import Result
from triage_node.store.schema import cases, films, jobs, results, studies

_STORED = np.dtype("<f4")
_BATCH = 256


@dataclass(frozen=True)
class Case:
    result: Result
    dictionary: str
    histogram: NDArray[np.float32]


@dataclass(frozen=True)
class Batch:
    """Cases side by side: `histograms` has a row for each film."""

    film_ids: Sequence[int]
    study_ids: Sequence[int]
    histograms: NDArray[np.float32]


@dataclass(frozen=True)
class Selection:
    """Films that have one of the given values for every key that has any. Matching is literal."""

    study_uid: Sequence[str] = ()
    accession_number: Sequence[str] = ()
    series_uid: Sequence[str] = ()
    instance_uid: Sequence[str] = ()
    patient_id: Sequence[str] = ()

    def conditions(self) -> list[ColumnElement[bool]]:
        return [
            (films.c[key] if key in films.c else studies.c[key]).in_(values)
            for key, values in vars(self).items()
            if values
        ]


def add(db: Connection, film_id: int, dictionary: str, histogram: NDArray[np.float32]) -> None:
    content = histogram.astype(_STORED).tobytes()
    db.execute(insert(cases).values(film_id=film_id, dictionary=dictionary, histogram=content))


def of(db: Connection, result: Result) -> Case | None:
    """None for a film whose pixels could not be read."""
    row = db.execute(select(cases).filter_by(film_id=result.film.id)).first()
    return Case(result, row.dictionary, np.frombuffer(row.histogram, _STORED)) if row else None


def result_of(db: Connection, film_id: int) -> Result:
    (result,) = result_store.standing(db, films.c.id == film_id)
    return result


def any_queued(db: Connection, selection: Selection) -> bool:
    queued = exists().select_from(jobs.join(films).join(studies)).where(*selection.conditions())
    return bool(db.scalar(select(queued)))


def comparable(db: Connection, case: Case) -> Iterator[Batch]:
    """Other patients' cases of the same dictionary and category."""
    found = (
        select(films.c.id, films.c.study_id, cases.c.histogram)
        .select_from(cases.join(results).join(films, films.c.id == cases.c.film_id).join(studies))
        .where(
            cases.c.dictionary == case.dictionary,
            results.c.category == case.result.assessment.category,
            results.c.replaced_by.is_(None),
            ~_same_patient(case.result.film),
        )
    )
    for rows in db.execute(found).partitions(_BATCH):
        film_ids, study_ids, histograms = zip(*rows, strict=True)
        stacked = np.frombuffer(b"".join(histograms), _STORED).reshape(len(rows), -1)
        yield Batch(film_ids, study_ids, stacked)


def _same_patient(film: StoredFilm) -> ColumnElement[bool]:
    identity = film.identity
    if not identity.patient_id:
        return studies.c.id == film.study_id
    return (studies.c.patient_id == identity.patient_id) & (studies.c.issuer == identity.issuer)
