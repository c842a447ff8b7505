"""A worker process, and the handle by which the node talks to it.

The node sends a job. The worker answers None when it is done, or a WorkerError. Its first None
asks for the node's model, whose file may have changed since, and its second says that it is ready.
"""

import gc
import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil
import structlog

from triage_node.logs import cause, configure_logging
from triage_node.model.model import Model
from triage_node.settings import Settings
from triage_node.store import STORAGE_ERRORS, Store
from triage_node.store.jobs import Job
from triage_node.worker.examine import Examiner

_NICENESS = 5  # below intake and the senders, and above an index run

log = structlog.get_logger()


class WorkerError(Exception):
    """The worker did not finish. The message can stand in a report."""


class StorageError(WorkerError):
    """The fault lay with the disk or the database, and not with the film."""


class WorkerProcess:
    def __init__(self, settings: Settings) -> None:
        # A fork would inherit the node's threads' locks, its sockets and its database.
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(settings, theirs))
        self._process.start()
        theirs.close()
        self.pid = self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    @property
    def megabytes(self) -> float:
        """Its resident memory."""
        try:
            return psutil.Process(self.pid).memory_info().rss / 2**20
        except psutil.NoSuchProcess:
            return 0

    def send(self, work: Model | Job) -> None:
        with suppress(ConnectionError):  # `done_within` will say how it ended
            self._pipe.send(work)

    def done_within(self, seconds: float) -> bool:
        try:
            if not self._pipe.poll(seconds):
                return False
            fault = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join(1)
            raise WorkerError(f"the worker crashed ({_ending(self._process.exitcode)})") from None
        if fault:
            raise fault
        return True

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _ending(status: int | None) -> str | None:
    return signal.strsignal(-status) if status and status < 0 else f"exit status {status}"


def _work(settings: Settings, pipe: Connection) -> None:
    # These reach the whole process group. The node ends its workers itself, and frees their jobs.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    configure_logging(settings.log_level)
    threading.Thread(target=_end_with_node, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # the node has gone
        pipe.send(None)
        model = pipe.recv()
        try:
            examiner = Examiner(Store.of(settings), model, settings)
            model.warm_up()
        except Exception as error:
            pipe.send(WorkerError(cause(error)))
            return
        gc.freeze()  # or a collection would now and then look through all that was imported
        os.nice(_NICENESS)
        pipe.send(None)
        while True:
            pipe.send(_attempt(examiner, pipe.recv()))


def _end_with_node() -> None:
    """If the node alone is killed, nobody is left to end a worker that hangs."""
    if node := multiprocessing.parent_process():
        node.join()
        os._exit(1)


def _attempt(examiner: Examiner, job: Job) -> WorkerError | None:
    try:
        examiner.examine(job)
    except STORAGE_ERRORS as error:
        return StorageError(cause(error))
    except Exception as error:
        log.exception("worker failed", film=job.film_id)
        return WorkerError(f"the worker failed ({cause(error)})")
    return None
