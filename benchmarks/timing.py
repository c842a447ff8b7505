"""How a benchmark is timed, and what it reports."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import mean, median
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Result:
    """`ratio` is the peer's time over ours."""

    name: str
    ours_ms: float
    peer_ms: float
    note: str
    ratio: float = field(init=False)

    def __post_init__(self) -> None:
        self.ratio = self.peer_ms / self.ours_ms

    def __str__(self) -> str:
        times = f"ours {self.ours_ms:8.1f} ms   peer {self.peer_ms:8.1f} ms"
        return f"{self.name:<18}{self.ratio:6.1f}×   {times}   {self.note}"


def race(
    ours: Callable[[T], object], peer: Callable[[T], object], inputs: Sequence[T], rounds: int = 3
) -> tuple[float, float]:
    """Each one's milliseconds per input. They take turns, so that both meet the same load."""

    def timed(function: Callable[[T], object], given: T) -> float:
        start = time.perf_counter()
        function(given)
        return 1000 * (time.perf_counter() - start)

    medians = []
    ours(inputs[0]), peer(inputs[0])
    for given in inputs:
        turns = [(timed(ours, given), timed(peer, given)) for _ in range(rounds)]
        medians.append([median(times) for times in zip(*turns, strict=True)])
    return mean(pair[0] for pair in medians), mean(pair[1] for pair in medians)
