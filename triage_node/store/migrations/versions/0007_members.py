"""The machines that share a database, and the model behind each case's scores."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "members",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("serves", sa.Boolean(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("terms", sa.JSON(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_members")),
    )
    op.add_column("cases", sa.Column("model", sa.Text(), nullable=False, server_default=""))
    op.execute("UPDATE cases SET model = (SELECT model FROM results WHERE film_id = cases.film_id)")
    op.create_index("by_model", "cases", ["model", "key"])
