"""The worklist, with a row for each study that has a report already."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_LIST_REPORTED_STUDIES = """
INSERT INTO worklist (study_id, film_id, priority, urgency, is_prior, waiting_since, last_arrival)
SELECT study_id, id, priority, urgency, is_prior, first_arrival, last_arrival FROM (
    SELECT study_id, id, priority, urgency, is_prior,
        min(received_at) OVER study AS first_arrival,
        max(received_at) OVER study AS last_arrival,
        row_number() OVER (study ORDER BY priority = 'not_assessed', urgency DESC) AS place
    FROM films JOIN results ON film_id = id
    WHERE replaced_by IS NULL AND id IN (SELECT film_id FROM reports)
    WINDOW study AS (PARTITION BY study_id)
) AS reported WHERE place = 1
"""


def upgrade() -> None:
    op.add_column(
        "films", sa.Column("is_prior", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "worklist",
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("film_id", sa.Integer(), nullable=False),
        sa.Column("priority", sa.Text(), nullable=False),
        sa.Column("urgency", sa.Double(), nullable=False),
        sa.Column("is_prior", sa.Boolean(), nullable=False),
        sa.Column("waiting_since", sa.Double(), nullable=False),
        sa.Column("last_arrival", sa.Double(), nullable=False),
        sa.Column("read_at", sa.Double()),
        sa.Column("read_by", sa.Text()),
        sa.CheckConstraint("(read_at IS NULL) = (read_by IS NULL)", op.f("ck_worklist_reader")),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], op.f("fk_worklist_study_id")),
        sa.ForeignKeyConstraint(["film_id"], ["films.id"], op.f("fk_worklist_film_id")),
        sa.PrimaryKeyConstraint("study_id", name=op.f("pk_worklist")),
    )
    op.create_index("ix_worklist_film_id", "worklist", ["film_id"])
    op.create_index("by_state", "worklist", ["read_at", "is_prior", "last_arrival"])
    op.execute(_LIST_REPORTED_STUDIES)
