"""What runs on a Dask worker. Each of its threads keeps a reader, so no film can crash it."""

import hashlib
import pickle
import threading
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

import cv2

import triage_node
from triage_node.bulk.reader import CrashError, Job, Reader
from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError
from triage_node.logs import cause

R = TypeVar("R")

_PACKAGES = ("triage-node", "imagecodecs", "numba", "numpy", "pydicom")
_FOLDERS = ("bulk", "imaging", "model", "words")


class _Thread(threading.local):
    def __init__(self) -> None:
        self.reader = Reader()


_thread = _Thread()


@cache
def release() -> str:
    """What a film's result depends on. The digest tells two checkouts of one version apart."""
    package = Path(triage_node.__file__).parent
    sources = sorted(path for folder in _FOLDERS for path in package.glob(f"{folder}/*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    versions = [f"{name} {version(name)}" for name in _PACKAGES]
    return ", ".join([*versions, f"OpenCV {cv2.__version__}", f"source {digest[:8]}"])


def read(pickled_job: bytes, seconds: float, pickled_arguments: bytes) -> bytes:
    """The result or the error, pickled. Were it raised, Dask would log the task's arguments."""
    job, arguments = Job(pickled_job, seconds), pickle.loads(pickled_arguments)
    try:
        try:
            answer = _thread.reader.read(job, *arguments)
        except CrashError:  # once may be the machine's doing, as when it shuts down
            answer = _thread.reader.read(job, *arguments)
    except UnreadableFilmError as error:
        answer = error
    except Exception as error:
        answer = TriageError(f"on a Dask worker, {cause(error)}")
    return pickle.dumps(answer)


def on_bytes(work: Callable[..., R], film: bytes, *arguments: object) -> R:
    """`work` gets a file that has no name, so not even a power cut leaves it in a folder."""
    try:
        with TemporaryFile() as file:
            file.write(film)
            file.flush()
            path = Path(f"/proc/self/fd/{file.fileno()}")
            path.open("rb").close()  # or `work` would blame the film
            return work(path, *arguments)
    except OSError as error:
        raise TriageError(f"a film cannot be kept in a temporary file: {error.strerror}") from None
