"""From the C-STORE of 15 MB films to their reports at the PACS, beside a plain node.

A burst is timed against the plain node, and a single film against the peer encoder alone.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median
from timeit import repeat

import cv2
from pydicom import dcmread
from pydicom.data import get_testdata_file
from pydicom.uid import JPEG2000Lossless
from threadpoolctl import threadpool_limits

from benchmarks.decode import converted
from benchmarks.dicom_films import write_films
from benchmarks.pacs import Pacs, receiving
from benchmarks.peer_encoder import PeerEncoder
from benchmarks.peer_node import peer_serving, plain_image
from benchmarks.site import LOOPBACK, Node, dcmtk, level, send, serving, wait_for
from benchmarks.timing import Result
from triage_node.delivery import codes
from triage_node.delivery.content import find
from triage_node.model.assessment import CHEST_FRONTAL
from triage_node.model.file import load_model, save_model
from triage_node.settings.work import Work
from triage_node.training.labels import Example
from triage_node.training.recipe import load_recipe
from triage_node.training.train import FEWEST, train
from triage_node.training.workshop import Workshop

WORKERS = Work().workers
BURST, ROUNDS = 40, 3
SINGLES = 8  # films in each case that sends one at a time


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(prefix="triage-benchmark-") as name, receiving() as pacs:
        films = write_films(Path(name, "films"), BURST * ROUNDS + SINGLES)
        paper = Path(name, "paper.npz")
        _train_paper(films[: 2 * FEWEST], paper)
        yield from _bursts(films, paper, pacs)
        yield from _singles(films, _encoder_ms(films[:SINGLES], paper), pacs)


def _train_paper(films: Sequence[Path], path: Path) -> None:
    """A model with the bundled one's findings. Its labels are arbitrary, as only time counts."""
    names, leg = load_model().finding_names, Path(get_testdata_file("RG3_UNCR.dcm", download=False))
    examples = [
        Example(film, "", None, None, CHEST_FRONTAL, dict.fromkeys(names, number < FEWEST), {})
        for number, film in enumerate(films)
    ]
    examples += [Example(leg, "", f"leg {number}", None, "leg", {}, {}) for number in range(FEWEST)]
    save_model(train(examples, load_recipe("paper"), Workshop()), path)


def _bursts(films: Sequence[Path], paper: Path, pacs: Pacs) -> Iterator[Result]:
    """The three nodes take turns with the same films, after a round that is not timed."""
    warm_up, *rounds = films[:SINGLES], *_batches(films[SINGLES:], BURST)
    with (
        serving(pacs=[str(pacs)]) as bundled,
        serving(pacs=[str(pacs)], model=str(paper)) as on_paper,
        peer_serving(paper, WORKERS, pacs.port) as peer_port,
    ):
        ports = bundled.port, on_paper.port, peer_port
        for port in ports:
            _timed(warm_up, port, pacs)
        times = [[_timed(batch, port, pacs) for port in ports] for batch in rounds]
    *ours, peer = (median(ms for ms, _ in turns) for turns in zip(*times, strict=True))
    note = f"{ROUNDS} bursts of {BURST} films of 15 MB, {WORKERS} workers"
    mirrored = mean(turn[0][1] for turn in times)
    yield Result("end_to_end", ours[0], peer, f"{note}, {mirrored:.0%} flagged for effusion")
    yield Result("end_to_end/paper", ours[1], peer, note)


def _singles(films: Sequence[Path], encoder_ms: float, pacs: Pacs) -> Iterator[Result]:
    (first, *_), idle, beside_index, live, slow, *_ = _batches(films, SINGLES)
    start = time.perf_counter()
    with serving(pacs=[str(pacs)]) as node:
        started = time.perf_counter() - start

        def alone(film: Path) -> float:
            time.sleep(0.2)
            return _timed([film], node.port, pacs)[0]

        def result(name: str, times: Sequence[float], note: str) -> Result:
            note = f"{note}; slowest of {len(times)}: {max(times):.0f} ms; beside the peer encoder"
            return Result(f"end_to_end/{name}", mean(times), encoder_ms, note)

        first_ms, _ = _timed([first], node.port, pacs)
        yield result("first", [first_ms], f"healthy {started:.1f} s after its start")
        yield result("idle", [alone(film) for film in idle], "one film at a time")
        ahead = [converted(film, JPEG2000Lossless) for film in slow]
        times = [_behind(*pair, node, pacs) for pair in zip(live, ahead, strict=True)]
        yield result("behind-jpeg2000", times, "while another worker decodes one")
        with _indexing(node, films[5 * SINGLES :]):
            times = [alone(film) for film in beside_index]
        yield result("beside-index", times, "during an index run")


def _timed(films: Sequence[Path], port: int, pacs: Pacs) -> tuple[float, float]:
    """Milliseconds a film, from the sender's start, and the share that is flagged for effusion.

    The bundled model encodes such a film twice, to find the side.
    """
    level(films)
    start = time.perf_counter()
    send(films, port)
    moments, reports = zip(*pacs.reports_on(films), strict=True)
    if not all(any(find(report, codes.PROBABILITY)) for report in reports):
        raise SystemExit("a film was not scored")
    flagged = mean("effusion" in report.get("SeriesDescription", "") for report in reports)
    return 1000 * (max(moments) - start) / len(films), flagged


def _behind(live: Path, slow: Path, node: Node, pacs: Pacs) -> float:
    command = [dcmtk("dcmsend"), "--quiet", "--call", "TRIAGE", LOOPBACK, str(node.port), slow]
    subprocess.run(command, check=True)
    start = time.perf_counter()
    send([live], node.port)
    return 1000 * (pacs.reports_on([live, slow])[0][0] - start)


@contextmanager
def _indexing(node: Node, films: Sequence[Path]) -> Iterator[None]:
    """Each film is listed under many names, so that the run outlasts the live films."""
    archive = films[0].parent.with_name("archive")
    archive.mkdir()
    for number, film in enumerate([*films] * 20):
        (archive / f"{number:05}.dcm").hardlink_to(film)
    program, before = Path(sys.executable).with_name("triage-node"), node.count("cases")
    command = [program, "index", "--data-dir", node.data_dir, archive]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: node.count("cases") > before, 60)
        yield
        if process.poll() is not None:
            raise SystemExit("the index run ended before the live films did")
    finally:
        process.terminate()
        process.wait()


def _encoder_ms(films: Sequence[Path], paper: Path) -> float:
    encoder = PeerEncoder(load_model(paper).encoder.dictionaries)
    works = [partial(encoder.encode, plain_image(dcmread(film).pixel_array)) for film in films]
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        return 1000 * mean(min(repeat(work, number=1, repeat=2)) for work in works)


def _batches(films: Sequence[Path], size: int) -> list[Sequence[Path]]:
    return [films[start : start + size] for start in range(0, len(films), size)]
