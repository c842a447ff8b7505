"""What the outbox and its senders need of a way out of the node."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from triage_node.archive.search import Archive
from triage_node.errors import TriageError
from triage_node.store.outbox import Message
from triage_node.store.results import Result

# It returns once the message is dealt with, or raises UnavailableError or one of those below.
Send = Callable[[Message], None]


class RefusedError(TriageError):
    """One message was not accepted, and is tried again. The cause is logged, so names nobody."""


class UnansweredError(RefusedError):
    """The call is of no more use, so the other messages get a new one."""


class RejectedError(TriageError):
    """One message will not be accepted as things are. It is held until `triage-node retry`."""


class WithheldError(TriageError):
    """One message is not to be sent after all, and leaves the outbox."""


class Channel(Protocol):
    """It is made from the settings alone, in every worker too, so making one opens nothing."""

    @property
    def address(self) -> str:
        """Its key in the outbox, the metrics and the log, which holds no secret.

        That is `KIND://HOST:PORT` or `KIND://AET@HOST:PORT`, and for reports `AET@HOST:PORT`.
        """

    def wants(self, result: Result, told: bool) -> bool:
        """Whether to queue the report on a result. `told`: it was sent one that this replaces."""

    def call(self, archive: Archive) -> AbstractContextManager[Send]:
        """Raises UnavailableError."""

    def cut(self) -> None:
        """From another thread, end the present call and any later one."""

    def check(self) -> str:
        """Try it without changing anything, and say what was found. Raises TriageError."""
