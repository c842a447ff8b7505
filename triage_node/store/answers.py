"""What readers and labels said of the assessed films, beside what the node had said."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, select

from triage_node.model.assessment import Priority
from triage_node.store.audit import Disclosure
from triage_node.store.results import findings_from_json
from triage_node.store.schema import cases, films, results, studies


class Source(StrEnum):
    LIVE = "live"
    PRIOR = "prior"
    INDEXED = "indexed"


@dataclass(frozen=True, slots=True)
class Shown:
    """What a reader saw, and may have chosen the film by."""

    priority: Priority
    flagged: frozenset[str]


@dataclass(frozen=True, slots=True)
class Answered:
    digest: str
    study: Disclosure
    source: Source
    shown: Shown
    answers: Mapping[str, bool]


def read(db: Connection, since: float | None = None) -> Iterator[Answered]:
    """Each assessed case, even with no answers, and without its histogram. A replaced film is none.

    The flags are those of the result, since a case's scores change with the model.
    """
    found = (
        select(cases.c.confirmed, results.c.priority, results.c.findings)
        .add_columns(films.c.digest, films.c.source, films.c.is_prior)
        .add_columns(studies.c.patient_id, studies.c.issuer, studies.c.study_uid)
        .select_from(cases.join(results).join(films, films.c.id == cases.c.film_id).join(studies))
        .where(results.c.priority != Priority.NOT_ASSESSED)
    )
    if since is not None:
        found = found.where(films.c.source.is_(None), films.c.received_at >= since)
    for row in db.execute(found.execution_options(yield_per=1000)):
        findings = findings_from_json(row.findings)
        yield Answered(
            row.digest,
            Disclosure(row.patient_id, row.issuer, row.study_uid),
            Source.INDEXED if row.source else Source.PRIOR if row.is_prior else Source.LIVE,
            Shown(Priority(row.priority), frozenset(n for n in findings if findings[n].flagged)),
            row.confirmed,
        )
