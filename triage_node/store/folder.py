"""The data folder. A film's files are named by its SHA-256, never by a value that was received."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile, mkstemp
from uuid import uuid4

from triage_node.errors import TriageError

DATABASE = "triage.sqlite"
_PARTS = ("spool", "films", "reduced")
_PRIVATE = 0o700


@dataclass(frozen=True)
class Disk:
    """In bytes."""

    total: int
    free: int

    @property
    def spare(self) -> int:
        """Room for new films. The rest is for the results of those that were acknowledged."""
        return self.free - min(2**30, self.total // 10)

    @property
    def is_ample(self) -> bool:
        """Whether films can be indexed, and as much again as the reserve be left for live ones."""
        return self.spare > self.free - self.spare

    @property
    def is_low(self) -> bool:
        """Whether there is no room for a film of the usual size."""
        return self.spare < min(2**25, self.total // 100)


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / DATABASE
        self.spool = root / "spool"
        self.index = root / "index"
        self._lock = root / "node.lock"  # a lock on a folder would not reach other machines
        try:
            root.mkdir(parents=True, exist_ok=True)
            # A folder that holds other things is not ours to lock. What we put in it is private.
            if not any(root.iterdir()):
                root.chmod(_PRIVATE)
            for name in _PARTS:
                (root / name).mkdir(_PRIVATE, exist_ok=True)
            sync(root)
        except OSError as error:
            raise TriageError(f"cannot use the data folder {root}: {error.strerror}") from None

    @contextmanager
    def occupied(self, *, shared: bool = False) -> Iterator[None]:
        """Be its only node, or one of several. The kernel lifts the lock however a process ends."""
        for part in ("", *_PARTS):
            if not os.access(self.root / part, os.W_OK):
                raise TriageError(f"cannot write to {self.root / part}; check its owner and mode")
        with _descriptor(self._lock, os.O_RDWR | os.O_CREAT) as descriptor:
            for _ in range(10):  # `is_occupied` holds the lock for an instant
                if try_lock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
                    break
                time.sleep(0.1)
            else:
                raise TriageError(f"another node is using the data folder {self.root}")
            if not shared:  # or it would take the others' transfers from under them
                self.sweep_spool(older_than=0)
            self._make_shelves()
            yield

    def _make_shelves(self) -> None:
        """All at once, or each of the first few hundred films would wait for a folder's sync."""
        with suppress(OSError):  # on a full disk, they are made when there is room
            for part in ("films", "reduced"):
                for first_byte in range(256):
                    (self.root / part / f"{first_byte:02x}").mkdir(_PRIVATE, exist_ok=True)
                sync(self.root / part)

    def is_occupied(self) -> bool:
        with suppress(FileNotFoundError), _descriptor(self._lock, os.O_RDWR) as descriptor:
            return not try_lock(descriptor, fcntl.LOCK_EX)
        return False

    def identity(self, *, make: bool = False) -> str | None:
        """By this, machines know that they have one folder. None if it cannot be read."""
        path = self.root / "identity"
        if make:
            self.write_once(path, uuid4().hex.encode())
        with suppress(OSError):
            return path.read_text()
        return None

    def write_once(self, path: Path, content: bytes) -> None:
        """Make a file unless it is there. Nobody sees a part of it, and the first writer wins."""
        if path.exists():
            return
        with NamedTemporaryFile(dir=self.spool, buffering=0) as new:
            new.write(content)
            os.fsync(new.fileno())
            with suppress(FileExistsError):
                os.link(new.name, path)

    def disk(self) -> Disk:
        usage = shutil.disk_usage(self.root)
        return Disk(usage.total, usage.free)

    def film(self, digest: str) -> Path:
        return self.root / "films" / digest[:2] / f"{digest}.dcm"

    def reduced(self, digest: str) -> Path:
        return self.root / "reduced" / digest[:2] / f"{digest}.jpg"

    def keep_film(self, spooled: Path, digest: str) -> None:
        """Move a file from the spool to its place, durably."""
        _move_durably(spooled, self.film(digest))

    def uncache(self, digest: str) -> None:
        """A film is read once. Its memory is better spent on the next one, or on the index."""
        if hasattr(os, "posix_fadvise"):
            with suppress(OSError), _descriptor(self.film(digest)) as descriptor:
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

    def keep_reduced(self, digest: str, jpeg: bytes) -> None:
        descriptor, name = mkstemp(dir=self.spool)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(jpeg)
            _move_durably(Path(name), self.reduced(digest))
        finally:
            Path(name).unlink(missing_ok=True)

    def discard(self, digest: str) -> None:
        """Delete a film's file and its reduced copy, durably."""
        for path in (self.film(digest), self.reduced(digest)):
            with suppress(FileNotFoundError):
                path.unlink()
                sync(path.parent)

    def sweep_spool(self, older_than: float = 600) -> None:
        """Remove what broken transfers left behind. None of it was acknowledged."""
        for path in self.spool.iterdir():
            with suppress(FileNotFoundError):
                if path.is_file() and path.stat().st_mtime < time.time() - older_than:
                    path.unlink()


def _move_durably(source: Path, target: Path) -> None:
    sync(source)
    if not target.parent.exists():
        target.parent.mkdir(_PRIVATE, exist_ok=True)
        sync(target.parent.parent)
    source.replace(target)
    sync(target.parent)


def sync(path: Path) -> None:
    with _descriptor(path) as descriptor:
        os.fsync(descriptor)


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _descriptor(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
