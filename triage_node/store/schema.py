"""The tables. Times are seconds since the epoch. A change here needs a migration."""

from sqlalchemy import (
    JSON,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)
from sqlalchemy.engine.default import DefaultExecutionContext

from triage_node.store.names import GROUPS, folded_groups
from triage_node.store.text import Key

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)


def _name_group(column: str) -> Column[str]:
    def folded(insertion: DefaultExecutionContext) -> str:
        row = insertion.get_current_parameters()  # type: ignore[no-untyped-call]
        return folded_groups(row["patient_name"])[column]

    return Column(column, Key, nullable=False, index=True, default=folded)


# One row, which the first migration writes.
origin = Table(
    "origin",
    metadata,
    Column("first_start", Double, primary_key=True),  # catching up fetches nothing older
    Column("last_case", Integer, nullable=False),  # the greatest key that a case ever had
    Column("dictionary", Text),  # that of the model with which the node last started
)

# The patient is part of the key, so that a reused Study Instance UID joins no two people.
studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_uid", Key, nullable=False),
    Column("patient_id", Key, nullable=False, index=True),
    Column("issuer", Key, nullable=False),
    Column("quiet_at", Double, index=True),  # NULL once the quiet period has been dealt with
    UniqueConstraint("study_uid", "patient_id", "issuer"),
)

# One row for each distinct file. An instance UID may come again with other content.
# A film that was indexed has a `source`, and no file, job or report. Its times, and its result's,
# are UNTIMED, which keeps it out of whatever concerns recent films.
UNTIMED = -1
films = Table(
    "films",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_id", ForeignKey("studies.id"), nullable=False, index=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("size", Integer, nullable=False),
    Column("received_at", Double, nullable=False),
    Column("reviewed_at", Double, nullable=False),  # when retention last looked at it, or 0
    Column("deleted_at", Double),  # when its file went
    Column("instance_uid", Key, nullable=False, index=True),
    Column("series_uid", Key, nullable=False, index=True),
    Column("accession_number", Key, nullable=False, index=True),
    Column("patient_name", Text, nullable=False),
    Column("birth_date", Text, nullable=False),
    Column("sex", Text, nullable=False),
    Column("study_date", Key, nullable=False, index=True),
    Column("study_time", Text, nullable=False),
    Column("modality", Text, nullable=False),
    Column("local_study_id", Text, nullable=False),
    Column("study_description", Text, nullable=False),
    Column("series_number", Text, nullable=False),
    Column("series_description", Key, nullable=False, index=True),
    Column("sop_class", Text, nullable=False),
    Column("instance_number", Text, nullable=False),
    *map(_name_group, GROUPS),
    Column("called_chest", Boolean, nullable=False),
    Column("is_prior", Boolean, nullable=False, server_default=false()),  # old when it arrived
    Column("source", Text),  # the path as indexed, or the PACS that it was pulled from
    CheckConstraint("source IS NULL OR deleted_at IS NOT NULL", name="source"),
    Index("arrivals", "received_at", "size"),
    Index("held", "deleted_at", "reviewed_at", "received_at"),
)

# A film has a job until the commit that gives it a result, or that replaces one set aside.
jobs = Table(
    "jobs",
    metadata,
    Column("film_id", ForeignKey("films.id"), primary_key=True),
    Column("attempt", Integer, nullable=False),
    Column("leased_until", Double, nullable=False),
    Column("fault", Text),
)

results = Table(
    "results",
    metadata,
    Column("film_id", ForeignKey("films.id"), primary_key=True),
    Column("made_at", Double, nullable=False),
    Column("model", Text, nullable=False),
    Column("category", Text),
    Column("priority", Text, nullable=False),
    Column("urgency", Double, nullable=False),
    Column("findings", JSON, nullable=False),
    Column("reason", Text),
    Column("set_aside", Boolean, nullable=False, index=True),
    Column("pixel_digest", Text),
    Column("replaced_by", ForeignKey("films.id")),  # the film that counts in this one's place
    CheckConstraint("priority IN ('stat', 'high', 'routine', 'not_assessed')", name="priority"),
    CheckConstraint("(priority = 'not_assessed') = (reason IS NOT NULL)", name="reason"),
    Index("outcomes", "made_at", "priority"),
    Index(
        "replaced",
        "replaced_by",
        sqlite_where=text("replaced_by IS NOT NULL"),
        postgresql_where=text("replaced_by IS NOT NULL"),
    ),
)

cases = Table(
    "cases",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("film_id", ForeignKey("results.film_id"), nullable=False, unique=True),
    Column("dictionary", Text, nullable=False),
    Column("category", Text, nullable=False),
    Column("scores", JSON, nullable=False),
    Column("frame", JSON, nullable=False),
    Column("confirmed", JSON, nullable=False),
    Column("roots", LargeBinary, nullable=False),  # of the histogram, as little-endian uint16
    Column("model", Text, nullable=False, server_default=""),  # whose category and scores these are
    Index("by_dictionary", "dictionary", "key"),
    Index("by_model", "model", "key"),
)

# A notice is the report on a study in which no film could be assessed. If its film was set aside
# and is tried again, that film can have a notice and then a report.
reports = Table(
    "reports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("uid", Text, nullable=False, unique=True),
    Column("study_id", ForeignKey("studies.id"), nullable=False, index=True),
    Column("film_id", ForeignKey("films.id"), nullable=False),
    Column("is_notice", Boolean, nullable=False),
    Column("content", LargeBinary, nullable=False),  # the DICOM file, as every attempt sends it
    Column("series_uid", Key, nullable=False, index=True),
    Column("series_number", Text, nullable=False),
    Column("series_description", Key, nullable=False, index=True),
    UniqueConstraint("film_id", "is_notice"),
    Index(
        "one_notice_a_study",
        "study_id",
        unique=True,
        sqlite_where=text("is_notice"),
        postgresql_where=text("is_notice"),
    ),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("report_id", ForeignKey("reports.id"), nullable=False),
    Column("destination", Text, nullable=False),
    Column("urgency", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("fault", Text),
    Column("delivered_at", Double),
    UniqueConstraint("report_id", "destination"),
    Index(
        "undelivered",
        "destination",
        "urgency",
        sqlite_where=text("delivered_at IS NULL"),
        postgresql_where=text("delivered_at IS NULL"),
    ),
)

# Each study that has a report, with the priority of the film that sets its place.
worklist = Table(
    "worklist",
    metadata,
    Column("study_id", ForeignKey("studies.id"), primary_key=True),
    Column("film_id", ForeignKey("films.id"), nullable=False, index=True),
    Column("priority", Text, nullable=False),
    Column("urgency", Double, nullable=False),
    Column("is_prior", Boolean, nullable=False),
    Column("waiting_since", Double, nullable=False),
    Column("last_arrival", Double, nullable=False),
    Column("read_at", Double),
    Column("read_by", Text),
    CheckConstraint("(read_at IS NULL) = (read_by IS NULL)", name="reader"),
    Index("by_state", "read_at", "is_prior", "last_arrival"),
)

# The SHA-256 of each erased film's SOP Instance UID, so that catching up does not fetch it again.
erased = Table("erased", metadata, Column("uid_digest", Text, primary_key=True))

# The audit record.
inquiries = Table(
    "inquiries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("asked_at", Double, nullable=False, index=True),
    Column("who", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("terms", JSON, nullable=False),
    Column("fault", Text),
)

# Values and not a study's row, so that the record outlasts corrections and deletions.
disclosures = Table(
    "disclosures",
    metadata,
    Column("inquiry_id", ForeignKey("inquiries.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("patient_id", Key, nullable=False, index=True),
    Column("issuer", Key, nullable=False),
    Column("study_uid", Key, nullable=False),
)

# Who may use the pages and the API. No secret is kept, only what checks it.
users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("password_hash", Text),
    Column("token_digest", Text, unique=True),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("user_name", ForeignKey("users.name", ondelete="CASCADE"), nullable=False),
    Column("expires_at", Double, nullable=False),
)

# The nodes and worker machines on a shared database. Each renews its lease while it runs.
members = Table(
    "members",
    metadata,
    Column("name", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("serves", Boolean, nullable=False),  # false if it only runs workers
    Column("model", Text, nullable=False),
    Column("terms", JSON, nullable=False),  # what all must have alike
    Column("since", Double, nullable=False),  # from when its lease has been unbroken
    Column("until", Double, nullable=False),
)
