"""A simulated reading room: one reader, and films that come and are read at random.

Times are in mean reading times. Every order meets the same films at the same moments.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

import numpy as np
from numpy.typing import NDArray

from triage_node.model.assessment import Priority
from triage_node.model.order import reading_order
from triage_node.model.priority import URGENT
from triage_node.training.evaluation.predictions import Prediction

LOAD, URGENT_SHARE = 0.9, 0.15
MAX_WAIT, LONG_MAX_WAIT = 50, 120
RUNS, FILMS = 5, 10_000

Times = NDArray[np.float64]


class Order(StrEnum):
    ARRIVAL = "first come, first served"
    WORKLIST = f"worklist, maximum wait {MAX_WAIT}"
    LONG_MAXIMUM = f"worklist, maximum wait {LONG_MAX_WAIT}"
    NO_MAXIMUM = "worklist, no maximum"
    PERFECT = f"perfect model, maximum wait {MAX_WAIT}"


@dataclass(frozen=True, eq=False)
class Room:
    """`is_urgent` is by the labels. It and each of `waits` has shape (runs, films)."""

    is_urgent: NDArray[np.bool_]
    waits: dict[Order, Times]

    def mean_wait(self, order: Order, *, urgent: bool) -> float:
        return float(self.waits[order][self.is_urgent == urgent].mean())

    def median_urgent_wait(self, order: Order) -> float:
        return float(np.median(self.waits[order][self.is_urgent]))

    def longest_wait(self, order: Order) -> float:
        """The mean over the runs of each one's longest."""
        return float(self.waits[order].max(axis=1).mean())


def simulate(
    predictions: Sequence[Prediction], seed: int, shape: tuple[int, int] = (RUNS, FILMS)
) -> Room | None:
    """None unless the labels show both urgent films and others."""
    known = [each for each in predictions if any(map(each.example.counts_for, URGENT))]
    weights = np.array([each.example.weight_with(URGENT) for each in known])
    truth = weights > 0
    others = np.array([each.example.weight() for each in known]) * ~truth
    if not (weights.any() and others.any()):
        return None
    chances = URGENT_SHARE * weights / weights.sum() + (1 - URGENT_SHARE) * others / others.sum()
    random = np.random.default_rng(seed)
    drawn = random.choice(len(known), shape, p=chances)
    arrivals = random.exponential(1 / LOAD, shape).cumsum(axis=1)
    durations = random.exponential(1, shape)

    is_urgent, level = truth[drawn], np.zeros(shape)
    priority = np.array([each.assessment.priority for each in known], str)[drawn]
    urgency = np.array([each.assessment.urgency for each in known])[drawn]
    claims = {
        Order.ARRIVAL: (np.full(shape, Priority.ROUTINE), level, np.inf),
        Order.WORKLIST: (priority, urgency, MAX_WAIT),
        Order.LONG_MAXIMUM: (priority, urgency, LONG_MAX_WAIT),
        Order.NO_MAXIMUM: (priority, urgency, np.inf),
        Order.PERFECT: (np.where(is_urgent, Priority.STAT, Priority.ROUTINE), level, MAX_WAIT),
    }
    waits = {
        order: np.array(list(map(partial(read, max_wait=limit), arrivals, durations, *said)))
        for order, (*said, limit) in claims.items()
    }
    return Room(is_urgent, waits)


def read(
    arrivals: Times, durations: Times, priority: NDArray[np.str_], urgency: Times, max_wait: float
) -> Times:
    """Each film's wait, if the reader always takes the top of the list. `arrivals` ascend."""
    waits = np.empty(len(arrivals))
    waiting: list[int] = []
    now, come = 0.0, 0
    for _ in arrivals:
        if not waiting:
            now = max(now, arrivals[come])
        while come < len(arrivals) and arrivals[come] <= now:
            waiting.append(come)
            come += 1
        listed = np.array(waiting)
        order = reading_order(priority[listed], urgency[listed], now - arrivals[listed], max_wait)
        film = waiting.pop(order[0])
        waits[film] = now - arrivals[film]
        now += durations[film]
    return waits
