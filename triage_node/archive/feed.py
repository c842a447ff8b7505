"""Keeps the search index in step with the database, for any number of processes."""

import fcntl
import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from triage_node.archive.index import Entry, Index
from triage_node.archive.match import findings_of
from triage_node.model.model import Model
from triage_node.store import Store, cases
from triage_node.store.cases import Case
from triage_node.store.identity import Identity

BATCH = 256


class Feed:
    """The index of one model's dictionaries and findings. A missing one is begun afresh."""

    def __init__(self, store: Store, model: Model) -> None:
        self._store, self._dictionary = store, model.encoder.identity
        self._bins, self._scored = len(model.encoder.widths), model.finding_names
        names = hashlib.sha256(repr(self._scored).encode()).hexdigest()[:8]
        self._folder = store.folder.index / f"{self._dictionary}-{names}"
        self._index: Index | None = None

    def advance(self) -> Index | None:
        """Add the next batch of cases. Returns the index if it now has them all."""
        if self._lag() == 0:
            return self._index
        with self._alone() as index, self._store.read() as db:
            keys = cases.keys(db, self._dictionary, index.last_key, BATCH)
            if keys:
                index.add([_entry(*each) for each in cases.with_keys(db, keys).items()])
        return index if len(keys) < BATCH else None

    def catch_up(self) -> None:
        while not self.advance():
            pass

    def purge(self) -> None:
        """Leave nothing in any index of the cases that the database no longer has."""
        self.drop_others()
        with self._alone() as index, self._store.read() as db:
            index.erase(set(range(1, index.last_key + 1)) - set(cases.keys(db, self._dictionary)))

    def drop_others(self) -> None:
        """Delete the indexes of other models."""
        with self._alone():
            for folder in self._store.folder.index.iterdir():
                if folder.is_dir() and folder != self._folder:
                    shutil.rmtree(folder)

    @contextmanager
    def _alone(self) -> Iterator[Index]:
        """The lock spans reading cases and adding them, or an erased one could slip back in."""
        self._store.folder.index.mkdir(0o700, exist_ok=True)
        with (self._store.folder.index / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self._lag() is None:
                self._index = Index(self._folder, self._bins, self._scored)
            if self._lag() is None:
                shutil.rmtree(self._folder)
                self._index = Index(self._folder, self._bins, self._scored)
            assert self._index
            yield self._index

    def _lag(self) -> int | None:
        """How many keys it is behind. None if it has gone, or is ahead of a restored database."""
        if not self._index:
            return None
        try:
            reached = self._index.last_key
        except FileNotFoundError:
            return None
        with self._store.read() as db:
            lag = cases.last_key(db) - reached
        return lag if lag >= 0 else None


def patient_of(identity: Identity) -> str:
    """A patient is an ID with its issuer, and a study without an ID is a patient of its own.

    Letter case is ignored, as it is in a labels file.
    """
    if not identity.patient_id:
        return identity.study_uid
    return repr((identity.patient_id.casefold(), identity.issuer))


def _entry(key: int, case: Case) -> Entry:
    patient = patient_of(case.film.identity)
    return Entry(key, case.histogram, case.category, patient, case.scores, findings_of(case))
