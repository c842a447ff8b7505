"""The audit record: who asked what, and whose studies they were shown. Rows are only added."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import (
    Connection,
    insert,
    select,
)

from triage_node.store.schema import disclosures, inquiries


@dataclass(frozen=True)
class Disclosure:
    patient_id: str
    issuer: str
    study_uid: str


@dataclass(frozen=True)
class Inquiry:
    """`terms` are the values that were asked for, and `fault` is why there was no answer."""

    asked_at: float
    who: str
    address: str
    action: str
    terms: Mapping[str, str]
    shown: Sequence[Disclosure] = ()
    fault: str | None = None


def add(db: Connection, inquiry: Inquiry) -> None:
    values = {name: value for name, value in vars(inquiry).items() if name != "shown"}
    inquiry_id = db.execute(insert(inquiries).values(values).returning(inquiries.c.id)).scalar_one()
    if rows := [{"position": n, **vars(study)} for n, study in enumerate(inquiry.shown)]:
        db.execute(insert(disclosures).values(inquiry_id=inquiry_id), rows)


def read(db: Connection, since: float = 0, patient_id: str | None = None) -> Iterator[Inquiry]:
    """Oldest first. With a patient's ID, only those whose answers held a study with that ID."""
    found = (
        select(inquiries, disclosures)
        .select_from(inquiries.outerjoin(disclosures))
        .where(inquiries.c.asked_at >= since)
        .order_by(inquiries.c.id, disclosures.c.position)
    )
    if patient_id is not None:
        of_patient = select(disclosures.c.inquiry_id).filter_by(patient_id=patient_id)
        found = found.where(inquiries.c.id.in_(of_patient.correlate(None)))
    found = found.execution_options(yield_per=1000)
    for _, group in groupby(db.execute(found), key=lambda row: row.id):
        rows = list(group)
        shown = tuple(
            Disclosure(row.patient_id, row.issuer, row.study_uid) for row in rows if row.inquiry_id
        )
        row = rows[0]
        yield Inquiry(row.asked_at, row.who, row.address, row.action, row.terms, shown, row.fault)
