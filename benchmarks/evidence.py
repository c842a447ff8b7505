"""How often the peak of a finding's evidence lies in a radiologist's box, on NIH films.

Each film meets a model of the default recipe that was trained without its fold. The baselines
ignore the film: they point at the mean centre of the other folds' boxes, or at the place that
most of those boxes cover.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.films import fold_models, labelled, public
from triage_node.imaging import read_image
from triage_node.imaging.borders import inner_part

SIDE = 512  # of the NIH films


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


def boxes() -> dict[str, dict[Path, list[tuple[float, ...]]]]:
    """Each finding's boxes on each film, as x, y, width and height in shares of its size."""
    found: dict = defaultdict(lambda: defaultdict(list))
    with public("nih/boxes.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            box = tuple(float(row[key]) for key in "xywh")
            found[row["finding"]][public("nih") / row["file"]].append(box)
    return found


def run() -> Iterator[Hits]:
    folds = {example.path: example.fold for example in labelled("nih/labels.csv")}
    masks = {
        finding: {path: _mask(marked) for path, marked in films.items()}
        for finding, films in boxes().items()
    }
    hits = defaultdict(list)
    for fold, model in fold_models():
        for finding in masks.keys() & model.finding_names:
            others = [mask for path, mask in masks[finding].items() if folds[path] != fold]
            centre = np.mean([np.argwhere(mask).mean(axis=0) for mask in others], axis=0)
            places = [tuple(centre.astype(int)), _peak(np.sum(others, axis=0))]
            for path, mask in masks[finding].items():
                if folds[path] == fold:
                    # The working image, and so the map, leaves out the file's plain borders.
                    inner = mask[inner_part(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))]
                    heat = cv2.resize(
                        model.evidence(read_image(path)).maps[finding], inner.shape[::-1]
                    )
                    hits[finding].append([inner[_peak(heat)], *(mask[place] for place in places)])
    for finding, rows in sorted(hits.items()):
        yield Hits(f"evidence/{finding}", len(rows), *np.mean(rows, axis=0).tolist())


def _mask(marked: list[tuple[float, ...]]) -> np.ndarray:
    mask = np.zeros((SIDE, SIDE), bool)
    for x, y, width, height in np.rint(np.multiply(marked, SIDE)).astype(int):
        mask[y : y + height, x : x + width] = True
    return mask


def _peak(plane: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(plane.argmax(), plane.shape)))
