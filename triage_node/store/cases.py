"""The films that can be searched. A case never changes: it is put again, under a new key."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from triage_node.imaging import Frame
from triage_node.model.assessment import Assessment, Finding
from triage_node.store.films import SELECT, StoredFilm
from triage_node.store.results import findings_from_json, findings_to_json
from triage_node.store.schema import cases, films, jobs, origin, results, studies

_ROOT, _ONE = np.dtype("<u2"), 65535

# Built once, since to build a statement costs more than to run it.
_NEXT_KEY = update(origin).values(last_case=origin.c.last_case + 1).returning(origin.c.last_case)
_MODEL = select(results.c.model).filter_by(film_id=bindparam("film"))
_ADD, _REMOVE = insert(cases), delete(cases).filter_by(film_id=bindparam("film"))


@dataclass(frozen=True, eq=False)
class Case:
    """`scores` are the model's, and `confirmed` is what the site's labels say, yes or no.

    Without a `model`, it is that of the film's result.
    """

    film: StoredFilm
    dictionary: str
    histogram: NDArray[np.float32]
    category: str
    scores: Mapping[str, Finding]
    frame: Frame
    confirmed: Mapping[str, bool] = field(default_factory=dict)
    model: str | None = None

    @classmethod
    def of(
        cls, film: StoredFilm, dictionary: str, assessment: Assessment, frame: Frame
    ) -> "Case | None":
        """None for a film whose pixels could not be read."""
        if assessment.histogram is None or assessment.category is None:
            return None
        return cls(
            film, dictionary, assessment.histogram, assessment.category, assessment.findings, frame
        )


@dataclass(frozen=True)
class Census:
    """The `outdated` cases are not searched until they have been encoded again."""

    total: int
    outdated: int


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


def put(db: Connection, case: Case) -> None:
    """Writes are serial, so keys become visible in their order."""
    remove(db, case.film.id)
    row = {
        "key": db.execute(_NEXT_KEY).scalar_one(),
        "film_id": case.film.id,
        "dictionary": case.dictionary,
        "model": case.model or db.scalar(_MODEL, {"film": case.film.id}),
        "category": case.category,
        "scores": findings_to_json(case.scores),
        "frame": asdict(case.frame),
        "confirmed": dict(case.confirmed),
        "roots": np.rint(np.sqrt(case.histogram) * _ONE).astype(_ROOT).tobytes(),
    }
    db.execute(_ADD, row)


def remove(db: Connection, film_id: int) -> None:
    db.execute(_REMOVE, {"film": film_id})


def last_key(db: Connection) -> int:
    """The greatest key that was ever given out."""
    key: int = db.execute(select(origin.c.last_case)).scalar_one()
    return key


def of_film(db: Connection, film_id: int) -> Case | None:
    return next(iter(_read(db, cases.c.film_id == film_id).values()), None)


def with_keys(db: Connection, keys: Collection[int]) -> dict[int, Case]:
    return _read(db, cases.c.key.in_(keys))


def keys(db: Connection, dictionary: str, after: int = 0, limit: int | None = None) -> list[int]:
    return _keys(db, cases.c.dictionary == dictionary, after, limit)


def dictionaries(db: Connection) -> list[str]:
    return _distinct(db, cases.c.dictionary)


def next_foreign(db: Connection, dictionary: str, model: str, after: int) -> int | None:
    """The first key beyond `after` of a case with another dictionary, or another model's scores."""
    firsts = [
        key
        for column, own in ((cases.c.dictionary, dictionary), (cases.c.model, model))
        for name in _distinct(db, column)
        if name != own
        for key in _keys(db, column == name, after, limit=1)
    ]
    return min(firsts, default=None)


def are_mostly_foreign(db: Connection, dictionary: str) -> bool:
    """Whether more cases have other dictionaries. It is quick while few have."""
    if not (others := set(dictionaries(db)) - {dictionary}):
        return False
    foreign = db.execute(select(func.count()).where(cases.c.dictionary.in_(others))).scalar_one()
    return not db.scalar(
        select(cases.c.key).filter_by(dictionary=dictionary).slice(foreign - 1, foreign)
    )


def adopt(db: Connection, dictionary: str) -> None:
    """Record the node's dictionary, by which `census` tells the cases that are outdated."""
    db.execute(update(origin).values(dictionary=dictionary))


def census(db: Connection) -> Census:
    """It reads a whole index, so it is for a command and not for a tick."""
    adopted = db.scalar(select(origin.c.dictionary))
    counts = db.execute(select(cases.c.dictionary, func.count()).group_by(cases.c.dictionary)).all()
    outdated = sum(count for name, count in counts if adopted not in (None, name))
    return Census(sum(count for _, count in counts), outdated)


def any_queued(db: Connection, selection: Selection) -> bool:
    queued = exists().select_from(jobs.join(films).join(studies)).where(*selection.conditions())
    return bool(db.scalar(select(queued)))


def _keys(
    db: Connection, condition: ColumnElement[bool], after: int, limit: int | None
) -> list[int]:
    found = select(cases.c.key).where(condition, cases.c.key > after)
    return list(db.scalars(found.order_by(cases.c.key).limit(limit)))


def _distinct(db: Connection, column: ColumnElement[str]) -> list[str]:
    """Each is found by one step in the index, where DISTINCT would read all of it."""
    found = [""]
    while name := db.scalar(select(func.min(column)).where(column > found[-1])):
        found.append(name)
    return found[1:]


def _read(db: Connection, condition: ColumnElement[bool]) -> dict[int, Case]:
    found = SELECT.add_columns(cases).join(cases, cases.c.film_id == films.c.id).where(condition)
    return {
        row.key: Case(
            StoredFilm.from_row(row),
            row.dictionary,
            np.square(np.frombuffer(row.roots, _ROOT) / np.float32(_ONE), dtype=np.float32),
            row.category,
            findings_from_json(row.scores),
            Frame(**row.frame),
            row.confirmed,
            row.model,
        )
        for row in db.execute(found.order_by(cases.c.key))
    }
