"""Keeps the search index in step with the database, for any number of processes.

A network file system keeps no mapping coherent between machines. So on a shared folder each has an
index of its own, which the others touch only to erase from it.
"""

import fcntl
import hashlib
import re
import shutil
import socket
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from triage_node.archive.index import Entry, Index
from triage_node.archive.match import findings_of
from triage_node.model.model import Model
from triage_node.store import Store, cases
from triage_node.store.cases import Case
from triage_node.store.identity import Identity

BATCH = 256
_NAME = re.compile(r"(?P<dictionary>\w+)-\w+-(?P<bins>\d+)@(?P<host>.*)")
_ABANDONED_AFTER = 7 * 86_400


class Feed:
    """The index of one model's dictionaries and findings. A missing one is begun afresh."""

    def __init__(self, store: Store, model: Model) -> None:
        self._store, self._dictionary = store, model.encoder.identity
        self._bins, self._scored = len(model.encoder.widths), model.finding_names
        names = hashlib.sha256(repr(self._scored).encode()).hexdigest()[:8]
        self._host = socket.gethostname() if store.is_shared else ""
        self._folder = store.folder.index / f"{self._dictionary}-{names}-{self._bins}@{self._host}"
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
        with self._alone(), self._store.read() as db:
            for folder in self._folders():
                if not (name := _NAME.fullmatch(folder.name)):
                    shutil.rmtree(folder)
                    continue
                index = Index(folder, int(name["bins"]), scored=())
                standing = cases.keys(db, name["dictionary"])
                index.erase(set(range(1, index.last_key + 1)) - set(standing))

    def open(self) -> None:
        """Begin afresh now, if the index is ahead of a restored database."""
        with self._alone():
            pass

    def drop_others(self, hosts: Collection[str] = ()) -> None:
        """Delete this machine's indexes of other models, and those of machines long gone."""
        with self._alone():
            for folder in set(self._folders()) - {self._folder}:
                name = _NAME.fullmatch(folder.name)
                if name and self._host and name["host"] not in ("", self._host):
                    touched = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
                    if name["host"] in hosts or touched > time.time() - _ABANDONED_AFTER:
                        continue
                shutil.rmtree(folder)

    def _folders(self) -> list[Path]:
        return [path for path in self._store.folder.index.glob("[!.]*") if path.is_dir()]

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
