"""Splitting films into parts, with each patient in one part."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from triage_node.training.labels import Example

FOLDS = 5


def deal(examples: Sequence[Example], parts: int, seed: int) -> NDArray[np.intp]:
    """Each film's part. Patients are sorted by their labels, rarest first, and dealt like cards."""
    labels: dict[str, set[str]] = defaultdict(set)
    for example in examples:
        labels[example.group] |= {name for name, present in example.answers.items() if present}
        labels[example.group].add(example.category or "")
    names = sorted(set().union(*labels.values()))
    names.sort(key=lambda name: sum(name in held for held in labels.values()))
    groups = list(labels)
    groups = [groups[index] for index in np.random.default_rng(seed).permutation(len(groups))]
    groups.sort(key=lambda group: [name in labels[group] for name in names])
    part = {group: place % parts for place, group in enumerate(groups)}
    return np.array([part[example.group] for example in examples])
