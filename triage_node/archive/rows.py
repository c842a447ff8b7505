"""The index's two files. Both only grow, and any number of processes may read and add to them.

`histograms` holds each case's square roots in 16 bits. `rows` holds the sketch, and for each case
what a scan needs. It is mapped, so processes share one copy, and it is replaced whole when the
sketch is fitted anew.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from triage_node.archive.sketch import LENGTH, Sketch
from triage_node.jit import compiled
from triage_node.words.kernels import Floats

Rows = NDArray[Any]

#: The most findings whose scores can bear on the order.
SCORES = 16
ROW = np.dtype(
    [
        ("code", np.int8, LENGTH),
        ("scores", np.uint8, SCORES),
        ("key", np.int64),  # 0 once erased
        ("patient", np.int64),
        ("category", np.int64),
        ("findings", np.int64),
        ("energy", np.float32),
    ],
    align=True,
)
ONE = 65535  # a root of 1, as stored

_GROWTH = 1 << 14  # rows at a time, so that readers seldom need a new mapping
#: The sketch is fitted when there are so many cases, and again at four times as many.
FIRST_FIT = 384
_SAMPLE, _CHUNK = 4096, 1024

_pread = types.ExternalFunction(
    "pread", types.intp(types.intc, types.uintp, types.uintp, types.int64)
)


class Files:
    def __init__(self, folder: Path, bins: int) -> None:
        self._bins, self._path = bins, folder / "rows"
        self._head = np.dtype(
            [
                *((name, np.int64) for name in ("count", "fitted", "last_key")),
                ("mean", np.float32, bins),
                ("axes", np.float32, (LENGTH, bins)),
                ("steps", np.float32, LENGTH),
            ],
            align=True,
        )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._histograms = folder / "histograms"
        self._mapped: tuple[object, Any] = (None, None)
        with self.writing():
            if not self._is_whole():
                head = np.zeros((), self._head)
                head["steps"] = 1
                self._replace(head, np.zeros(0, ROW))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. The kernel lifts the lock however the process ends."""
        with self._histograms.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @contextmanager
    def reading(self) -> Iterator[int]:
        """A descriptor for `read_roots`."""
        with self._histograms.open("rb", buffering=0) as file:
            yield file.fileno()

    @property
    def last_key(self) -> int:
        return int(self._map()[0]["last_key"])

    def view(self) -> tuple[Sketch, Rows]:
        head, rows = self._map()
        return Sketch(head["mean"], head["axes"], head["steps"]), rows[: head["count"]]

    def append(self, new: Rows, histograms: Floats) -> None:
        """While `writing`. Rows count only once they are on disk, so a crash leaves none torn."""
        sketch, rows = self.view()
        start, end = len(rows), len(rows) + len(new)
        roots = np.sqrt(histograms)
        new["code"], new["energy"] = sketch.encode(roots)
        _write(self._histograms, start * 2 * self._bins, np.rint(roots * ONE).astype(np.uint16))
        if end > len(self._map()[1]):
            os.truncate(self._path, self._head.itemsize + (end + _GROWTH) * ROW.itemsize)
        _write(self._path, self._head.itemsize + start * ROW.itemsize, new)
        fitted = self._map()[0]["fitted"]
        _write(self._path, 0, np.array([end, fitted, new["key"][-1]], np.int64))
        if end >= max(FIRST_FIT, 4 * fitted):
            self._refit()

    def erase(self, places: NDArray[np.intp]) -> None:
        """While `writing`."""
        # The row goes last, so that an erasure that was cut short is found and done again.
        _blank(self._histograms, 0, 2 * self._bins, places)
        _blank(self._path, self._head.itemsize, ROW.itemsize, places)

    def _refit(self) -> None:
        head, rows = np.array([self._map()[0]], self._head), self.view()[1].copy()
        live = np.flatnonzero(rows["key"])
        sketch = Sketch.fitted(self._roots(np.random.default_rng(0).permutation(live)[:_SAMPLE]))
        for part in np.array_split(live, len(live) // _CHUNK + 1):
            rows["code"][part], rows["energy"][part] = sketch.encode(self._roots(part))
        head["mean"], head["axes"], head["steps"] = sketch.mean, sketch.axes, sketch.steps
        head["fitted"] = len(rows)
        self._replace(head, rows)

    def _roots(self, places: NDArray[np.intp]) -> Floats:
        roots = np.empty((len(places), self._bins), np.uint16)
        with self.reading() as descriptor:
            for place, row in zip(places.tolist(), roots, strict=True):
                read_roots(descriptor, place, row)
        return roots / np.float32(ONE)

    def _replace(self, head: Any, rows: Rows) -> None:
        draft = self._path.with_suffix(".part")
        draft.write_bytes(head.tobytes())
        _write(draft, self._head.itemsize, rows)
        draft.replace(self._path)

    def _is_whole(self) -> bool:
        if not self._path.exists() or self._path.stat().st_size < self._head.itemsize:
            return False
        head, rows = self._map()
        stored = self._histograms.stat().st_size // (2 * self._bins)
        return bool(0 <= head["count"] <= min(len(rows), stored))

    def _map(self) -> tuple[Any, Rows]:
        status = self._path.stat()
        version, content = self._mapped
        if version != (status.st_ino, status.st_size):
            content = np.asarray(np.memmap(self._path, np.uint8, "r"))
            self._mapped = (status.st_ino, status.st_size), content
        count = (len(content) - self._head.itemsize) // ROW.itemsize
        head = np.frombuffer(content, self._head, 1)[0]
        return head, np.frombuffer(content, ROW, count, self._head.itemsize)


@compiled
def read_roots(descriptor: int, place: int, roots: NDArray[np.uint16]) -> None:
    """Histograms are read and not mapped, so that a process's memory does not grow with use."""
    if _pread(descriptor, roots.ctypes.data, roots.nbytes, place * roots.nbytes) != roots.nbytes:
        raise OSError("the index's histograms cannot be read in full")


def _blank(path: Path, start: int, size: int, places: NDArray[np.intp]) -> None:
    with path.open("r+b", buffering=0) as file:
        for place in places.tolist():
            os.pwrite(file.fileno(), bytes(size), start + place * size)
        os.fsync(file.fileno())


def _write(path: Path, offset: int, content: NDArray[Any]) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content.view(np.uint8).data)
        file.flush()
        os.fsync(file.fileno())
