"""What ordinary queries match and return."""

import sqlalchemy as sa
from alembic import op

from triage_node.store.names import GROUPS, folded_groups
from triage_node.store.reports import series_of

revision = "0003"
down_revision = "0002"

_SERIES = ("series_number", "series_description")
_FILMS = ("local_study_id", "study_description", *_SERIES, "sop_class", "instance_number", *GROUPS)
_REPORTS = ("series_uid", *_SERIES)
_INDEXED = {
    "films": ("series_uid", "study_date", "series_description", *GROUPS),
    "reports": ("series_uid", "series_description"),
}


def upgrade() -> None:
    for table, names in (("films", _FILMS), ("reports", _REPORTS)):
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text(), nullable=False, server_default=""))
    _fill()
    for table, indexed in _INDEXED.items():
        for name in indexed:
            op.create_index(op.f(f"ix_{table}_{name}"), table, [name])


def _fill() -> None:
    """What only a film's file could tell stays empty, since that may be gone."""
    db = op.get_bind()
    films = sa.table("films", *map(sa.column, ("id", "patient_name", *GROUPS)))
    for key, name in db.execute(sa.select(films.c.id, films.c.patient_name)).all():
        db.execute(films.update().filter_by(id=key).values(folded_groups(name)))
    reports = sa.table("reports", *map(sa.column, ("id", "content", *_REPORTS)))
    for key in db.scalars(sa.select(reports.c.id)).all():
        content = db.execute(sa.select(reports.c.content).filter_by(id=key)).scalar_one()
        db.execute(reports.update().filter_by(id=key).values(series_of(content)))
