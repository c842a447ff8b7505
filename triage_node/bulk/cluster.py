"""The connection to a Dask cluster. Workers are sent each film's bytes, and open none of ours."""

# mypy: allow-untyped-calls

import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import dask.config
from distributed import Client, Future, KilledWorker

from triage_node.bulk.reader import Job
from triage_node.bulk.remote import on_bytes, release
from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError
from triage_node.imaging.files import format_of

R = TypeVar("R")

#: Seconds to wait for the scheduler, and for a worker when there is none.
_CONNECTING, _PATIENCE = 10.0, 60.0
_MOST_AT_ONCE = 128
_QUIET = {"distributed.admin.large-graph-warning-threshold": "1GB"}


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    """Certificates for tls:// come from Dask's own configuration."""
    if not address.startswith(("tls://", "tcp://")):
        raise TriageError(f"the scheduler {address} needs its protocol, as in tls://host:8786")
    try:
        client = Client(address, timeout=_CONNECTING, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        hint = "; check Dask's TLS settings too" if address.startswith("tls") else ""
        raise TriageError(f"cannot reach the Dask scheduler {address}: {error}{hint}") from None
    try:
        with dask.config.set(_QUIET):
            yield Cluster(client, address)
    finally:
        client.close()


class Cluster:
    """`width` is how many threads keep it busy, and so how many films are under way at once."""

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address, self._task = client, address, _task(release())
        with self._explained():
            self.width = min(2 * self._threads(), _MOST_AT_ONCE)
            for answer in client.run(self._task, on_error="ignore").values():
                _check(answer)

    def reading(
        self, work: Callable[..., R], seconds: float, warm_up: Callable[[], None] | None = None
    ) -> Callable[..., R]:
        """`work(path, *arguments)`, but done by a worker. Any number of threads may call it."""
        job = Job.of(partial(on_bytes, work), seconds, warm_up)
        with self._explained():
            # A task's result, unlike scattered data, is made again when its workers are lost.
            shared = self._client.submit(bytes, job.pickled, pure=False)
        return partial(self._read, shared, seconds)

    def _read(self, job: "Future[bytes]", seconds: float, path: Path, *arguments: object) -> Any:
        pickled = pickle.dumps((_bytes_of(path), *arguments))
        with self._explained():
            answer = self._result(
                self._client.submit(self._task, job, seconds, pickled, pure=False)
            )
        _check(answer)
        if isinstance(result := pickle.loads(answer), TriageError):
            raise result
        return result

    def _result(self, future: "Future[Any]") -> Any:
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=_PATIENCE / 10)
            self._threads()

    def _threads(self) -> int:
        """How many the workers have, once there is a worker."""
        deadline = time.monotonic() + _PATIENCE
        while not (threads := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise TriageError(
                    f"the Dask scheduler {self._address} has had no workers for {_PATIENCE:g} s; "
                    f"start some with: dask worker {self._address}"
                )
            time.sleep(_PATIENCE / 100)
        return sum(threads.values())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TriageError:
            raise
        except KilledWorker:
            raise TriageError(
                "Dask workers were lost one after another; see their logs, and run this again"
            ) from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise TriageError(
                f"lost the Dask scheduler {self._address}; run this again when it is back"
            ) from None


def _task(ours: str) -> Callable[..., bytes | str]:
    """An inner function travels whole, so it runs even where this package is not installed.

    It answers with text if the worker is unfit. With no arguments, it checks no more than that.
    """

    def read_film(*arguments: Any) -> bytes | str:
        from socket import gethostname

        try:
            from triage_node.bulk import remote

            theirs = remote.release()
        except ImportError as error:
            return f"{gethostname()} lacks {error.name}"
        if theirs != ours:
            return f"{gethostname()} has {theirs}"
        return remote.read(*arguments) if arguments else b""

    return read_film


def _check(answer: bytes | str) -> None:
    if isinstance(answer, str):
        raise TriageError(
            f"a Dask worker on {answer}; install triage-node[dask] there as it is here "
            f"({release()}), and restart the worker"
        )


def _bytes_of(path: Path) -> bytes:
    format_of(path)  # which refuses an oversized file unread
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnreadableFilmError(f"the file cannot be opened: {error.strerror}") from None
