"""The one way in which reading a film fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from triage_node.errors import TriageError


class UnreadableFilmError(TriageError):
    """A film cannot be read. The message is the reason, and holds no path or patient data."""


@contextmanager
def unreadable_if_raises(reason: str) -> Iterator[None]:
    """Put `reason` in place of a library's error, whose message may quote the file."""
    try:
        yield
    except UnreadableFilmError:
        raise
    except MemoryError:
        raise UnreadableFilmError("there is not enough memory to read the film") from None
    except Exception as error:
        raise UnreadableFilmError(f"{reason} ({type(error).__name__})") from None
