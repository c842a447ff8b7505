"""What catching up must not fetch again."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "erased",
        sa.Column("uid_digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("uid_digest", name=op.f("pk_erased")),
    )
