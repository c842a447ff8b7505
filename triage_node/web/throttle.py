"""Slows down guessing. Failures count against their address, so a stranger bars only itself."""

import threading
from collections import deque
from dataclasses import dataclass

SECONDS = 300
PER_NAME, PER_ADDRESS = 5, 30


@dataclass(frozen=True)
class Attempt:
    at: float
    address: str
    name: str


class Throttle:
    def __init__(self) -> None:
        self._attempts: deque[Attempt] = deque()
        self._lock = threading.Lock()

    def admits(self, attempt: Attempt) -> bool:
        """It counts as failed until it is forgiven, so that parallel guesses gain nothing."""
        with self._lock:
            while self._attempts and self._attempts[0].at <= attempt.at - SECONDS:
                self._attempts.popleft()
            names = [past.name for past in self._attempts if past.address == attempt.address]
            if len(names) >= PER_ADDRESS or names.count(attempt.name) >= PER_NAME:
                return False
            self._attempts.append(attempt)
            return True

    def forgive(self, attempt: Attempt) -> None:
        """Only for this name, or one's own login would buy more guesses at another's."""
        with self._lock:
            self._attempts = deque(
                past
                for past in self._attempts
                if (past.address, past.name) != (attempt.address, attempt.name)
            )
