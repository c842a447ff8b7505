"""Films and reports as DICOM's patients, studies, series and instances (PS3.4 C.6).

Only what stands is listed: no film that another has replaced, and no report that was corrected.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Any, Self

from pydicom.uid import ComprehensiveSRStorage
from sqlalchemy import ColumnElement, Connection, Row, Select, case, exists, literal, null, select

from triage_node.store.films import StoredFilm
from triage_node.store.identity import KEYWORDS, Identity
from triage_node.store.matching import Condition, matching
from triage_node.store.schema import films, reports, results, studies

Matcher = Callable[[str, ColumnElement[str], str], Condition]


class Level(IntEnum):
    PATIENT = 0
    STUDY = 1
    SERIES = 2
    IMAGE = 3


class Holder(StrEnum):
    """Who can send an instance. Nobody can send a PNG or JPEG file that was indexed."""

    NODE = "node"
    PACS = "pacs"
    NOBODY = "nobody"


@dataclass(frozen=True)
class Instance:
    """A film, or with a `report_id` the report on that film."""

    identity: Identity
    study_id: int
    digest: str
    report_id: int | None
    holder: Holder

    @classmethod
    def of(cls, film: StoredFilm) -> Self:
        """To name a film by. `Catalogue.related` knows who holds it."""
        return cls(film.identity, film.study_id, film.digest, None, Holder.NOBODY)

    def entity(self, level: Level) -> Hashable:
        """What it has in common with the other instances of its patient, study or series."""
        it = self.identity
        if level is Level.PATIENT and it.patient_id:
            return it.patient_id, it.issuer
        return (self.study_id, it.series_uid, it.instance_uid)[: max(level, Level.STUDY)]


@dataclass(frozen=True)
class _Source:
    """The films or the reports, newest first. `columns` has each attribute by its keyword."""

    rows: Select[Any]
    columns: Mapping[str, ColumnElement[str]]


@dataclass(frozen=True)
class Catalogue:
    with_reports: bool

    def find(
        self,
        db: Connection,
        level: Level,
        keys: Mapping[str, str],
        limit: int,
        match: Matcher = matching,
    ) -> list[Instance]:
        """The newest matching instance of each entity at `level`. Reading stops at the limit."""
        found: dict[Hashable, Instance] = {}
        selects = [
            source.rows.where(*(match(key, source.columns[key], keys[key]) for key in keys))
            for source in self._sources
        ]
        with closing(_newest_first(db, selects)) as instances:
            for instance in instances:
                found.setdefault(instance.entity(level), instance)
                if len(found) == limit:
                    break
        return list(found.values())

    def related(
        self, db: Connection, level: Level, members: Sequence[Instance]
    ) -> Mapping[Hashable, Sequence[Instance]]:
        """All the instances of the entities at `level` that `members` belong to, by entity."""
        near: Condition = studies.c.id.in_({member.study_id for member in members})
        if level is Level.PATIENT:
            near |= studies.c.patient_id.in_({m.identity.patient_id for m in members} - {""})
        found = defaultdict(list)
        for instance in _newest_first(db, [source.rows.where(near) for source in self._sources]):
            found[instance.entity(level)].append(instance)
        return found

    @property
    def _sources(self) -> Sequence[_Source]:
        return (_REPORTS, _FILMS) if self.with_reports else (_FILMS,)


def report_file(db: Connection, report_id: int) -> bytes:
    content: bytes = db.execute(select(reports.c.content).filter_by(id=report_id)).scalar_one()
    return content


def _newest_first(
    db: Connection, selects: Sequence[Select[Any]]
) -> Generator[Instance, None, None]:
    with ExitStack() as stack:
        lazy = (rows.execution_options(yield_per=200) for rows in selects)
        cursors = [stack.enter_context(db.execute(rows)) for rows in lazy]
        yield from map(_instance, heapq.merge(*cursors, key=lambda row: -row.film_id))


def _instance(row: Row[Any]) -> Instance:
    identity = Identity(**{name: getattr(row, name) for name in KEYWORDS})
    return Instance(identity, row.study_id, row.digest, row.report_id, Holder(row.holder))


def _source(
    own: Mapping[str, ColumnElement[str]], **more: ColumnElement[Any]
) -> tuple[Select[Any], Mapping[str, ColumnElement[str]]]:
    named = {name: (films if name in films.c else studies).c[name] for name in KEYWORDS} | {**own}
    columns = {KEYWORDS[name]: column for name, column in named.items()}
    # A study matches these if any of its instances does.
    columns |= {"ModalitiesInStudy": named["modality"], "SOPClassesInStudy": named["sop_class"]}
    labelled = (column.label(name) for name, column in (named | more).items())
    rows: Select[Any] = select(films.c.study_id).add_columns(films.c.digest, *labelled)
    return rows, columns


def _stands(film_id: ColumnElement[int]) -> Condition:
    replaced = exists().where(results.c.film_id == film_id, results.c.replaced_by.is_not(None))
    return ~replaced.correlate_except(results)


def _films() -> _Source:
    holder = case(
        (films.c.deleted_at.is_(None), Holder.NODE.value),
        (films.c.source.is_not(None) & (films.c.sop_class == ""), Holder.NOBODY.value),
        else_=Holder.PACS.value,
    )
    rows, columns = _source({}, film_id=films.c.id, report_id=null(), holder=holder)
    # A version that is still queued, or that came damaged, does not displace the earlier one.
    earlier = films.alias()
    is_later_version = exists().where(
        earlier.c.instance_uid == films.c.instance_uid,
        earlier.c.study_id == films.c.study_id,
        earlier.c.id < films.c.id,
        _stands(earlier.c.id),
    )
    listed = rows.select_from(films.join(studies)).where(
        films.c.instance_uid != "", _stands(films.c.id), ~is_later_version
    )
    return _Source(listed.order_by(films.c.id.desc()), columns)


def _reports() -> _Source:
    own = {
        "series_uid": reports.c.series_uid,
        "series_number": reports.c.series_number,
        "series_description": reports.c.series_description,
        "modality": literal("SR"),
        "instance_uid": reports.c.uid,
        "instance_number": literal("1"),
        "sop_class": literal(str(ComprehensiveSRStorage)),
    }
    rows, columns = _source(
        own, film_id=reports.c.film_id, report_id=reports.c.id, holder=literal(Holder.NODE.value)
    )
    later, other = reports.alias(), films.alias()
    assessment_stands = ~reports.c.is_notice & _stands(reports.c.film_id)
    notice_stands = (
        reports.c.is_notice
        & ~exists().where(later.c.study_id == reports.c.study_id, later.c.id > reports.c.id)
        & exists().where(other.c.study_id == reports.c.study_id, _stands(other.c.id))
    )
    joined = reports.join(films).join(studies, studies.c.id == films.c.study_id)
    listed = rows.select_from(joined).where(assessment_stands | notice_stands)
    return _Source(listed.order_by(reports.c.film_id.desc()), columns)


_FILMS, _REPORTS = _films(), _reports()
