"""A file on its way into the data folder."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from tempfile import mkstemp

_STRETCH = 2**19


class Spooled:
    """It is hashed, and handed to the disk, while the rest of it is still arriving."""

    def __init__(self, spool: Path) -> None:
        descriptor, self.name = mkstemp(dir=spool)
        self.path = Path(self.name)
        self.size = self._handed_over = 0
        self._file = os.fdopen(descriptor, "wb", buffering=0)
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    @property
    def closed(self) -> bool:
        return self._file.closed

    def write(self, data: bytes | memoryview) -> None:
        self._hash.update(data)
        self.size += len(data)
        while data:
            data = data[self._file.write(data) :]
        if self.size - self._handed_over >= _STRETCH:
            self._hand_over(self.size - self.size % _STRETCH)

    def close(self) -> None:
        """Remove the file, unless it has been moved."""
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            self.path.unlink()

    def _hand_over(self, end: int) -> None:
        # At this advice Linux begins to write, without waiting, so fsync has little left to do.
        # It also frees what has been written, so a burst of films reuses the same few pages.
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self._file.fileno(), 0, end, os.POSIX_FADV_DONTNEED)
        self._handed_over = end
