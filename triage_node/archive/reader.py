"""Decoding and assessing in a child process of low priority, so that a crash costs one file."""

import multiprocessing
import os
import signal
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError, read_film
from triage_node.logs import cause
from triage_node.model.model import Model
from triage_node.store.reading import Reading


class Reader:
    """For one thread at a time. The process starts when it is first needed."""

    def __init__(self, model: Model, seconds: float) -> None:
        self._model, self._seconds = model, seconds
        self._child: tuple[BaseProcess, Connection] | None = None

    def read(self, path: Path) -> Reading:
        """Raises UnreadableFilmError."""
        _, pipe = self._child or self._start()
        try:
            pipe.send(path)
            if pipe.poll(self._seconds):
                answer: Reading | str = pipe.recv()
            else:
                answer = f"it was not read within {self._seconds:g} s"
                self.close()
        except (EOFError, ConnectionError):
            answer = "the decoder crashed"
            self.close()
        if isinstance(answer, str):
            raise UnreadableFilmError(answer)
        return answer

    def close(self) -> None:
        if self._child:
            (process, pipe), self._child = self._child, None
            process.kill()
            process.join()
            pipe.close()

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        pipe, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        self._child = process, pipe
        try:
            pipe.send(self._model)
            pipe.recv()
        except (EOFError, ConnectionError):
            self.close()
            raise TriageError("a process for reading films did not start") from None
        return self._child


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module="pydicom")  # they quote a film's values
    with suppress(EOFError, ConnectionError):  # the parent has gone
        model: Model = pipe.recv()
        model.warm_up()
        os.nice(19)
        pipe.send(None)
        while True:
            pipe.send(_attempt(model, pipe.recv()))


def _attempt(model: Model, path: Path) -> Reading | str:
    try:
        return Reading.of(read_film(path), model)
    except Exception as error:
        return cause(error)
