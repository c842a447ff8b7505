"""The data folder. A film's files are named by its SHA-256, never by a value that was received."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from triage_node.errors import TriageError

_PRIVATE = 0o700


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "triage.sqlite"
        self.spool = root / "spool"
        try:
            root.mkdir(parents=True, exist_ok=True)
            # A folder that holds other things is not ours to lock. What we put in it is private.
            if not any(root.iterdir()):
                root.chmod(_PRIVATE)
            for name in ("spool", "films", "reduced"):
                (root / name).mkdir(_PRIVATE, exist_ok=True)
            # Closing a descriptor drops a process's SQLite locks, so an old file is not opened.
            with suppress(FileExistsError):
                self.database.touch(0o600, exist_ok=False)
            _sync(root)
        except OSError as error:
            raise TriageError(f"cannot use the data folder {root}: {error.strerror}") from None

    def film(self, digest: str) -> Path:
        return self.root / "films" / digest[:2] / f"{digest}.dcm"

    def reduced(self, digest: str) -> Path:
        return self.root / "reduced" / digest[:2] / f"{digest}.jpg"

    def keep_film(self, spooled: Path) -> str:
        """Move a file from the spool to its place, durably, and return its digest."""
        with spooled.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        _move_durably(spooled, self.film(digest))
        return digest

    def keep_reduced(self, digest: str, jpeg: bytes) -> None:
        with NamedTemporaryFile(dir=self.spool, delete=False) as file:
            file.write(jpeg)
        _move_durably(Path(file.name), self.reduced(digest))

    def sweep_spool(self, older_than: float = 600) -> None:
        """Remove what broken transfers left behind. None of it was acknowledged."""
        for path in self.spool.iterdir():
            with suppress(FileNotFoundError):
                if path.is_file() and path.stat().st_mtime < time.time() - older_than:
                    path.unlink()


def _move_durably(source: Path, target: Path) -> None:
    _sync(source)
    if not target.parent.exists():
        target.parent.mkdir(_PRIVATE, exist_ok=True)
        _sync(target.parent.parent)
    source.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
