"""A real node through what a month in a hospital brings."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

import psutil
import pytest

from tests.exams import altered, blank, chest, study_of
from tests.needs import program
from tests.nodes import Node, free_port, run, wait_for


def status(node):
    return json.loads(node.command("status", "--json").stdout)


def one_line(done):
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


@pytest.fixture(scope="module")
def node(tmp_path_factory, pacs):
    with Node(tmp_path_factory.mktemp("node"), pacs=[pacs.address], quiet_seconds=2) as node:
        yield node


@contextmanager
def small_disk(path):
    path.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", path]
    if os.geteuid() or subprocess.run(mount).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def leave_free(folder, count):
    ballast = folder / "ballast"
    ballast.unlink(missing_ok=True)
    with suppress(OSError):  # the node has taken the last bytes meanwhile
        ballast.write_bytes(bytes(psutil.disk_usage(str(folder)).free - count))


def test_low_or_full_disk_refuses_films_and_loses_none(tmp_path, pacs):
    with small_disk(tmp_path / "data"), Node(tmp_path, pacs=[pacs.address]) as node:
        accepted, refused = chest(), chest()
        worker = node.events("worker ready")[-1]["pid"]
        os.kill(worker, signal.SIGSTOP)
        assert node.store(accepted) == 0
        wait_for(lambda: node.rows("SELECT 1 FROM jobs WHERE attempt = 1"))

        for free in (0, 500_000, 3_000_000):  # full; filled by the transfer; only low
            leave_free(node.data_dir, free)
            assert node.store(refused) == 0xA700
            wait_for(lambda: not list((node.data_dir / "spool").iterdir()))
        assert node.health() == 503
        os.kill(worker, signal.SIGCONT)
        pacs.reports_on(accepted)

        (node.data_dir / "ballast").unlink()
        assert node.store(refused) == 0
        pacs.reports_on(refused)
        assert node.health() == 200


def test_locked_database_refuses_new_films_and_costs_a_queued_one_no_attempt(tmp_path, pacs):
    with Node(tmp_path, pacs=[pacs.address], attempts=1, lease_seconds=2) as node:
        queued, refused = chest(), chest()
        worker = node.events("worker ready")[-1]["pid"]
        os.kill(worker, signal.SIGSTOP)
        assert node.store(queued) == 0
        wait_for(lambda: node.rows("SELECT 1 FROM jobs WHERE attempt = 1"))
        with closing(sqlite3.connect(node.data_dir / "triage.sqlite")) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            os.kill(worker, signal.SIGCONT)
            assert node.store(refused) == 0xA700
            wait_for(lambda: node.health() == 503)
        assert node.store(refused) == 0
        for film in (queued, refused):
            (report,) = pacs.reports_on(film)
            assert "NOT ASSESSED" not in report.SeriesDescription
        wait_for(lambda: node.health() == 200)


def test_second_node_on_one_folder_stops_with_one_line(node, pacs):
    done = node.command("serve", "--port", free_port(), "--http-port", free_port())
    assert "another node is using the data folder" in one_line(done)
    film = chest()
    assert node.store(film) == 0
    pacs.reports_on(film)


def test_unwritable_folder_gets_one_line(tmp_path):
    (tmp_path / "file").touch()
    done = run("serve", "--data-dir", tmp_path / "file" / "data")
    assert "cannot use the data folder" in one_line(done)


def test_status_makes_no_data_folder(tmp_path):
    assert "no node's data" in one_line(run("status", "--data-dir", tmp_path / "typo"))
    assert not (tmp_path / "typo").exists()


def test_processed_copy_that_comes_first_waits_for_its_original(node, pacs):
    original = chest()
    marks = {"ImageType": ["DERIVED", "SECONDARY"], "DerivationDescription": "Edge enhanced"}
    assert node.store(chest(crop=4, **marks, **study_of(original))) == node.store(original) == 0
    node.wait_until_assessed()
    (report,) = pacs.reports_on(original)
    assert original.SOPInstanceUID in str(report)


def test_dose_sheet_of_a_chest_ct_is_acknowledged_and_dropped(node):
    sheet = blank(SOPClassUID="1.2.840.10008.5.1.4.1.1.7", Modality="CT", StudyDescription="CHEST")
    assert node.store(sheet) == 0
    assert not node.rows(f"SELECT 1 FROM films WHERE instance_uid = '{sheet.SOPInstanceUID}'")


def test_metrics_and_status_follow_a_film_and_name_no_patient(node, pacs):
    wait_for(lambda: not node.rows("SELECT 1 FROM outbox WHERE delivered_at IS NULL"))
    film, before = chest(), node.metrics()
    node.store(film)
    (report,) = pacs.reports_on(film)
    priority = report.SeriesDescription.split()[1].strip(":").lower()
    counted = [
        'triage_stores_total{outcome="received"}',
        f'triage_results_total{{priority="{priority}"}}',
        "triage_result_seconds_count",
        f'triage_delivery_seconds_count{{destination="{pacs.address}"}}',
    ]
    wait_for(lambda: all(node.metrics().get(n) == before.get(n, 0) + 1 for n in counted))
    after = node.metrics()
    assert after["triage_queue_films"] == 0
    assert after[f'triage_priority_share{{priority="{priority}"}}'] > 0
    text = node.command("status").stdout
    assert "days left" in text
    assert film.PatientID not in text + str(after)


def test_health_fails_while_film_after_film_is_set_aside(node, pacs):
    node.rows("CREATE TRIGGER doom AFTER INSERT ON jobs BEGIN UPDATE jobs SET attempt = 9; END")
    for _ in range(3):
        assert node.health() == 200
        node.store(blank())
        node.wait_until_assessed()
    node.rows("DROP TRIGGER doom")
    wait_for(lambda: node.health() == 503)
    node.store(chest())
    wait_for(lambda: node.health() == 200)


def test_silent_weeks_leave_no_reports_to_send(tmp_path, pacs):
    unheard, heard = chest(), chest()
    with Node(tmp_path, pacs=[pacs.address], silent=True) as node:
        node.store(unheard)
        node.wait_until_assessed()
        assert node.rows("SELECT count(*) FROM reports") == [(1,)]
        node.stop()
        node.settings["silent"] = False
        node.start().store(heard)
        pacs.reports_on(heard)
        assert node.rows("SELECT count(*) FROM outbox") == [(1,)]
    assert unheard.StudyInstanceUID not in [report.StudyInstanceUID for report in pacs.reports]


def test_backup_of_a_running_node_is_restored_beside_a_pacs_that_has_moved(tmp_path, pacs):
    film, gone = chest(), [f"{title}@127.0.0.1:{free_port()}" for title in ("PACS", "OLD")]
    restored = Node(tmp_path / "new", pacs=[pacs.address])
    restored.data_dir.mkdir()
    with Node(tmp_path / "old", pacs=gone) as node:
        node.store(film)
        wait_for(lambda: node.rows("SELECT 1 FROM outbox WHERE fault IS NOT NULL"))
        copy = f"VACUUM INTO '{restored.data_dir}/triage.sqlite'"
        subprocess.run([program("sqlite3"), node.data_dir / "triage.sqlite", copy], check=True)
        parts = [node.data_dir / "films", node.data_dir / "reduced"]
        subprocess.run(["cp", "-a", *parts, restored.data_dir], check=True)
        ((uid,),) = node.rows("SELECT uid FROM reports")
    with restored:
        assert pacs.reports_on(film)[0].SOPInstanceUID == uid
        wait_for(lambda: restored.events("report delivered"))
        assert list(status(restored)["outbox"]) == [gone[1]]
        assert restored.command("retry", "--abandon", gone[1]).stdout == "Reports abandoned: 1\n"
        restored.store(altered(film, PatientName="Corrected^Name"))
        assert uid in str(pacs.reports_on(film, count=2)[1].PredecessorDocumentsSequence[0])


def test_worker_over_its_memory_cap_is_ended_and_retry_requeues_its_film(tmp_path):
    with Node(tmp_path, worker_megabytes=10, attempts=1) as node:
        os.kill(node.events("worker ready")[-1]["pid"], signal.SIGSTOP)
        node.store(chest())
        wait_for(lambda: node.events("film set aside"))
        node.stop()
        seen = status(node)
        assert not seen["running"]
        assert "more than 10 MB" in seen["set_aside"][0]["reason"]
        assert node.command("retry").stdout == "Films requeued: 1\n"
        assert node.rows("SELECT attempt FROM jobs") == [(0,)]
