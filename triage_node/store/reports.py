"""Reports, each kept as the file that every attempt at delivery sends."""

from collections.abc import Iterable
from io import BytesIO

from pydicom import Dataset, dcmread
from sqlalchemy import Connection, bindparam, exists, insert, select

from triage_node.store import outbox
from triage_node.store.identity import KEYWORDS, text_of
from triage_node.store.results import Result
from triage_node.store.schema import reports

# Built once, since to build a statement costs more than to run it.
_ADD = insert(reports).returning(reports.c.id)
_LAST = select(reports.c.is_notice, reports.c.content).order_by(reports.c.id.desc()).limit(1)
_LAST_ON_STUDY = _LAST.where(reports.c.study_id == bindparam("study"))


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
    row = {
        "uid": uid,
        "study_id": result.film.study_id,
        "film_id": result.film.id,
        "is_notice": not result.assessed,
        "content": content,
        **series_of(content),
    }
    report_id = db.execute(_ADD, row).scalar_one()
    for destination in destinations:
        outbox.add(db, report_id, result.film.study_id, destination, result.assessment.urgency)


def on_film(db: Connection, film_id: int) -> Dataset | None:
    """The last report on a film."""
    row = db.execute(_LAST.where(reports.c.film_id == film_id)).first()
    return dcmread(BytesIO(row.content)) if row else None


def any_on_study(db: Connection, study_id: int) -> bool:
    return bool(db.scalar(select(exists().where(reports.c.study_id == study_id))))


def standing_notice(db: Connection, study_id: int) -> Dataset | None:
    """The report that a study was not assessed, if that is still the last word on it."""
    row = db.execute(_LAST_ON_STUDY, {"study": study_id}).first()
    return dcmread(BytesIO(row.content)) if row and row.is_notice else None
