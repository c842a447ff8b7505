"""The nearest cases to a query: a scan of short codes, then exact distances for the likeliest.

The index knows cases only by their keys. The database holds the truth, and can rebuild it.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import isqrt
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from triage_node.archive.likeliest import Likeliest
from triage_node.archive.rows import FIRST_FIT, ONE, ROW, SCORES, Files, Rows, read_roots
from triage_node.jit import compiled
from triage_node.model.assessment import Finding
from triage_node.words.kernels import Floats

#: What it adds to a case's distance to lack a finding that the query surely has.
_PENALTY = np.float32(0.3)
#: L1 distance over Hellinger's, as it is for real films.
_L1_PER_HELLINGER = 1.3
#: Cases are measured exactly until the last to enter the result lies in the first 1 / _MARGIN.
_MARGIN = 6


@dataclass(frozen=True, eq=False)
class Entry:
    """A case. `patient` is any text that only one patient has.

    `scores` are the model's. `findings` are the names by which a query can ask for the case.
    """

    key: int
    histogram: Floats
    category: str
    patient: str
    scores: Mapping[str, Finding] = field(default_factory=dict)
    findings: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class Probe:
    """A query film. With no `scores` the order is plain L1. `weights` has one for each bin."""

    histogram: Floats
    scores: Mapping[str, Finding] = field(default_factory=dict)
    weights: Floats | None = None


class Index:
    """The cases of one dictionary. `scored` names the findings that may bear on the order."""

    def __init__(self, folder: Path, bins: int, scored: Sequence[str]) -> None:
        self._files, self._scored = Files(folder, bins), scored[:SCORES]

    @property
    def last_key(self) -> int:
        """The greatest key that was ever added, or 0."""
        return self._files.last_key

    def add(self, entries: Sequence[Entry]) -> None:
        """Keys must ascend from 1. Those that another process has added already are passed over."""
        with self._files.writing():
            last = self.last_key
            if entries := [entry for entry in entries if entry.key > last]:
                rows = np.zeros(len(entries), ROW)
                rows["key"] = [entry.key for entry in entries]
                rows["patient"] = [_number(entry.patient) for entry in entries]
                rows["category"] = [_number(entry.category) for entry in entries]
                rows["findings"] = [_bits(entry.findings) for entry in entries]
                rows["scores"] = [self._beliefs(entry.scores) for entry in entries]
                self._files.append(rows, np.stack([entry.histogram for entry in entries]))

    def erase(self, keys: Collection[int]) -> None:
        """Overwrite all that the files hold of these cases."""
        with self._files.writing():
            self._files.erase(np.flatnonzero(np.isin(self._files.view()[1]["key"], list(keys))))

    def nearest(
        self,
        probes: Sequence[Probe],
        count: int,
        category: str,
        without_patients: Collection[str] = (),
        finding: str | None = None,
    ) -> list[tuple[int, float]]:
        """Keys and distances, nearest first. With several probes a distance is the smallest.

        A distance is exact. Rarely a near case is missed, or one that lacks `finding` is listed.
        """
        sketch, rows = self._files.view()
        patients = np.array([_number(patient) for patient in without_patients], np.int64)
        wanted = (_number(category), patients, _bits([finding] if finding else []))
        terms = [self._terms(probe) for probe in probes]
        estimates = np.full(len(rows), np.inf, np.float32)
        for histogram, weights, beliefs in terms:
            scale = _L1_PER_HELLINGER * float(weights @ histogram) ** 0.5
            guide = sketch.probe(np.sqrt(histogram), weights)
            _scan(rows, *wanted, *guide, scale, beliefs, estimates)

        stacked = [np.stack(each) for each in zip(*terms, strict=True)]
        likeliest, distances = Likeliest(estimates), np.empty(0, np.float32)
        # Until there is a sketch every case is read. In a larger archive more are near.
        places = best = likeliest.first(max(count, FIRST_FIT, isqrt(2 * len(rows))))
        with self._files.reading() as descriptor:
            while len(more := places[len(distances) :]):
                distances = np.append(distances, _distances(descriptor, rows, more, *stacked))
                best = np.argsort(distances, kind="stable")[:count]
                places = likeliest.first(max(len(places), _MARGIN * (int(best.max()) + 1)))
        return list(zip(rows["key"][places[best]].tolist(), distances[best].tolist(), strict=True))

    def _terms(self, probe: Probe) -> tuple[Floats, Floats, NDArray[np.uint8]]:
        weights = np.ones_like(probe.histogram) if probe.weights is None else probe.weights
        return (
            np.array(probe.histogram, np.float32),
            np.array(weights, np.float32),
            self._beliefs(probe.scores),
        )

    def _beliefs(self, scores: Mapping[str, Finding]) -> NDArray[np.uint8]:
        """Each score in 0..255, with its odds scaled so that the threshold lies in the middle."""
        beliefs = np.zeros(SCORES, np.uint8)
        for slot, name in enumerate(self._scored):
            if finding := scores.get(name):
                yes = finding.score * (1 - finding.threshold)
                no = (1 - finding.score) * finding.threshold
                beliefs[slot] = round(255 * yes / (yes + no or 1))
        return beliefs


def _number(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def _bits(names: Collection[str]) -> int:
    """A Bloom filter, since a site's labels may name any finding."""
    return sum({1 << (_number(name) >> shift) % 63 for name in names for shift in (0, 16, 32)})


@compiled
def _penalty(query: NDArray[np.uint8], case: NDArray[np.uint8]) -> np.float32:
    """A case is farther for each finding that it shows less than the query does."""
    total = np.int32(0)
    for k in range(len(query)):
        belief = np.int32(query[k])
        total = np.int32(total + belief * max(np.int32(belief - case[k]), np.int32(0)))
    return np.float32(total) * (_PENALTY / np.float32(255**2))


@compiled
def _scan(
    rows: Rows,
    category: int,
    patients: NDArray[np.int64],
    findings: int,
    probe: Floats,
    own: float,
    usual: float,
    scale: float,
    beliefs: NDArray[np.uint8],
    estimates: Floats,
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        wanted = row.category == category and row.findings & findings == findings
        for patient in patients:
            wanted &= row.patient != patient
        if wanted:
            squared = np.float32(own) + np.float32(usual) * row.energy
            for k in range(len(probe)):  # a constant bound would be unrolled, not vectorised
                squared += probe[k] * np.float32(row.code[k])
            distance = np.float32(scale) * np.sqrt(max(squared, np.float32(0)))
            estimates[i] = min(estimates[i], distance + _penalty(beliefs, row.scores))


@compiled
def _distances(
    descriptor: int,
    rows: Rows,
    places: NDArray[np.intp],
    histograms: Floats,
    weights: Floats,
    beliefs: NDArray[np.uint8],
) -> Floats:
    """From each case to the nearest probe. One histogram at a time stays in the first cache."""
    distances = np.full(len(places), np.inf, np.float32)
    roots = np.empty(histograms.shape[1], np.uint16)
    for i, place in enumerate(places):
        read_roots(descriptor, place, roots)
        for probe in range(len(histograms)):
            total = _penalty(beliefs[probe], rows[place].scores)
            for k in range(len(roots)):
                root = np.float32(roots[k]) * np.float32(1 / ONE)
                total += weights[probe, k] * abs(root * root - histograms[probe, k])
            distances[i] = min(distances[i], total)
    return distances
