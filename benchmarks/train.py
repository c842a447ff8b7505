"""Recipe `paper` from films to calibrated SVMs, beside the peer encoder with scikit-learn."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import cv2
import joblib
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.films import DATA, chests, labelled
from benchmarks.peer_encoder import PeerEncoder
from benchmarks.peer_training import train_peer
from benchmarks.timing import Result
from triage_node import read_image
from triage_node.training.dictionaries import learn_dictionaries
from triage_node.training.labels import Example
from triage_node.training.recipe import Recipe, load_recipe
from triage_node.training.train import train
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoder

T = TypeVar("T")

TAUGHT, HELD_OUT = 400, 100
FINDINGS = ("abnormal", "cardiomegaly", "effusion")
#: The peer encoder does not pad, so a patch must fit in the margin of the smallest level.
_NARROWEST = 576


def run() -> Iterator[Result]:
    recipe, count = load_recipe("paper"), TAUGHT + HELD_OUT
    with TemporaryDirectory() as folder:
        real = (DATA / "nih/labels.csv").exists()
        films = _real(count) if real else [*_made_up(count, Path(folder))]
        taught, held = films[:TAUGHT], films[TAUGHT:]
        _warm_up(recipe, held[:1])
        model, ours_ms = _timed(lambda: train(taught, recipe, Workshop(Path(folder, "cache"))))
        peer, peer_ms = _timed(lambda: train_peer(taught, recipe))

        said = [model.assess(read_image(film.path)).findings for film in held]
        ours = _auc(held, {name: [each[name].score for each in said] for name in said[0]})
        theirs = _auc(held, peer.scores([film.path for film in held]))
    if min(ours, theirs) < 0.6:
        raise SystemExit(f"a side learnt too little: AUC {ours:.3f}, and the peer's {theirs:.3f}")
    note = (
        f"{TAUGHT} {'NIH' if real else 'made-up'} films, {joblib.cpu_count()} cores, "
        f"mean AUC on {HELD_OUT} other films {ours:.3f}, the peer's {theirs:.3f}"
    )
    yield Result("train", ours_ms, peer_ms, note)


def _real(count: int) -> list[Example]:
    """One film of each patient, so that no patient is on both sides of the split."""
    known = [e for e in labelled("nih/labels.csv") if e.answers.keys() >= set(FINDINGS)]
    films = list({film.group: film for film in known}.values())
    shuffled = (films[index] for index in np.random.default_rng(0).permutation(len(films)))
    chosen = islice((e for e in shuffled if min(read_image(e.path).shape) >= _NARROWEST), count)
    return [replace(e, answers={name: e.answers[name] for name in FINDINGS}) for e in chosen]


def _made_up(count: int, folder: Path) -> Iterator[Example]:
    """Crops of one chest, with grain. Every third has a veil over one base."""
    chest, random = read_image(chests(1)[0]), np.random.default_rng(0)
    for number in range(count):
        top, left, bottom, right = random.integers(1, 80, 4)
        image = cv2.resize(chest[top:-bottom, left:-right], (512, 512))
        if veiled := number % 3 == 0:
            base = image[300:, 60:220]
            base += random.uniform(0.2, 0.8) * (0.8 - base)
        path = folder / f"{number}.jpg"
        cv2.imwrite(str(path), random.normal(255 * image, 2).clip(0, 255).astype(np.uint8))
        yield Example(path, path.name, None, None, None, {"effusion": veiled}, {})


def _warm_up(recipe: Recipe, films: Sequence[Example]) -> None:
    """Kernels are compiled once for an installation, which is no part of a training run."""
    scales = tuple(scale.model_copy(update={"words": 16}) for scale in recipe.scales)
    dictionaries, image = learn_dictionaries(films, scales, Workshop()), read_image(films[0].path)
    histograms = Encoder(dictionaries, residuals=False).encode(image).histogram[None]
    recipe.findings.kernel.sums(histograms, histograms)
    PeerEncoder(dictionaries).encode(image)


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), 1000 * (time.perf_counter() - start)


def _auc(films: Sequence[Example], scores: dict) -> float:
    areas = [roc_auc_score([film.answers[name] for film in films], scores[name]) for name in scores]
    return float(np.mean(areas))
