"""Durable C-STORE beside a tuned Orthanc. The node's workers assess the films meanwhile.

The variable ORTHANC may name another program than `Orthanc`.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import httpx
import psutil

from benchmarks.dicom_films import LARGE, SMALL, write_films
from benchmarks.site import LARGEST_PDU, LOOPBACK, Node, free_port, level, running, send, serving
from benchmarks.timing import Result


@dataclass(frozen=True)
class Case:
    name: str
    side: int
    films: int  # in each round
    rounds: int = 5
    senders: int = 1
    each: bool = False  # whether each film has its own association
    alone: bool = False  # whether the workers are paused, so that both sides only store


CASES = [
    Case("intake", LARGE, 12),
    Case("intake/2MB", SMALL, 40),
    Case("intake/alone", LARGE, 12, alone=True),
    Case("intake/2MB-alone", SMALL, 40, alone=True),
    Case("intake/each", LARGE, 10, rounds=3, each=True),
    Case("intake/2MB-each", SMALL, 20, rounds=3, each=True),
    Case("intake/2MB-burst", SMALL, 500, rounds=1, senders=4),
]

_TUNING = {
    "SyncStorageArea": True,  # as the node does, it syncs a file before it answers
    "StorageCompression": False,
    "StoreMD5ForAttachments": False,
    "MaximumPduLength": LARGEST_PDU,
    "DicomThreadsCount": 4,
    "SaveJobs": False,
}


@dataclass(frozen=True)
class Orthanc:
    port: int
    url: str

    def get(self, path: str, key: str) -> object:
        return httpx.get(f"{self.url}/{path}", trust_env=False).json()[key]


def run() -> Iterator[Result]:
    with serving() as node, _orthanc() as orthanc:
        _race(Case("warm-up", SMALL, 4, rounds=1), node, orthanc)
        for case in CASES:
            yield _race(case, node, orthanc)


def _race(case: Case, node: Node, orthanc: Orthanc) -> Result:
    """They take turns with the same films, and each has the machine to itself."""
    with tempfile.TemporaryDirectory(prefix="triage-benchmark-") as folder:
        films = write_films(Path(folder), case.films * case.rounds, case.side)
        megabytes, expected = films[0].stat().st_size / 1e6, node.count("films") + len(films)
        ours, peer = [], []
        for first in range(case.rounds):
            with _paused(node.process.children() if case.alone else []):
                ours.append(_timed(case, films[first :: case.rounds], node.port))
            node.wait_until_assessed()
            peer.append(_timed(case, films[first :: case.rounds], orthanc.port))
    kept = node.count("results"), orthanc.get("statistics", "CountInstances")
    if kept != (expected, expected):
        raise SystemExit(f"of {expected} films, the node has {kept[0]} and Orthanc {kept[1]}")
    calls = "an association each" if case.each else f"{case.senders} association(s)"
    note = f"{len(films)} films of {megabytes:.0f} MB, {calls}, "
    return Result(
        case.name, median(ours), median(peer), f"{note}Orthanc {orthanc.get('system', 'Version')}"
    )


@contextmanager
def _paused(processes: Sequence[psutil.Process]) -> Iterator[None]:
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def _timed(case: Case, films: Sequence[Path], port: int) -> float:
    """Milliseconds a film."""
    level(films)
    return 1000 * send(films, port, senders=case.senders, each=case.each) / len(films)


@contextmanager
def _orthanc() -> Iterator[Orthanc]:
    if not (program := shutil.which(os.environ.get("ORTHANC", "Orthanc"))):
        raise SystemExit("this benchmark needs Orthanc")
    with tempfile.TemporaryDirectory(prefix="triage-benchmark-") as name:
        port, http_port, config = free_port(), free_port(), Path(name, "orthanc.json")
        places = {"StorageDirectory": name, "DicomPort": port, "HttpPort": http_port}
        config.write_text(json.dumps(_TUNING | places))
        orthanc = Orthanc(port, f"http://{LOOPBACK}:{http_port}")
        with running([program, config], Path(name), f"{orthanc.url}/system"):
            yield orthanc
