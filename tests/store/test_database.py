import os
import stat

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, Table
from sqlalchemy.exc import IntegrityError

from tests.exams import admit, assessed, blank, claim, settle, study_of
from triage_node.errors import TriageError
from triage_node.model.assessment import Assessment, Priority
from triage_node.settings.storage import Storage
from triage_node.store import Store, results, schema, studies
from triage_node.store.catalogue import Catalogue, Level
from triage_node.store.migrations import migrate
from triage_node.store.opening import existing_store


def test_migrations_build_the_schema(store):
    def differs(_context, found, declared, *_):
        kinds = [each.type.dialect_impl(db.dialect) for each in (found, declared)]
        return len({getattr(kind, "impl", kind).python_type for kind in kinds}) > 1

    with store.read() as db:
        # PostgreSQL's integers are wider than declared, and its text has a collation.
        options = {"compare_type": differs if store.is_shared else True}
        context = MigrationContext.configure(db, opts=options)
        assert compare_metadata(context, schema.metadata) == []


def test_only_the_node_upgrades_an_older_database_and_its_content_survives(store, tmp_path):
    settle(store, blank(PatientName="Doe^Jo"), assessed(Priority.STAT), report_to=[])
    film_id = admit(store, blank())
    older, config = Store(tmp_path / "older"), Config()
    config.set_main_option("script_location", "triage_node.store:migrations")
    with older.write() as db, store.read() as source:
        config.attributes["connection"] = db
        command.upgrade(config, "0001")
        for name in ("studies", "films", "jobs", "results", "reports"):
            table = Table(name, MetaData(), autoload_with=db)
            db.execute(table.insert(), [row._asdict() for row in source.execute(table.select())])
    where = Storage(data_dir=older.folder.root)
    with pytest.raises(TriageError, match="another version"), existing_store(where):
        pass
    migrate(older)
    with existing_store(where) as upgraded, upgraded.read() as db:
        assert claim(upgraded).film_id == film_id
        keys = {"PatientName": "DOE*", "SeriesDescription": "TRIAGE STAT*"}
        assert Catalogue(with_reports=True).find(db, Level.SERIES, keys, limit=1)
        with store.read() as source:
            (entry,) = source.execute(schema.worklist.select())
        assert db.execute(schema.worklist.select()).all() == [entry]


def test_database_of_a_later_version_is_refused(store):
    with store.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(TriageError, match="later version"):
        migrate(store)


def test_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "triage.sqlite").write_text("something else entirely")
    with pytest.raises(TriageError, match=r"triage\.sqlite: file is not a database"):
        migrate(Store(tmp_path))


def test_data_folder_is_private(store):
    admit(store, blank())
    for path in [store.folder.root, *store.folder.root.iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_sweep_removes_only_abandoned_transfers(store):
    abandoned, arriving = store.folder.spool / "a", store.folder.spool / "b"
    abandoned.touch()
    arriving.touch()
    os.utime(abandoned, (0, 0))
    store.folder.sweep_spool()
    assert list(store.folder.spool.iterdir()) == [arriving]


def test_film_cannot_go_unassessed_without_a_reason(store):
    with pytest.raises(IntegrityError):
        settle(store, blank(), Assessment(None, Priority.NOT_ASSESSED))


def test_study_cannot_have_two_notices(store):
    first = blank()
    settle(store, first, Assessment.declined("blank"), report_to=[])
    with pytest.raises(IntegrityError):
        settle(store, blank(**study_of(first)), Assessment.declined("blank"), report_to=[])


def test_study_has_the_priority_of_its_most_urgent_film_until_that_is_corrected(store):
    first = blank()
    stat_film = settle(store, first, assessed(Priority.STAT)).film
    routine = settle(store, blank(**study_of(first)), assessed(Priority.ROUTINE)).film
    settle(store, blank(**study_of(first)), Assessment.declined("lateral"))
    with store.write() as db:
        assert studies.priority(db, routine.study_id) == Priority.STAT
        results.replace(db, stat_film, by=routine)
        assert studies.priority(db, routine.study_id) == Priority.ROUTINE
