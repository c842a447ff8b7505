"""How often the peak of a finding's evidence lies in a radiologist's box, on NIH films.

Each film meets a model of the default recipe that was trained without its fold. The baselines
ignore the film: they point at the mean centre of the other folds' boxes, or at the place that
most of those boxes cover.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from benchmarks.films import NIH_SIDE, boxes, fold_models, labelled
from triage_node.imaging import Film, read_film


@dataclass(frozen=True)
class Hits:
    name: str
    films: int
    evidence: float
    mean_place: float
    commonest_place: float

    def __str__(self) -> str:
        return (
            f"{self.name:<24}{self.films:4} films   evidence {self.evidence:4.0%}   "
            f"mean place {self.mean_place:4.0%}   commonest place {self.commonest_place:4.0%}"
        )


def run() -> Iterator[Hits]:
    folds = {example.path: example.fold for example in labelled("nih/labels.csv")}
    masks = boxes()
    hits = defaultdict(list)
    for fold, model in fold_models():
        for finding in masks.keys() & model.finding_names:
            others = [mask for path, mask in masks[finding].items() if folds[path] != fold]
            centre = np.mean([np.argwhere(mask).mean(axis=0) for mask in others], axis=0)
            places = [tuple(centre.astype(int)), _peak(np.sum(others, axis=0))]
            for path, mask in masks[finding].items():
                if folds[path] == fold:
                    film = read_film(path)
                    inner = _shown(mask, film)
                    heat = cv2.resize(model.evidence(film.image).maps[finding], inner.shape[::-1])
                    hits[finding].append([inner[_peak(heat)], *(mask[place] for place in places)])
    for finding, rows in sorted(hits.items()):
        yield Hits(f"evidence/{finding}", len(rows), *np.mean(rows, axis=0).tolist())


def _shown(mask: np.ndarray, film: Film) -> np.ndarray:
    """The part of a mask that the film's working image shows."""
    frame = film.frame
    edges = (round(edge * NIH_SIDE) for edge in (frame.top, frame.bottom, frame.left, frame.right))
    top, bottom, left, right = edges
    return mask[top:bottom, left:right]


def _peak(plane: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(plane.argmax(), plane.shape)))
