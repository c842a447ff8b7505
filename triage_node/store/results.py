"""The one recorded outcome of each film."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from triage_node.model.assessment import Assessment, Finding, Priority, Side
from triage_node.store.films import SELECT, StoredFilm
from triage_node.store.schema import films, results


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
    db.execute(
        insert(results).values(
            film_id=result.film.id,
            made_at=now,
            model=result.model,
            category=assessment.category,
            priority=assessment.priority,
            urgency=assessment.urgency,
            findings=findings_to_json(assessment.findings),
            reason=assessment.reason,
            set_aside=result.set_aside,
            pixel_digest=result.pixel_digest,
        )
    )


def replace(db: Connection, film: StoredFilm, by: StoredFilm) -> None:
    db.execute(update(results).filter_by(film_id=film.id).values(replaced_by=by.id))


def priority_of(db: Connection, film_id: int) -> Priority | None:
    found = db.scalar(select(results.c.priority).filter_by(film_id=film_id))
    return Priority(found) if found else None


def of_film(db: Connection, film_id: int) -> Result:
    (result,) = standing(db, films.c.id == film_id)
    return result


def of_digest(db: Connection, digest: str) -> Result | None:
    return next(iter(standing(db, films.c.digest == digest)), None)


def of_instance(db: Connection, instance_uid: str) -> list[Result]:
    return standing(db, films.c.instance_uid == instance_uid)


def of_study(db: Connection, study_id: int) -> list[Result]:
    """Those of the films that were sent."""
    return standing(db, films.c.study_id == study_id, films.c.source.is_(None))


def standing(db: Connection, *conditions: ColumnElement[bool]) -> list[Result]:
    """The results that nothing has replaced, oldest film first, without their histograms."""
    found = (
        SELECT.add_columns(results)
        .join(results, results.c.film_id == films.c.id)
        .where(results.c.replaced_by.is_(None), *conditions)
        .order_by(films.c.id)
    )
    return [_from_row(row) for row in db.execute(found)]


def findings_to_json(findings: Mapping[str, Finding]) -> dict[str, Any]:
    return {name: asdict(finding) for name, finding in findings.items()}


def findings_from_json(content: Mapping[str, Any]) -> dict[str, Finding]:
    return {
        name: Finding(kept["score"], kept["threshold"], kept["side"] and Side(kept["side"]))
        for name, kept in content.items()
    }


def _from_row(row: Row[Any]) -> Result:
    findings = findings_from_json(row.findings)
    assessment = Assessment(row.category, Priority(row.priority), row.urgency, findings, row.reason)
    return Result(StoredFilm.from_row(row), assessment, row.model, row.pixel_digest, row.set_aside)
