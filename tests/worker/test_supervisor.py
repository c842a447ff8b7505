"""A stopped process stands for a decoder that hangs, and a killed one for one that crashes."""

import os
import shutil
import signal

from tests.exams import chest
from tests.nodes import Node, Pacs, wait_for
from triage_node.delivery.report import describe_report


def send_to_frozen_worker(node, film):
    pid = node.events("worker ready")[-1]["pid"]
    os.kill(pid, signal.SIGSTOP)
    assert node.store(film) == 0
    wait_for(lambda: node.rows("SELECT 1 FROM jobs WHERE attempt = 1"))
    return pid


def test_film_whose_worker_crashes_is_reported_by_the_next(tmp_path):
    with Pacs() as pacs, Node(tmp_path, pacs=[pacs.address]) as node:
        film = chest()
        os.kill(send_to_frozen_worker(node, film), signal.SIGKILL)
        wait_for(lambda: node.health() == 503)
        (report,) = pacs.reports_on(film)
        assert "NOT ASSESSED" not in report.SeriesDescription
        assert "crashed" in node.events("attempt failed")[0]["cause"]
        assert node.health() == 200


def test_film_that_hangs_its_worker_is_set_aside_with_the_reason(tmp_path):
    quick = {"attempts": 1, "film_seconds": 2, "lease_seconds": 0.6, "quiet_seconds": 0.1}
    with Pacs() as pacs, Node(tmp_path, pacs=[pacs.address], **quick) as node:
        film = chest(BodyPartExamined="CHEST")
        send_to_frozen_worker(node, film)
        first_lease = node.rows("SELECT leased_until FROM jobs")
        wait_for(lambda: node.rows("SELECT leased_until FROM jobs") > first_lease)
        (report,) = pacs.reports_on(film)
        assert report.SeriesDescription.startswith("TRIAGE NOT ASSESSED")
        assert "did not finish within 2 s" in describe_report(report)


def test_film_acknowledged_before_a_kill_is_reported_after_restart(tmp_path):
    with Pacs() as pacs, Node(tmp_path, pacs=[pacs.address], lease_seconds=2) as node:
        film = chest()
        send_to_frozen_worker(node, film)
        node.kill()
        assert pacs.reports == []
        node.start()
        assert len(pacs.reports_on(film)) == 1


def test_fault_of_the_disk_is_not_held_against_the_film(tmp_path):
    quick = {"attempts": 1, "lease_seconds": 1}
    with Pacs() as pacs, Node(tmp_path, pacs=[pacs.address], **quick) as node:
        film = chest()
        shutil.rmtree(node.data_dir / "reduced")
        assert node.store(film) == 0
        wait_for(lambda: node.events("result not stored"))
        (node.data_dir / "reduced").mkdir()
        (report,) = pacs.reports_on(film)
        assert "NOT ASSESSED" not in report.SeriesDescription


def test_worker_gives_way_to_intake(tmp_path):
    with Node(tmp_path) as node:
        pids = node.process.pid, wait_for(lambda: node.events("worker ready"))[0]["pid"]
        intake, worker = (os.getpriority(os.PRIO_PROCESS, pid) for pid in pids)
        assert worker == min(19, intake + 5)


def test_clean_stop_gives_back_the_job_of_a_hung_worker(tmp_path):
    with Node(tmp_path) as node:
        send_to_frozen_worker(node, chest())
        assert node.stop() == 0
        assert node.rows("SELECT attempt, leased_until FROM jobs") == [(0, 0)]
