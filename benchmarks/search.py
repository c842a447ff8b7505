"""One query of the index, beside faiss's flat L1, with every core open to both.

A case is a random crop of a real film, as the bundled model's two smallest scales see it: 3,000
bins. The million joins the one scale of a crop with the other scale of another crop of that film.
Queries are whole films that the archive does not hold.
"""

import multiprocessing
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np

from benchmarks.films import DATA, chests
from benchmarks.timing import Result, race
from triage_node import load_model, read_image
from triage_node.archive.index import Entry, Index, Probe
from triage_node.cli.options import open_workshop
from triage_node.words.encoder import Encoder
from triage_node.words.kernels import Floats
from triage_node.words.scale import Scale, pyramid

FILMS, CROPS, QUERIES, MILLION, TOP = 4125, 16, 50, 1_000_000, 10


def run() -> Iterator[Result]:
    encoder = Encoder(load_model().encoder.dictionaries[-2:], residuals=False)
    paths = list(islice(cycle(sorted(DATA.glob("nih/images/*")) or chests(1)), FILMS + QUERIES))
    queries = [encoder.encode(read_image(path)).histogram for path in paths[FILMS:]]
    workshop = open_workshop(None)
    crop = workshop.remembering(_crops)

    def crops_of(n: int) -> Floats:
        return crop((encoder.identity, str(paths[n]), n), encoder.encode, paths[n], n)

    crops = np.stack(list(workshop.each("Encoding crops", crops_of, range(FILMS))))
    bins, split = crops.shape[2], len(encoder.dictionaries[0].words)
    peer = faiss.IndexFlat(bins, faiss.METRIC_L1)
    peer.add(crops.reshape(-1, bins))

    def by_peer(query: Floats) -> Iterable[int]:
        return peer.search(query[None], TOP)[1][0]

    def of_the_million(query: Floats) -> Iterable[int]:
        first, second = np.add.reduceat(np.abs(crops - query), [0, split], axis=2).transpose(
            2, 0, 1
        )
        return np.argsort((first[:, :, None] + second[:, None]).ravel()[:MILLION])[:TOP]

    joined = (np.append(a[:split], b[split:]) for film in crops for a in film for b in film)
    for name, cases, exact in [
        ("search", crops.reshape(-1, bins), by_peer),
        ("search/1M", islice(joined, MILLION), of_the_million),
    ]:
        # Not the system's temporary folder, which may be held in memory.
        with TemporaryDirectory(dir=workshop.cache) as folder:
            index = _filled(Index(Path(folder), bins, []), cases)
            count = index.last_key
            found = [len(_top(index, query) & set(exact(query))) / TOP for query in queries]
            times = race(lambda query, index=index: _top(index, query), by_peer, queries)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                opening, megabytes = process.submit(_fresh, Path(folder), queries).result()
        yield Result(
            name,
            *times,
            f"{count:,} cases (peer {peer.ntotal:,}), {np.mean(found):.1%} of the exact "
            f"top ten, opens in {opening:.0f} ms, {megabytes:.0f} MB",
        )


def _crops(encode, path: Path, seed: int) -> Floats:
    random, image = np.random.default_rng(seed), pyramid(read_image(path), [Scale(size=256)])[0]
    histograms = []
    for _ in range(CROPS):
        (top, left), (bottom, right) = (random.uniform(0, 0.12, (2, 2)) * image.shape).astype(int)
        histograms.append(encode(image[top : -1 - bottom, left : -1 - right]).histogram)
    return np.stack(histograms)


def _filled(index: Index, histograms: Iterable[Floats]) -> Index:
    entries = (Entry(n, histogram, "chest", "") for n, histogram in enumerate(histograms, 1))
    while batch := list(islice(entries, 4000)):
        index.add(batch)
    return index


def _top(index: Index, query: Floats) -> set[int]:
    return {key - 1 for key, _ in index.nearest([Probe(query)], TOP, "chest")}


def _fresh(folder: Path, queries: list[Floats]) -> tuple[float, float]:
    """In a new process: milliseconds to open the index, and peak memory over all the queries."""
    start = time.perf_counter()
    index = Index(folder, len(queries[0]), [])
    opening = time.perf_counter() - start
    for query in queries:
        _top(index, query)
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return 1000 * opening, int(peak) / 1024
