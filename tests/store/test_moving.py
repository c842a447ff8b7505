"""The move to PostgreSQL, and what keeps a data folder and its database together."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.exams import admit, assessed, blank, claim, settle
from tests.needs import program
from tests.nodes import free_port, run
from triage_node import open_archive
from triage_node.checks import run_checks
from triage_node.cli import app
from triage_node.errors import TriageError
from triage_node.settings import Settings
from triage_node.store import Store, audit, cases, moving, outbox, pairing, schema
from triage_node.store.migrations import migrate
from triage_node.store.opening import existing_store

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


@pytest.fixture
def site(tmp_path, database_url):
    """The settings of a site that has used SQLite so far."""
    with closing(Store(tmp_path / "site")) as store:
        migrate(store)
        for name in ("Müller^Jo", "山田^太郎", "de Vries"):
            outcome = assessed(histogram=np.ones(1, np.float32))
            settle(store, blank(PatientName=name), outcome, report_to=["PACS"], now=1e9 + 1 / 3)
        admit(store, blank())
        with store.write() as db:
            outbox.postpone(db, outbox.next_due(db, "PACS", 0), "rejected", outbox.NEVER)
            shown = [audit.Disclosure("1", "", "1.2")]
            audit.add(db, audit.Inquiry(0, "PACS", "here", "find", {"PatientID": "\0"}, shown))
    ports = {"port": free_port(), "http_port": free_port()}
    return Settings(data_dir=store.folder.root, database_url=database_url, **ports)


def move(settings, progress=lambda *_: None):
    return moving.move(settings, progress)


def start(data_dir, url=None):
    """What a node would find."""
    with closing(Store(data_dir, url)) as store:
        migrate(store)
        with store.read() as db:
            tables = schema.metadata.sorted_tables
            return {t.name: db.execute(t.select().order_by(*t.primary_key)).all() for t in tables}


def test_command_moves_every_row_and_the_node_goes_on(site, database_url):
    before = start(site.data_dir)
    done = run("move-database", "--data-dir", site.data_dir, TRIAGE_DATABASE_URL=database_url)
    assert "now in PostgreSQL" in done.stdout, done.stderr
    assert start(site.data_dir, database_url) == before
    assert not move(site)
    assert all(verdict.passed for verdict in run_checks(site))
    with existing_store(site) as store:
        assert claim(store).film_id == 4
        assert settle(store, blank(), assessed(), report_to=["PACS"]).film.id == 5
        with pytest.raises(TriageError, match=r"delete .*sqlite\.moved"):
            store.scrub()
    with pytest.raises(TriageError, match="is in PostgreSQL; set database_url"):
        start(site.data_dir)
    assert not (site.data_dir / "triage.sqlite").exists()


def test_backup_is_restored_and_serves_commands_and_programs(
    site, postgres, database_url, tmp_path, monkeypatch
):
    move(site)
    backup, restored = tmp_path / "backup", postgres.database()
    backup.mkdir()
    dump, parts = backup / "triage.dump", ("films", "reduced", "postgresql.id")
    for command in (
        [program("pg_dump"), "--format", "custom", "--file", dump, database_url],
        ["cp", "-a", *(site.data_dir / part for part in parts), backup],
        [program("pg_restore"), "--dbname", restored, dump],
    ):
        subprocess.run(command, check=True)
    monkeypatch.setenv("TRIAGE_DATABASE_URL", restored)
    for command, said in {
        "status": "Queued     1",
        "user add ris --token": "",
        "user list": "ris",
    }.items():
        done = CliRunner().invoke(app, [*command.split(), "--data-dir", str(backup)])
        assert (done.exit_code, said in done.output) == (0, True), done.output
    with open_archive(backup) as archive, archive.store.read() as db:
        assert cases.census(db).total == 3


def test_values_that_only_sqlite_could_hold_are_moved_in_batches(site, database_url, monkeypatch):
    monkeypatch.setattr(moving, "_BATCH", 3)
    with closing(sqlite3.connect(site.data_dir / "triage.sqlite")) as old, old:
        old.execute("UPDATE films SET accession_number = hex(randomblob(9000)), sex = char(0)")
    assert move(site)
    assert len({film.accession_number for film in start(site.data_dir, database_url)["films"]}) == 4


@pytest.mark.parametrize(
    ("owner", "step"),
    [(moving, "_is_same"), (pairing, "sync"), (Path, "replace"), (pairing, "confirm")],
    ids=["copying", "before the commit", "after the commit", "at the end"],
)
def test_interrupted_move_splits_nothing_and_can_be_repeated(
    site, database_url, monkeypatch, owner, step
):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = start(site.data_dir)
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            move(site)
    if step == "_is_same":
        assert start(site.data_dir) == before
    else:
        with pytest.raises(TriageError, match="is in PostgreSQL"):
            start(site.data_dir)
    move(site)
    assert start(site.data_dir, database_url) == before


def test_copy_that_differs_is_not_kept(site, postgres, database_url, monkeypatch):
    def faulty(old, new, copy=moving._copy):
        copy(old, new)
        new.execute(schema.films.update().filter_by(id=2).values(sex="O"))

    monkeypatch.setattr(moving, "_copy", faulty)
    with pytest.raises(TriageError, match="copy of films differs"):
        move(site)
    assert postgres.execute("SELECT to_regclass('films')", database_url) == [(None,)]


def test_move_refuses_a_folder_in_use_and_a_database_in_use(site, database_url, tmp_path):
    before = start(site.data_dir)
    with closing(Store(site.data_dir)) as other:
        with other.folder.occupied(), pytest.raises(TriageError, match="stop it first"):
            move(site)
        with other.read(), pytest.raises(TriageError, match="another program"):
            move(site)
    start(tmp_path / "another site", database_url)
    with pytest.raises(TriageError, match="not empty"):
        move(site)
    assert start(site.data_dir) == before


def test_empty_database_beside_unmoved_data_is_refused(site, database_url):
    with pytest.raises(TriageError, match="run `triage-node move-database`"):
        start(site.data_dir, database_url)
    assert [verdict.subject for verdict in run_checks(site) if not verdict.passed] == ["database"]
    assert move(site)


def test_folder_and_database_serve_only_with_each_other(tmp_path, postgres, database_url):
    another = postgres.database()
    start(tmp_path / "ours", database_url)
    with pytest.raises(TriageError, match="is empty, but"):
        start(tmp_path / "ours", another)
    start(tmp_path / "theirs", another)
    for folder in (tmp_path / "unshared", tmp_path / "theirs"):
        with pytest.raises(TriageError, match="is not the data folder of"):
            start(folder, database_url)
    wrong = Settings(data_dir=tmp_path / "theirs", database_url=database_url)
    with pytest.raises(TriageError, match="is not the data folder of"), existing_store(wrong):
        pass


@pytest.mark.parametrize("step", ["sync", "confirm"], ids=["before the commit", "after it"])
def test_crash_in_the_first_start_locks_nobody_out(tmp_path, database_url, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(pairing, step, None)
        with pytest.raises(TypeError):
            start(tmp_path, database_url)
    assert start(tmp_path, database_url)["origin"]
