"""The one recorded outcome of each film."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, insert, select, update

from triage_node.model.assessment import Assessment, Finding, Priority, Side
from triage_node.store.films import SELECT, StoredFilm
from triage_node.store.schema import films, results

# Built once, since to build a statement costs more than to run it.
_ADD = insert(results)
_DROP_SET_ASIDE = delete(results).filter_by(film_id=bindparam("film"), set_aside=True)
_PRIORITY = select(results.c.priority).filter_by(film_id=bindparam("film"))
_STANDING = (
    SELECT.add_columns(results)
    .join(results, results.c.film_id == films.c.id)
    .where(results.c.replaced_by.is_(None))
    .order_by(films.c.id)
)
_OF_INSTANCE = _STANDING.where(films.c.instance_uid == bindparam("uid"))


@dataclass(frozen=True)
class Result:
    """`pixel_digest` names the working image, however its file was encoded."""

    film: StoredFilm
    assessment: Assessment
    model: str
    pixel_digest: str | None = None
    set_aside: bool = False

    @property
    def assessed(self) -> bool:
        return self.assessment.priority != Priority.NOT_ASSESSED


def add(db: Connection, result: Result, now: float) -> None:
    assessment = result.assessment
    row = {
        "film_id": result.film.id,
        "made_at": now,
        "model": result.model,
        "category": assessment.category,
        "priority": assessment.priority,
        "urgency": assessment.urgency,
        "findings": findings_to_json(assessment.findings),
        "reason": assessment.reason,
        "set_aside": result.set_aside,
        "pixel_digest": result.pixel_digest,
    }
    db.execute(_DROP_SET_ASIDE, {"film": result.film.id})
    db.execute(_ADD, row)


def replace(db: Connection, film: StoredFilm, by: StoredFilm) -> None:
    db.execute(update(results).filter_by(film_id=film.id).values(replaced_by=by.id))


def priority_of(db: Connection, film_id: int) -> Priority | None:
    found = db.scalar(_PRIORITY, {"film": film_id})
    return Priority(found) if found else None


def of_film(db: Connection, film_id: int) -> Result:
    (result,) = standing(db, films.c.id == film_id)
    return result


def if_standing(db: Connection, film_id: int) -> Result | None:
    """None if the film has been corrected."""
    return next(iter(standing(db, films.c.id == film_id)), None)


def of_digest(db: Connection, digest: str) -> Result | None:
    return next(iter(standing(db, films.c.digest == digest)), None)


def of_instance(db: Connection, instance_uid: str) -> list[Result]:
    return [_from_row(row) for row in db.execute(_OF_INSTANCE, {"uid": instance_uid})]


def of_study(db: Connection, study_id: int) -> list[Result]:
    """Those of the films that were sent."""
    return standing(db, films.c.study_id == study_id, films.c.source.is_(None))


def by_study(db: Connection, study_ids: Collection[int]) -> dict[int, list[Result]]:
    """Those of sent and of indexed films alike. An unknown study has none."""
    found = defaultdict(list)
    for result in standing(db, films.c.study_id.in_(study_ids)):
        found[result.film.study_id].append(result)
    return found


def standing(db: Connection, *conditions: ColumnElement[bool]) -> list[Result]:
    """The results that nothing has replaced, oldest film first, without their histograms."""
    return [_from_row(row) for row in db.execute(_STANDING.where(*conditions))]


def findings_to_json(findings: Mapping[str, Finding]) -> dict[str, Any]:
    return {name: dict(vars(finding)) for name, finding in findings.items()}


def findings_from_json(content: Mapping[str, Any]) -> dict[str, Finding]:
    return {
        name: Finding(kept["score"], kept["threshold"], kept["side"] and Side(kept["side"]))
        for name, kept in content.items()
    }


def _from_row(row: Row[Any]) -> Result:
    findings = findings_from_json(row.findings)
    assessment = Assessment(row.category, Priority(row.priority), row.urgency, findings, row.reason)
    return Result(StoredFilm.from_row(row), assessment, row.model, row.pixel_digest, row.set_aside)
