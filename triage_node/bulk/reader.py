"""Work on films in a child process, so that a crash costs one file."""

import os
import pickle
import signal
import subprocess
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe
from queue import LifoQueue
from typing import Any, Self

from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError
from triage_node.logs import cause


class CrashError(UnreadableFilmError):
    """The child ended while it had a film."""


@dataclass(frozen=True)
class Job:
    """What is done with each film, pickled once with its model, and how long one may take."""

    pickled: bytes = field(repr=False)
    seconds: float

    @classmethod
    def of(
        cls, work: Callable[..., Any], seconds: float, warm_up: Callable[[], None] | None = None
    ) -> Self:
        """`warm_up` does not count against a film's time."""
        return cls(pickle.dumps((work, warm_up)), seconds)


class Reader:
    """For one thread at a time. The process starts when it is first needed."""

    def __init__(self) -> None:
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._job: Job | None = None

    def read(self, job: Job, *arguments: object) -> Any:
        """Raises UnreadableFilmError where the film is at fault, and otherwise TriageError."""
        pipe = self._ready_for(job)
        try:
            pipe.send(arguments)
            if not pipe.poll(job.seconds):
                self.close()
                raise UnreadableFilmError(f"it was not read within {job.seconds:g} s")
            answer = pipe.recv()
        except (EOFError, OSError):
            self.close()
            raise CrashError("the decoder crashed") from None
        if isinstance(answer, TriageError):
            raise answer
        return answer

    def close(self) -> None:
        if self._child:
            (process, pipe), self._child, self._job = self._child, None, None
            process.kill()
            process.wait()
            pipe.close()

    def _ready_for(self, job: Job) -> Connection:
        if self._child and self._child[0].poll() is not None:  # which is no fault of the next film
            self.close()
        try:
            _, pipe = self._child = self._child or _start()
            if job != self._job:
                pipe.send(job)
                pipe.recv()
        except (EOFError, OSError):
            self.close()
            raise TriageError("a process for reading films did not start") from None
        self._job = job
        return pipe


class Readers:
    """So many readers with one job, for any number of threads."""

    def __init__(self, job: Job, count: int) -> None:
        self._job = job
        self._idle: LifoQueue[Reader] = LifoQueue()
        for _ in range(count):
            self._idle.put(Reader())

    def read(self, *arguments: object) -> Any:
        reader = self._idle.get()
        try:
            return reader.read(self._job, *arguments)
        finally:
            self._idle.put(reader)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    """Not by multiprocessing, which allows no child to a daemon such as a Dask worker."""
    pipe, theirs = Pipe()
    with theirs:
        program = f"from {__name__} import serve; serve({theirs.fileno()})"
        return subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        ), pipe


def serve(descriptor: int) -> None:
    """The child's life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module="pydicom")  # they quote a film's values
    with Connection(descriptor) as pipe, suppress(EOFError, ConnectionError):  # the parent has gone
        while True:
            match pipe.recv():
                case Job(pickled):
                    work, warm_up = pickle.loads(pickled)
                    if warm_up:
                        warm_up()
                    pipe.send(None)
                case arguments:
                    pipe.send(_attempt(work, arguments))


def _attempt(work: Callable[..., object], arguments: tuple[object, ...]) -> object:
    try:
        return work(*arguments)
    except TriageError as error:
        return error
    except Exception as error:
        return TriageError(f"a process for reading films failed: {cause(error)}")
