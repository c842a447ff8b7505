"""The films that benchmarks run on."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydicom.data import get_testdata_file

from triage_node.cli.options import open_workshop
from triage_node.model.model import Model
from triage_node.training.evaluation.crossvalidation import assign_folds
from triage_node.training.labels import Example, read_labels
from triage_node.training.recipe import load_recipe
from triage_node.training.train import train

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
NIH_SIDE = 512


def public(relative: str) -> Path:
    if not (DATA / relative).exists():
        raise SystemExit(f"this benchmark needs the public radiographs: {DATA / relative}")
    return DATA / relative


def labelled(*files: str) -> list[Example]:
    return read_labels([public(file) for file in files])


def fold_models(only: Sequence[str] = ()) -> Iterator[tuple[str, Model]]:
    """For each fold of the NIH films, the bundled model as it would be without that fold."""
    examples, workshop = labelled("nih/labels.csv", "body-parts/labels.csv"), open_workshop(None)
    folds = assign_folds(examples, None, workshop.seed)
    for fold in only or sorted(set(folds.values())):
        taught = [example for example in examples if folds[example.group] != fold]
        yield fold, train(taught, load_recipe("default"), workshop)


def boxes() -> dict[str, dict[Path, np.ndarray]]:
    """For each finding and NIH film, the pixels of the file that radiologists put in a box."""
    masks: dict = defaultdict(dict)
    with public("nih/boxes.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            x, y, width, height = (round(float(row[key]) * NIH_SIDE) for key in "xywh")
            path = (public("nih") / row["file"]).resolve()
            mask = masks[row["finding"]].setdefault(path, np.zeros((NIH_SIDE, NIH_SIDE), bool))
            mask[y : y + height, x : x + width] = True
    return masks


def chests(count: int) -> list[Path]:
    """Full-size NIH films where they lie beside the checkout, and pydicom-data's chest."""
    chest = Path(str(get_testdata_file("RG1_UNCR.dcm", download=False)))
    return [chest, *sorted(DATA.glob("nih/full-size/*.png"))][:count]
