"""Writers take turns. SQLite's own wait is a sleep of up to 100 ms, which any newcomer overtakes.

The turns only set the order, and the database's lock guards the data. So a writer whose deadline
has passed is let through, to find the database locked.
"""

import fcntl
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from triage_node.store.folder import try_lock

_POLL_SECONDS = 0.001  # flock has no timeout


class Queue:
    """The threads of one process, in the order of their arrival."""

    def __init__(self) -> None:
        self._threads: deque[threading.Event] = deque()
        self._guard = threading.Lock()

    @contextmanager
    def turn(self, deadline: float) -> Iterator[None]:
        """The deadline is by `time.monotonic`."""
        called = threading.Event()
        with self._guard:
            self._threads.append(called)
            self._threads[0].set()
        try:
            called.wait(deadline - time.monotonic())
            yield
        finally:
            with self._guard:
                self._threads.remove(called)
                if self._threads:
                    self._threads[0].set()


class Turns:
    """The threads of all the processes that use one folder."""

    def __init__(self, folder: Path) -> None:
        self._next, self._writing = folder / "next.lock", folder / "writing.lock"
        self._threads = Queue()

    @contextmanager
    def turn(self, deadline: float) -> Iterator[None]:
        with self._threads.turn(deadline), ExitStack() as stack:
            # A process that has just written must pass here again, behind the one that waits.
            with _locked(self._next, deadline):
                stack.enter_context(_locked(self._writing, deadline))
            yield


@contextmanager
def _locked(path: Path, deadline: float) -> Iterator[None]:
    """The kernel lifts the lock however the process ends."""
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        while not try_lock(descriptor, fcntl.LOCK_EX) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)
