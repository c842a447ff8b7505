"""The nearest cases to a query: a scan of short codes, then exact distances for the likeliest.

The index knows cases only by their keys. The database holds the truth, and can rebuild it.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from triage_node.archive.rows import FIRST_FIT, ONE, ROW, SCORES, Files, Rows
from triage_node.model.assessment import Finding
from triage_node.words.jit import compiled
from triage_node.words.kernels import Floats

#: What it adds to a case's distance to lack a finding that the query surely has.
_PENALTY = np.float32(0.3)
#: L1 distance over Hellinger's, as it is for real films.
_L1_PER_HELLINGER = 1.3
#: Cases are measured until the next could enter only if its estimate erred by so many deviations.
_DOUBT = 4.5
_BLOCK = 64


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

        places, distances = np.empty(0, np.intp), np.empty(0, np.float32)
        with self._files.reading() as read:
            for block in _likeliest(estimates):
                roots, scores = read(block), rows["scores"][block]
                found = np.min([_distances(roots, scores, *each) for each in terms], axis=0)
                places, distances = np.append(places, block), np.append(distances, found)
                if _suffice(estimates[places], distances, count):
                    break
        best = np.argsort(distances, kind="stable")[:count]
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


def _suffice(estimates: Floats, distances: Floats, count: int) -> bool:
    """Whether the nearest are among these, to judge by how far their rising estimates were off."""
    if len(distances) < max(count, FIRST_FIT):  # until there is a sketch every case is read
        return False
    errors = distances - estimates
    least_to_come = estimates[-1] + errors.mean() - _DOUBT * errors.std()
    return bool(least_to_come >= np.partition(distances, count - 1)[count - 1])


def _likeliest(estimates: Floats) -> Iterator[NDArray[np.intp]]:
    """Blocks of places, by rising estimate. Only as many are sorted as are asked for."""
    floor, share = -np.inf, 2048 / max(1, len(estimates))
    sample = np.sort(estimates[:: len(estimates) // 8192 + 1])
    while floor < np.inf:
        ceiling = sample[int(share * len(sample))] if share < 1 else np.inf
        places = np.flatnonzero((estimates >= floor) & (estimates < ceiling))
        places = places[np.argsort(estimates[places])]
        yield from (places[start : start + _BLOCK] for start in range(0, len(places), _BLOCK))
        floor, share = ceiling, 8 * share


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
    roots: NDArray[np.uint16],
    scores: NDArray[np.uint8],
    histogram: Floats,
    weights: Floats,
    beliefs: NDArray[np.uint8],
) -> Floats:
    distances = np.empty(len(roots), np.float32)
    for i in range(len(roots)):
        total = np.float32(0)
        for k in range(len(histogram)):
            root = np.float32(roots[i, k]) * np.float32(1 / ONE)
            total += weights[k] * abs(root * root - histogram[k])
        distances[i] = total + _penalty(beliefs, scores[i])
    return distances
