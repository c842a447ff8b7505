"""Adding an archive's films to the cases. Each is committed by itself, and none is reported."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from triage_node.archive.naming import identity_of
from triage_node.bulk.reader import Job, Readers
from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError, read_film
from triage_node.logs import cause
from triage_node.model.model import Model
from triage_node.store import Store, cases, indexed, jobs, results
from triage_node.store.cases import Case
from triage_node.store.identity import OTHER_MODALITIES, Identity
from triage_node.store.reading import Reading
from triage_node.store.results import Result
from triage_node.store.schema import UNTIMED

if TYPE_CHECKING:
    from triage_node.bulk.cluster import Cluster

_NICENESS = 10  # of the threads that commit, for which intake may wait; the readers have 19
_PATIENCE = 10  # seconds for which one film gives way, so that a stuck queue stops nothing


class Fate(StrEnum):
    ADDED = "added"
    LABELLED = "labelled"
    KNOWN = "known"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Outcome:
    source: str
    fate: Fate
    reason: str | None = None


@dataclass(frozen=True)
class Label:
    """What the site knows of a film. The patient counts only where the file names none."""

    patient: str | None = None
    confirmed: Mapping[str, bool] = field(default_factory=dict)

    def applied_to(self, identity: Identity) -> Identity:
        return replace(identity, patient_id=identity.patient_id or self.patient or "")


class Indexer:
    """A `cluster` takes the place of the `workers`. Only this process opens the store."""

    def __init__(
        self,
        store: Store,
        model: Model,
        workers: int,
        film_seconds: float,
        cluster: "Cluster | None" = None,
    ) -> None:
        self._store, self._model, self._closing = store, model, ExitStack()
        work = partial(_reading, model)
        self._reading: Callable[[Path], Reading]
        if cluster:
            self._reading = cluster.reading(work, film_seconds, model.warm_up)
            self._threads = cluster.width
        else:
            readers = Readers(Job.of(work, film_seconds, partial(_settle_in, model)), workers)
            self._closing.callback(readers.close)
            # A spare thread keeps the readers busy while another waits for the disk.
            self._reading, self._threads = readers.read, workers + 1

    def close(self) -> None:
        self._closing.close()

    def add_files(self, paths: Iterable[Path], labels: Mapping[Path, Label]) -> Iterator[Outcome]:
        """In parallel, with the outcomes in order. `labels` is by resolved path."""
        pending: deque[Future[Outcome]] = deque()
        threads = ThreadPoolExecutor(self._threads, initializer=partial(os.nice, _NICENESS))
        try:
            for path in paths:
                source = os.fsencode(path.absolute()).decode(errors="backslashreplace")
                label = labels.get(Path(os.path.realpath(path)), Label())
                pending.append(threads.submit(self.add, path, source, label))
                if len(pending) > 8 * self._threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            threads.shutdown(cancel_futures=True)

    def add(self, path: Path, source: str, label: Label) -> Outcome:
        try:
            return Outcome(source, self._add(path, source, label))
        except UnreadableFilmError as error:
            return Outcome(source, Fate.SKIPPED, str(error))

    def _add(self, path: Path, source: str, label: Label) -> Fate:
        identity = identity_of(path)
        if identity.modality in OTHER_MODALITIES:
            raise UnreadableFilmError(f"it is no radiograph, but {identity.modality}")
        uid = identity.instance_uid
        with self._store.read() as db:
            known = indexed.from_source(db, uid, source)
        if known and label == Label():
            return Fate.KNOWN
        if known:
            with self._store.write() as db:
                return _relabel(db, indexed.from_source(db, uid, source), identity, label)

        reading = self._read(path)
        # Not the file's digest, which would make the same file a duplicate if it is sent later.
        digest = hashlib.sha256(ascii((uid, reading.pixel_digest)).encode()).hexdigest()
        with self._store.read() as db:
            if not indexed.with_picture(db, uid, reading.pixel_digest):
                self._store.folder.keep_reduced(digest, reading.reduced)
        with self._store.write() as db:
            if twin := indexed.with_picture(db, uid, reading.pixel_digest):
                return _relabel(db, twin, identity, label)
            film = indexed.add(db, digest, label.applied_to(identity), source)
            result = Result(film, reading.assessment, self._model.identity, reading.pixel_digest)
            results.add(db, result, now=UNTIMED)
            if case := Case.of(
                film, self._model.encoder.identity, reading.assessment, reading.frame
            ):
                cases.put(db, replace(case, confirmed=label.confirmed))
        return Fate.ADDED

    def _read(self, path: Path) -> Reading:
        if not self._store.folder.disk().is_ample:
            raise TriageError("the rest of the disk is kept for live films; make room, and go on")
        self._give_way()
        return self._reading(path)

    def _give_way(self) -> None:
        """A low priority is not enough, as it does not count between services or containers."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with self._store.read() as db:
                if not (jobs.any_at_all(db) and self._store.folder.is_occupied()):
                    return
            time.sleep(0.1)


def _settle_in(model: Model) -> None:
    os.nice(19)
    model.warm_up()


def _reading(model: Model, path: Path) -> Reading:
    try:
        return Reading.of(read_film(path), model)
    except Exception as error:
        raise UnreadableFilmError(cause(error)) from None


def _relabel(db: Connection, film_id: int | None, identity: Identity, label: Label) -> Fate:
    if not (case := cases.of_film(db, film_id) if film_id else None):
        return Fate.KNOWN
    film, confirmed = case.film, {**case.confirmed, **label.confirmed}
    may_move = film.source and label.patient and not identity.patient_id
    if may_move and film.identity.patient_id != label.patient:
        film = indexed.move(db, film, label.applied_to(identity))
    if (film, confirmed) == (case.film, case.confirmed):
        return Fate.KNOWN
    cases.put(db, replace(case, film=film, confirmed=confirmed))
    return Fate.LABELLED
