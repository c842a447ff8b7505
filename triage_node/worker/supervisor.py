"""The node's side of one worker: it leases jobs, and replaces a process that crashes or hangs."""

import time
from collections.abc import Callable

import structlog

from triage_node.loop import Loop
from triage_node.model.assessment import Assessment
from triage_node.settings import Settings
from triage_node.store import Store, films, jobs, results
from triage_node.store.jobs import Job
from triage_node.store.results import Result
from triage_node.worker.process import StorageError, WorkerError, WorkerProcess

_GLANCE = 0.1  # seconds between looks at the clock while the worker is busy

log = structlog.get_logger()


class Supervisor(Loop):
    def __init__(
        self, store: Store, settings: Settings, model: str, on_result: Callable[[], None]
    ) -> None:
        super().__init__("supervisor")
        self._store = store
        self._settings = settings
        self._model = model
        self._on_result = on_result
        self._worker: WorkerProcess | None = None
        self.ready = False

    def run(self) -> None:
        try:
            super().run()
        finally:
            self._dismiss()

    def step(self) -> bool:
        if not (self._worker and self._worker.alive):
            return self._hire()
        job = self._claim()
        if job is None:
            return False
        if job.attempt > self._settings.attempts:
            self._set_aside(job)
            return True
        try:
            self._see_through(self._worker, job)
        except StorageError as error:
            log.error("result not stored", film=job.film_id, cause=str(error))
            with self._store.write() as db:
                jobs.give_back(db, job, free_at=time.time() + self._settings.lease_seconds)
        except WorkerError as error:
            self._dismiss()
            log.warning("attempt failed", film=job.film_id, attempt=job.attempt, cause=str(error))
            with self._store.write() as db:
                jobs.fail(db, job, str(error))
        except Exception:
            self._dismiss()  # or its late answer would be taken for that of the next job
            raise
        return True

    def _hire(self) -> bool:
        self._dismiss()
        self._worker = WorkerProcess(self._settings)
        try:
            while not self._worker.done_within(_GLANCE):
                if self.stopping:
                    return False
        except WorkerError as error:
            log.error("worker did not start", cause=str(error))
            self._dismiss()
            return False
        self.ready = True
        log.info("worker ready", pid=self._worker.pid)
        return True

    def _dismiss(self) -> None:
        self.ready = False
        if self._worker:
            self._worker.kill()
            self._worker = None

    def _claim(self) -> Job | None:
        with self._store.read() as db:
            if not jobs.any_free(db, time.time()):
                return None
        with self._store.write() as db:
            return jobs.claim(db, time.time(), self._settings.lease_seconds)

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
            if now - renewed > lease / 3:
                with self._store.write() as db:
                    jobs.renew(db, job, time.time() + lease)
                renewed = now
        self._on_result()

    def _set_aside(self, job: Job) -> None:
        fault = job.fault or "the node stopped while working on it"
        reason = f"{fault}, and the film was set aside after attempt {job.attempt - 1}"
        with self._store.write() as db:
            if jobs.finish(db, job):
                film = films.get(db, job.film_id)
                result = Result(film, Assessment.declined(reason), self._model, set_aside=True)
                results.add(db, result, time.time())
        log.error("film set aside", film=job.film_id, reason=reason)
