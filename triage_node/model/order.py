"""The order in which waiting studies are read, on the worklist and in the simulated room."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from triage_node.model.assessment import Priority

_STAT, _OVERDUE, _HIGH, _REST = range(4)


def reading_order(
    priority: ArrayLike, urgency: ArrayLike, waited: ArrayLike, max_wait: float
) -> NDArray[np.intp]:
    """The positions of n studies, first to be read first. Each argument has shape (n,).

    `stat` studies come first. Then come those that have waited past `max_wait`, oldest first, so
    that a missed finding does not lie at the bottom for ever. Then `high`, and then the rest.
    Within a priority the more urgent goes first. A study that was not assessed has no urgency, and
    keeps its place by arrival: routine studies are sorted before it and after it, but not past it.
    """
    priority, urgency, waited = np.asarray(priority, str), np.asarray(urgency), np.asarray(waited)
    overdue, unassessed = waited > max_wait, priority == Priority.NOT_ASSESSED
    rank = np.select(
        [priority == Priority.STAT, overdue, priority == Priority.HIGH],
        [_STAT, _OVERDUE, _HIGH],
        _REST,
    )
    by_arrival = np.argsort(-waited, kind="stable")
    stretch = np.empty(len(waited), np.intp)  # how many unassessed studies came no later
    stretch[by_arrival] = np.cumsum(unassessed[by_arrival])
    claim = np.where(overdue | unassessed, np.inf, urgency)
    return np.lexsort((-waited, -claim, np.where(rank == _REST, stretch, 0), rank))
