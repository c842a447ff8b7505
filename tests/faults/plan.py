"""The rounds of a fault run, drawn from a seed."""

from dataclasses import dataclass
from itertools import pairwise
from random import Random

from tests.faults.faults import OF_PACS, node_killed, worker_killed

STEADY_SHARE = 0.4  # of the rounds, the last, in which the node is not restarted


@dataclass(frozen=True)
class Round:
    """Films that are sent at once, and the faults that strike when `after` are acknowledged."""

    films: range
    after: int
    faults: tuple
    seconds: float


def plan(films, rounds, seed, of_node):
    """The rounds with restarts, and the steady ones. Some have two faults at once."""
    random, steady = Random(seed), round(STEADY_SHARE * rounds)
    kinds = [
        *_deal(random, [*of_node, node_killed, worker_killed, *OF_PACS], rounds - steady),
        *_deal(random, [kind for kind in of_node + OF_PACS if kind is not node_killed], steady),
    ]
    bounds = pairwise(films * n // rounds for n in range(rounds + 1))
    planned = []
    for n, (kind, (first, end)) in enumerate(zip(kinds, bounds, strict=True)):
        faults = (random.choice(OF_PACS), kind) if kind in of_node and n % 3 == 0 else (kind,)
        after = random.randrange(first, end)
        planned.append(Round(range(first, end), after, faults, random.uniform(0.2, 1.5)))
    return planned[:-steady], planned[-steady:]


def _deal(random, kinds, count):
    """As from a shuffled pack, so that even a short run meets every kind."""
    dealt = []
    while len(dealt) < count:
        dealt += random.sample(kinds, len(kinds))
    return dealt[:count]
