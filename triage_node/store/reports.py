"""Reports, each kept as the file that every attempt at delivery sends."""

from collections.abc import Iterable
from io import BytesIO

from pydicom import Dataset, dcmread
from sqlalchemy import Connection, exists, insert, select

from triage_node.store import outbox
from triage_node.store.identity import KEYWORDS, text_of
from triage_node.store.results import Result
from triage_node.store.schema import reports


def encode(report: Dataset) -> bytes:
    file = BytesIO()
    report.save_as(file, enforce_file_format=True)
    return file.getvalue()


def series_of(content: bytes) -> dict[str, str]:
    """What queries need of a report, by column."""
    report = dcmread(BytesIO(content))
    names = ("series_uid", "series_number", "series_description")
    return {name: text_of(report, KEYWORDS[name]) for name in names}


def add(
    db: Connection,
    result: Result,
    uid: str,
    content: bytes,
    destinations: Iterable[str],
) -> None:
    """Keep the report on a result, and put it in the outbox for each destination."""
    row = insert(reports).values(
        uid=uid,
        study_id=result.film.study_id,
        film_id=result.film.id,
        is_notice=not result.assessed,
        content=content,
        **series_of(content),
    )
    report_id = db.execute(row.returning(reports.c.id)).scalar_one()
    for destination in destinations:
        outbox.add(db, report_id, result.film.study_id, destination, result.assessment.urgency)


def on_film(db: Connection, film_id: int) -> Dataset | None:
    """The last report on a film."""
    found = select(reports.c.content).filter_by(film_id=film_id).order_by(reports.c.id.desc())
    content = db.scalar(found.limit(1))
    return dcmread(BytesIO(content)) if content else None


def any_on_study(db: Connection, study_id: int) -> bool:
    return bool(db.scalar(select(exists().where(reports.c.study_id == study_id))))


def standing_notice(db: Connection, study_id: int) -> Dataset | None:
    """The report that a study was not assessed, if that is still the last word on it."""
    last = select(reports).filter_by(study_id=study_id).order_by(reports.c.id.desc()).limit(1)
    row = db.execute(last).first()
    return dcmread(BytesIO(row.content)) if row and row.is_notice else None
