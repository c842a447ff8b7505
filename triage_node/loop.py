"""A thread that works while there is work, and then sleeps until it is woken."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import structlog

log = structlog.get_logger()


class Loop(threading.Thread, ABC):
    def __init__(self, name: str, glance: float | None = None) -> None:
        """With a `glance`, it sleeps for no more than so many seconds."""
        super().__init__(name=name)
        self._glance = glance
        self.stopping = False
        self._bell = threading.Event()

    @abstractmethod
    def step(self) -> bool:
        """Do a piece of work, and say whether there may be more."""

    def run(self) -> None:
        while True:
            # Cleared before looking for work, so that a call during the step is not missed.
            self._bell.clear()
            if self.stopping:
                return
            try:
                if self.step():
                    continue
            except Exception:
                log.exception("step failed", thread=self.name)
            self._bell.wait(self._glance)

    def is_stopping(self) -> bool:
        return self.stopping

    def wake(self) -> None:
        self._bell.set()

    def stop(self) -> None:
        """Ask the thread to end. `join` waits until it has."""
        self.stopping = True
        self.wake()


@contextmanager
def looping(loops: Sequence[Loop]) -> Iterator[None]:
    for loop in loops:
        loop.start()
    try:
        yield
    finally:
        for loop in loops:
            loop.stop()
        for loop in loops:
            loop.join()
