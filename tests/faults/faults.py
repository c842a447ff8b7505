"""What can go wrong. Each fault lasts for a `with` block, and is mended at its end."""

import sqlite3
from contextlib import closing, contextmanager, suppress

import psutil

from tests.faults.hospital import OUT_OF_RESOURCES, SUCCESS
from tests.nodes import wait_for


def workers(node):
    """The node's worker processes, the eldest first."""
    found = []
    for child in psutil.Process(node.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if "--multiprocessing-fork" in child.cmdline():
                found.append(child)
    return sorted(found, key=psutil.Process.create_time)


@contextmanager
def node_killed(node):
    node.kill()
    yield
    node.start()


@contextmanager
def worker_killed(node):
    """The youngest, so that the eldest lives long enough to show a leak."""
    wait_for(lambda: workers(node)[1:])[-1].kill()
    yield


@contextmanager
def database_locked(node):
    with closing(sqlite3.connect(node.data_dir / "triage.sqlite", timeout=60)) as database:
        database.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def disk_full(node):
    """Only for a file system that nothing else uses."""
    ballast = node.folder / "ballast"
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while file.write(bytes(2**20)):
            pass
    yield
    ballast.unlink()


@contextmanager
def writes_failing(node):
    """Much as on a full disk, by a limit on file size, which needs no file system of its own."""
    usual = psutil.Process().rlimit(psutil.RLIMIT_FSIZE)

    def limit(size):
        for process in (psutil.Process(node.process.pid), *workers(node)):
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (size, usual[1]))

    limit(0)
    yield
    limit(usual[0])


@contextmanager
def pacs_stopped(pacs):
    pacs.stop()
    yield
    pacs.start()


@contextmanager
def pacs_refusing(pacs):
    pacs.status = OUT_OF_RESOURCES
    yield
    pacs.status = SUCCESS


@contextmanager
def pacs_hanging_up(pacs):
    """It takes a report and gives no answer, so the node cannot know that it arrived."""
    pacs.status = None
    yield
    pacs.status = SUCCESS


OF_NODE = (node_killed, worker_killed, database_locked, writes_failing)
OF_PACS = (pacs_stopped, pacs_refusing, pacs_hanging_up)
