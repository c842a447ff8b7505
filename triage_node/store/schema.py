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
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

# The patient is part of the key, so that a reused Study Instance UID joins no two people.
studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_uid", Text, nullable=False),
    Column("patient_id", Text, nullable=False),
    Column("issuer", Text, nullable=False),
    Column("quiet_at", Double, index=True),  # NULL once the quiet period has been dealt with
    UniqueConstraint("study_uid", "patient_id", "issuer"),
)

# One row for each distinct file. An instance UID may come again with other content.
films = Table(
    "films",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_id", ForeignKey("studies.id"), nullable=False, index=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("received_at", Double, nullable=False),
    Column("instance_uid", Text, nullable=False, index=True),
    Column("series_uid", Text, nullable=False),
    Column("accession_number", Text, nullable=False, index=True),
    Column("patient_name", Text, nullable=False),
    Column("birth_date", Text, nullable=False),
    Column("sex", Text, nullable=False),
    Column("study_date", Text, nullable=False),
    Column("study_time", Text, nullable=False),
    Column("modality", Text, nullable=False),
    Column("called_chest", Boolean, nullable=False),
)

# A film has a job until the commit that gives it a result.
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
    Column("set_aside", Boolean, nullable=False),
    Column("pixel_digest", Text),
    Column("replaced_by", ForeignKey("films.id")),  # the film that counts in this one's place
    CheckConstraint("priority IN ('stat', 'high', 'routine', 'not_assessed')", name="priority"),
    CheckConstraint("(priority = 'not_assessed') = (reason IS NOT NULL)", name="reason"),
)

cases = Table(
    "cases",
    metadata,
    Column("film_id", ForeignKey("results.film_id"), primary_key=True),
    Column("dictionary", Text, nullable=False),
    Column("histogram", LargeBinary, nullable=False),  # little-endian float32
)

# A notice is the report on a study in which no film could be assessed.
reports = Table(
    "reports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("uid", Text, nullable=False, unique=True),
    Column("study_id", ForeignKey("studies.id"), nullable=False, index=True),
    Column("film_id", ForeignKey("results.film_id"), nullable=False, unique=True),
    Column("is_notice", Boolean, nullable=False),
    Column("content", LargeBinary, nullable=False),  # the DICOM file, as every attempt sends it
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
    Index("undelivered", "destination", "delivered_at", "urgency"),
)
