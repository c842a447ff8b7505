"""The node's side of one worker: it leases jobs, and replaces a process that crashes or hangs."""

import time
from collections.abc import Callable
from contextlib import suppress

import structlog
from sqlalchemy import Connection

from triage_node import metrics
from triage_node.loop import Loop
from triage_node.model.assessment import Assessment, Priority
from triage_node.model.model import Model
from triage_node.settings import Settings
from triage_node.store import STORAGE_ERRORS, Store, films, jobs, members, results, worklist
from triage_node.store.jobs import Job
from triage_node.store.results import Result
from triage_node.worker.process import StorageError, WorkerError, WorkerProcess

_GLANCE = 0.1  # seconds between looks at a busy worker
_LONGEST_SLEEP = 5  # so that a worker that died idle is replaced, though nothing wakes this one
_TOO_MANY = 3  # films set aside in a row, after which the fault is hardly theirs

log = structlog.get_logger()


class Supervisor(Loop):
    def __init__(
        self,
        store: Store,
        settings: Settings,
        model: Model,
        on_result: Callable[[], None],
        may_work: Callable[[], bool],
    ) -> None:
        super().__init__("supervisor", glance=_LONGEST_SLEEP)
        self._store = store
        self._settings = settings
        self._model = model
        self._on_result = on_result
        self._may_work = may_work
        self._worker: WorkerProcess | None = None
        self._ready = False
        self._cannot_store = False
        self._set_aside_in_a_row = 0
        for priority in Priority:
            metrics.RESULTS.labels(priority)

    @property
    def trouble(self) -> str | None:
        """Why this worker cannot be counted on, if so."""
        if not self._ready:
            return "no worker is ready"
        if self._cannot_store:
            return "results cannot be stored"
        if self._set_aside_in_a_row >= _TOO_MANY:
            return "the workers fail on film after film"
        return None

    def run(self) -> None:
        try:
            super().run()
        finally:
            self._dismiss()

    def step(self) -> bool:
        if not (self._worker and self._worker.alive):
            return self._hire()
        job = self._claim() if self._may_work() else None
        if job is None:
            return False
        if job.attempt > self._settings.attempts:
            self._set_aside(job)
            return True
        try:
            self._see_through(self._worker, job)
        except StorageError as error:
            log.error("result not stored", film=job.film_id, cause=str(error))
            self._cannot_store = True
            self._store.insist(
                lambda db: jobs.give_back(db, job, self._lease_end(db)), self.is_stopping
            )
        except WorkerError as error:
            self._dismiss()
            fault = str(error)
            metrics.FAILED_ATTEMPTS.inc()
            log.warning("attempt failed", film=job.film_id, attempt=job.attempt, cause=fault)
            self._store.insist(lambda db: jobs.fail(db, job, fault), self.is_stopping)
        except Exception:
            self._dismiss()  # or its late answer would be taken for that of the next job
            raise
        return True

    def _hire(self) -> bool:
        self._dismiss()
        self._worker = WorkerProcess(self._settings)
        try:
            if not self._answers(self._worker):
                return False
            self._worker.send(self._model)
            if not self._answers(self._worker):
                return False
        except WorkerError as error:
            log.error("worker did not start", cause=str(error))
            self._dismiss()
            return False
        self._ready = True
        log.info("worker ready", pid=self._worker.pid)
        return True

    def _answers(self, worker: WorkerProcess) -> bool:
        """False if the node stops first."""
        while not worker.done_within(_GLANCE):
            if self.stopping:
                return False
        return True

    def _dismiss(self) -> None:
        self._ready = False
        if self._worker:
            self._worker.kill()
            self._worker = None

    def _claim(self) -> Job | None:
        with self._store.read() as db:
            if self._cannot_store and not jobs.any_at_all(db):
                self._cannot_store = False  # another worker has done that film
            if not jobs.any_free(db, members.now(db)):
                return None
        with self._store.write() as db:
            return jobs.claim(db, members.now(db), self._settings.lease_seconds)

    def _lease_end(self, db: Connection) -> float:
        return members.now(db) + self._settings.lease_seconds

    def _see_through(self, worker: WorkerProcess, job: Job) -> None:
        lease, limit = self._settings.lease_seconds, self._settings.film_seconds
        began = renewed = time.monotonic()
        worker.send(job)
        while not worker.done_within(_GLANCE):
            now = time.monotonic()
            if self.stopping:
                self._dismiss()
                with self._store.write() as db:
                    jobs.give_back(db, job)
                return
            if now - began > limit:
                raise WorkerError(f"the worker did not finish within {limit:g} s")
            if worker.megabytes > (cap := self._settings.worker_megabytes):
                raise WorkerError(f"the worker took more than {cap} MB of memory")
            if now - renewed > lease / 3:
                # A lease that runs out costs only work that is done twice.
                with suppress(*STORAGE_ERRORS), self._store.write() as db:
                    jobs.renew(db, job, self._lease_end(db))
                renewed = now
        self._on_result()
        self._cannot_store, self._set_aside_in_a_row = False, 0
        self._count(job)

    def _count(self, job: Job) -> None:
        with suppress(*STORAGE_ERRORS), self._store.read() as db:  # a count is not worth a worker
            if priority := results.priority_of(db, job.film_id):
                metrics.RESULTS.labels(priority).inc()
                metrics.RESULT_SECONDS.observe(time.time() - films.get(db, job.film_id).received_at)

    def _set_aside(self, job: Job) -> None:
        fault = job.fault or "the node stopped while working on it"
        reason = f"{fault}, and the film was set aside after attempt {job.attempt - 1}"
        with self._store.write() as db:
            if jobs.finish(db, job):
                film = films.get(db, job.film_id)
                declined = Assessment.declined(reason)
                result = Result(film, declined, self._model.identity, set_aside=True)
                results.add(db, result, time.time())
                worklist.refresh(db, film.study_id)
        self._set_aside_in_a_row += 1
        self._count(job)
        log.error("film set aside", film=job.film_id, reason=reason)
