"""How often similar cases share the query's finding, on NIH films.

The queries are the films of one fold that have the finding. The model is trained without that fold.
The archive is the other four folds, or (`unseen`) the fold's own other patients, whom the model has
not seen either. No label bears on the order. `region` asks with a radiologist's box, and `boxed`
with the same films whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.films import boxes, fold_models, labelled
from triage_node.archive.index import Entry, Index, Probe
from triage_node.archive.region import Region
from triage_node.cli.options import open_workshop
from triage_node.imaging import read_film
from triage_node.training.views import Encodings, View

FOLD = "1"  # the default order was chosen on fold 0
FINDINGS = ["cardiomegaly", "effusion", "infiltrate", "pneumothorax", "edema"]


@dataclass(frozen=True)
class Relevance:
    """Means over the findings. `lift` is precision at 5 over the finding's share of the archive."""

    name: str
    queries: int
    lift: float
    precision_5: float
    precision_10: float
    precision_30: float
    mean_average_precision: float

    def __str__(self) -> str:
        return (
            f"{self.name:<30}{self.queries:4} queries   {self.lift:.1f}× chance   P@5 "
            f"{self.precision_5:.3f}   P@10 {self.precision_10:.3f}   P@30 {self.precision_30:.3f}"
            f"   MAP {self.mean_average_precision:.3f}"
        )


def run() -> Iterator[Relevance]:
    ((_, model),), films = fold_models([FOLD]), labelled("nih/labels.csv")
    encodings = Encodings(model.encoder, open_workshop(None)).each("Encoding", [*map(View, films)])
    entries = [
        Entry(key, encoding.histogram, "", film.group, model.findings.score(encoding))
        for key, (film, encoding) in enumerate(zip(films, encodings, strict=True), 1)
    ]
    held = [entry for entry, film in zip(entries, films, strict=True) if film.fold == FOLD]
    rest = [entry for entry, film in zip(entries, films, strict=True) if film.fold != FOLD]

    def weights(path: Path, mask: np.ndarray) -> np.ndarray:
        corners = np.argwhere(mask) / mask.shape
        (top, left), (height, width) = corners.min(axis=0), np.ptp(corners, axis=0)
        return Region(left, top, width, height).weights(model.encoder, read_film(path).frame)

    whole = {f: [(e, None) for e in held if films[e.key - 1].answers[f]] for f in FINDINGS}
    regions = {
        f: [
            (e, weights(path, masks[path]))
            for e in held
            if (path := films[e.key - 1].path) in masks
        ]
        for f, masks in boxes().items()
    }
    boxed = {f: [(entry, None) for entry, _ in asked] for f, asked in regions.items()}
    trials = {
        "": (rest, whole),
        "/unseen": (held, whole),
        "/boxed": (rest, boxed),
        "/region": (rest, regions),
    }

    for suffix, (archive, queries) in trials.items():
        with TemporaryDirectory() as folder:
            index = Index(Path(folder), len(held[0].histogram), model.finding_names)
            index.add(archive)
            for order in ("l1", "findings"):
                figures = []
                for finding, asked in queries.items():
                    rankings = []
                    for entry, weighted in asked:
                        scores = entry.scores if order == "findings" else {}
                        probe = Probe(entry.histogram, scores, weighted)
                        ranked = index.nearest([probe], len(archive), "", [entry.patient])
                        rankings.append([films[key - 1].answers[finding] for key, _ in ranked])
                    figures.append(np.mean([_figures(hits) for hits in rankings], axis=0))
                count = sum(map(len, queries.values()))
                yield Relevance(f"relevance/{order}{suffix}", count, *np.mean(figures, 0).tolist())


def _figures(hits: Sequence[bool]) -> list[float]:
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return [precision[4] / precision[-1], *precision[[4, 9, 29]], precision[list(hits)].mean()]
