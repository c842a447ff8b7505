"""The first tables."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    origin = op.create_table(
        "origin",
        sa.Column("first_start", sa.Double(), nullable=False),
        sa.Column("last_case", sa.Integer(), nullable=False),
        sa.Column("dictionary", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("first_start", name=op.f("pk_origin")),
    )
    op.bulk_insert(origin, [{"first_start": time.time(), "last_case": 0}])
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_uid", sa.Text(), nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=False),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("quiet_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_studies")),
        sa.UniqueConstraint("study_uid", "patient_id", "issuer", name=op.f("uq_studies_study_uid")),
    )
    op.create_index(op.f("ix_studies_patient_id"), "studies", ["patient_id"], unique=False)
    op.create_index(op.f("ix_studies_quiet_at"), "studies", ["quiet_at"], unique=False)
    op.create_table(
        "films",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("reviewed_at", sa.Double(), nullable=False),
        sa.Column("deleted_at", sa.Double(), nullable=True),
        sa.Column("instance_uid", sa.Text(), nullable=False),
        sa.Column("series_uid", sa.Text(), nullable=False),
        sa.Column("accession_number", sa.Text(), nullable=False),
        sa.Column("patient_name", sa.Text(), nullable=False),
        sa.Column("birth_date", sa.Text(), nullable=False),
        sa.Column("sex", sa.Text(), nullable=False),
        sa.Column("study_date", sa.Text(), nullable=False),
        sa.Column("study_time", sa.Text(), nullable=False),
        sa.Column("modality", sa.Text(), nullable=False),
        sa.Column("called_chest", sa.Boolean(), nullable=False),
        sa.Column("source", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "source IS NULL OR deleted_at IS NOT NULL", name=op.f("ck_films_source")
        ),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name=op.f("fk_films_study_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_films")),
        sa.UniqueConstraint("digest", name=op.f("uq_films_digest")),
    )
    op.create_index(op.f("ix_films_accession_number"), "films", ["accession_number"], unique=False)
    op.create_index(op.f("ix_films_instance_uid"), "films", ["instance_uid"], unique=False)
    op.create_index(op.f("ix_films_study_id"), "films", ["study_id"], unique=False)
    op.create_index("arrivals", "films", ["received_at", "size"], unique=False)
    op.create_index("held", "films", ["deleted_at", "reviewed_at", "received_at"], unique=False)
    op.create_table(
        "jobs",
        sa.Column("film_id", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("leased_until", sa.Double(), nullable=False),
        sa.Column("fault", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["film_id"], ["films.id"], name=op.f("fk_jobs_film_id")),
        sa.PrimaryKeyConstraint("film_id", name=op.f("pk_jobs")),
    )
    op.create_table(
        "results",
        sa.Column("film_id", sa.Integer(), nullable=False),
        sa.Column("made_at", sa.Double(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("category", sa.Text(), nullable=True),
        sa.Column("priority", sa.Text(), nullable=False),
        sa.Column("urgency", sa.Double(), nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("set_aside", sa.Boolean(), nullable=False),
        sa.Column("pixel_digest", sa.Text(), nullable=True),
        sa.Column("replaced_by", sa.Integer(), nullable=True),
        sa.CheckConstraint(
            "(priority = 'not_assessed') = (reason IS NOT NULL)", name=op.f("ck_results_reason")
        ),
        sa.CheckConstraint(
            "priority IN ('stat', 'high', 'routine', 'not_assessed')",
            name=op.f("ck_results_priority"),
        ),
        sa.ForeignKeyConstraint(["film_id"], ["films.id"], name=op.f("fk_results_film_id")),
        sa.ForeignKeyConstraint(["replaced_by"], ["films.id"], name=op.f("fk_results_replaced_by")),
        sa.PrimaryKeyConstraint("film_id", name=op.f("pk_results")),
    )
    op.create_index(op.f("ix_results_set_aside"), "results", ["set_aside"], unique=False)
    op.create_index(
        "replaced",
        "results",
        ["replaced_by"],
        unique=False,
        sqlite_where=sa.text("replaced_by IS NOT NULL"),
        postgresql_where=sa.text("replaced_by IS NOT NULL"),
    )
    op.create_index("outcomes", "results", ["made_at", "priority"], unique=False)
    op.create_table(
        "cases",
        sa.Column("key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("film_id", sa.Integer(), nullable=False),
        sa.Column("dictionary", sa.Text(), nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("scores", sa.JSON(), nullable=False),
        sa.Column("frame", sa.JSON(), nullable=False),
        sa.Column("confirmed", sa.JSON(), nullable=False),
        sa.Column("roots", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["film_id"], ["results.film_id"], name=op.f("fk_cases_film_id")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_cases")),
        sa.UniqueConstraint("film_id", name=op.f("uq_cases_film_id")),
    )
    op.create_index("by_dictionary", "cases", ["dictionary", "key"], unique=False)
    op.create_table(
        "reports",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("film_id", sa.Integer(), nullable=False),
        sa.Column("is_notice", sa.Boolean(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["film_id"], ["films.id"], name=op.f("fk_reports_film_id")),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name=op.f("fk_reports_study_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_reports")),
        sa.UniqueConstraint("film_id", "is_notice", name=op.f("uq_reports_film_id")),
        sa.UniqueConstraint("uid", name=op.f("uq_reports_uid")),
    )
    op.create_index(op.f("ix_reports_study_id"), "reports", ["study_id"], unique=False)
    op.create_index(
        "one_notice_a_study",
        "reports",
        ["study_id"],
        unique=True,
        sqlite_where=sa.text("is_notice"),
        postgresql_where=sa.text("is_notice"),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("report_id", sa.Integer(), nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("urgency", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("fault", sa.Text(), nullable=True),
        sa.Column("delivered_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["report_id"], ["reports.id"], name=op.f("fk_outbox_report_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_outbox")),
        sa.UniqueConstraint("report_id", "destination", name=op.f("uq_outbox_report_id")),
    )
    op.create_index(
        "undelivered",
        "outbox",
        ["destination", "urgency"],
        unique=False,
        sqlite_where=sa.text("delivered_at IS NULL"),
        postgresql_where=sa.text("delivered_at IS NULL"),
    )
