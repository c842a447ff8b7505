"""On a real scheduler with two worker processes."""

import os
import signal
import socket
import sys
import tempfile
from contextlib import closing
from itertools import count

import pytest
from distributed import Client, LocalCluster
from typer.testing import CliRunner

from tests.bulk.decoders import obey, saying
from tests.bulk.workers import worker_process
from tests.exams import chest, damaged, leg
from tests.films import save
from tests.nodes import wait_for
from tests.training.phantoms import write_archive
from triage_node import logs
from triage_node.bulk import cluster, remote
from triage_node.bulk.cluster import connect
from triage_node.cli import app
from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError
from triage_node.store import Store, cases
from triage_node.training import views

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 0}


@pytest.fixture(scope="module")
def dask():
    with (
        LocalCluster(**LOCAL) as scheduler,
        worker_process(scheduler.scheduler_address),
        worker_process(scheduler.scheduler_address),
        Client(scheduler) as client,
    ):
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture
def address(dask):
    return dask.scheduler.address


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_indexing_gives_the_same_cases(address, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "configure_logging", lambda level: None)  # it would outlast the test
    (folder := tmp_path / "films").mkdir()
    for n, film in enumerate([chest(), leg(), damaged(chest())]):
        save(film, folder / f"{n}.dcm")

    def indexed(data, *options):
        said = command("index", folder, tmp_path / "missing", "--data-dir", data, *options)
        with closing(Store(data)) as store, store.read() as db:
            added = [cases.of_film(db, film_id) for film_id in (1, 2)]
        return said, {c.film.source: (c.scores, c.histogram.tobytes()) for c in added}

    here = indexed(tmp_path / "here", "--workers", 1)
    assert here[0].endswith("2 added, 0 labelled, 0 known, 2 skipped\n")
    assert indexed(tmp_path / "there", "--scheduler", address) == here


def test_film_that_crashes_the_decoder_costs_no_worker(dask, address, tmp_path):
    before = dask.run(os.getpid)
    with connect(address) as workers:
        read = workers.reading(obey, 60)
        assert read(saying("well", tmp_path)) == "well"
        with pytest.raises(UnreadableFilmError, match="the decoder crashed"):
            read(saying("crash", tmp_path))
    assert dask.run(os.getpid) == before


def test_worker_without_room_does_not_blame_the_film(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(TriageError, match="temporary file") as error:
        remote.on_bytes(obey, b"")
    assert not isinstance(error.value, UnreadableFilmError)


def test_worker_of_another_release_is_refused(address, monkeypatch):
    monkeypatch.setattr(cluster, "release", lambda: "triage-node 99")
    with pytest.raises(TriageError, match=r"has triage-node .*here \(triage-node 99\)"):
        connect(address).__enter__()


def test_worker_without_the_package_is_refused_even_midway(dask, address, tmp_path):
    def hide():
        sys.hidden, sys.modules["triage_node.bulk"] = sys.modules["triage_node.bulk"], None

    with connect(address) as workers:
        dask.run(hide)
        try:
            with pytest.raises(TriageError, match="lacks triage_node") as error:
                workers.reading(obey, 60)(saying("well", tmp_path))
        finally:
            dask.run(lambda: sys.modules.update({"triage_node.bulk": sys.hidden}))
    assert not isinstance(error.value, UnreadableFilmError)


def test_missing_scheduler_or_workers_are_named(monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 0.1)
    with (
        LocalCluster(**LOCAL) as empty,
        pytest.raises(TriageError, match="has had no workers"),
    ):
        connect(empty.scheduler_address).__enter__()

    monkeypatch.setattr(cluster, "_CONNECTING", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}"
        for start, said in [("tcp://", "cannot reach"), ("tls://", "TLS"), ("", "its protocol")]:
            with pytest.raises(TriageError, match=said):
                connect(start + place).__enter__()


def test_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, cluster.__name__)
    with pytest.raises(TriageError, match=r"triage-node\[dask\]"):
        command("train", "labels.csv", "--output", tmp_path / "model", "--scheduler", "")


def test_training_gives_the_same_file_though_a_worker_is_lost(dask, address, tmp_path, monkeypatch):
    """It comes last, since the worker is not replaced."""
    labels = write_archive(tmp_path, chests=24, others=0)

    def trained(name, *options):
        options += ("--recipe", tmp_path / "recipe.toml", "--cache", tmp_path / f"{name}-cache")
        command("train", labels, "--output", tmp_path / name, *options)
        return (tmp_path / name).read_bytes()

    def submit(*task, **options):
        """The victim is frozen and then given a film, so that it dies with one in hand."""
        if next(tasks) != 30:
            return real(*task, **options)
        os.kill(victim, signal.SIGSTOP)
        try:
            future = real(*task, **options, workers=[worker], allow_other_workers=True)
            wait_for(lambda: future.key in dask.processing()[worker])
        finally:
            os.kill(victim, signal.SIGKILL)
        return future

    here, scores = trained("here"), command("evaluate", labels, "--json", *judged(tmp_path))
    tasks, real = count(), Client.submit
    worker, victim = min(dask.run(os.getpid).items())
    monkeypatch.setattr(Client, "submit", submit)
    monkeypatch.setattr(views, "read_film_or_copy", lambda path: pytest.fail("read it here"))
    assert trained("there", "--scheduler", address) == here
    assert worker not in dask.nthreads()
    assert (
        command("evaluate", labels, "--json", *judged(tmp_path), "--scheduler", address) == scores
    )


def judged(folder):
    return "--model", folder / "here", "--cache", folder / "here-cache"
