"""DCMTK's storescp as the PACS that gets the reports."""

import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TextIO

from pydicom import Dataset, dcmread

from benchmarks.site import LOOPBACK, NO_DELAY, dcmtk, free_port, wait_for

_STORING = "storing DICOM file: "


@dataclass(frozen=True)
class Pacs:
    port: int
    _arrivals: SimpleQueue[tuple[float, Path]] = field(default_factory=SimpleQueue)

    def __str__(self) -> str:
        return f"PACS@{LOOPBACK}:{self.port}"

    def reports_on(self, films: Sequence[Path]) -> list[tuple[float, Dataset]]:
        """Wait for each film's report, and say when it came, by `perf_counter`."""
        try:
            arrivals = [self._arrivals.get(timeout=60) for _ in films]
        except Empty:
            raise SystemExit("a report did not come") from None
        reports = [(moment, _read_when_whole(path)) for moment, path in arrivals]
        by_study = {report.StudyInstanceUID: (moment, report) for moment, report in reports}
        return [by_study[dcmread(film, stop_before_pixels=True).StudyInstanceUID] for film in films]

    def follow(self, log: TextIO) -> None:
        for line in log:
            if name := line.partition(_STORING)[2].strip():
                self._arrivals.put((time.perf_counter(), Path(name)))


@contextmanager
def receiving() -> Iterator[Pacs]:
    pacs = Pacs(free_port())
    with tempfile.TemporaryDirectory(prefix="triage-benchmark-") as folder:
        command = [dcmtk("storescp"), "--verbose", "--fork", "-od", folder, str(pacs.port)]
        process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | NO_DELAY,
        )
        try:
            threading.Thread(target=pacs.follow, args=[process.stdout], daemon=True).start()
            wait_for(lambda: _listens(pacs.port), 10)
            yield pacs
        finally:
            process.terminate()
            process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex((LOOPBACK, port)) == 0


def _read_when_whole(path: Path) -> Dataset:
    """storescp names a file when it has the report, and writes it after that."""

    def is_whole() -> bool:
        with suppress(Exception):
            content = dcmread(path).get_item("ContentSequence")
            return len(content.value) == content.length
        return False

    wait_for(is_whole, 10)
    return dcmread(path)
