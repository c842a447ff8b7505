"""Recipe `paper` at 1024 px, beside OpenCV and faiss, on one core each."""

from collections.abc import Iterator

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.films import chests
from benchmarks.peer_encoder import PeerEncoder
from benchmarks.timing import Result, race
from triage_node import read_image
from triage_node.training.dictionaries import learn_dictionaries
from triage_node.training.labels import Example
from triage_node.training.recipe import load_recipe
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoder
from triage_node.words.lanes import REGISTER


def run() -> Iterator[Result]:
    paths = chests(25)
    timed, taught = paths[::2], paths[1::2] or paths
    examples = [Example(path, str(path), None, None, None, {}, {}) for path in taught]
    dictionaries = learn_dictionaries(examples, load_recipe("paper").scales, Workshop())
    ours, peer = Encoder(dictionaries, residuals=False), PeerEncoder(dictionaries)
    images = [read_image(path) for path in timed]

    cv2.setNumThreads(1)
    with threadpool_limits(1):
        apart = max(
            np.abs(ours.encode(each).histogram - peer.encode(each)).sum() for each in images
        )
        times = race(ours.encode, peer.encode, images)
    note = f"{len(images)} films, {32 * REGISTER}-bit vectors, histograms within {apart:.4f} (L1)"
    yield Result("encode", *times, note)
