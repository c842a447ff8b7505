"""Labelled films as encodings, which stay on disk until they are needed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError
from triage_node.model.pose import Pose
from triage_node.training.copies import read_film_or_copy
from triage_node.training.labels import Example
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoder, Encoding

_MOST_NAMED = 20


@dataclass(frozen=True)
class View:
    """A film, as it is or in another pose."""

    example: Example
    pose: Pose = field(default_factory=Pose)


def stamp(path: Path) -> tuple[str, int, int]:
    """What changes when a file does."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Encodings:
    encoder: Encoder
    workshop: Workshop

    def each(self, task: str, views: Sequence[View]) -> Iterator[Encoding]:
        """The views' encodings. If films cannot be read, the error at the end names them all."""
        faults: dict[str, None] = {}
        encoding = partial(self._encoding, self._remembered)  # or each thread might make its own
        for result in self.workshop.each_film(task, encoding, views):
            if isinstance(result, str):
                faults[result] = None
            elif not faults:
                yield result
        if faults:
            raise unreadable(list(faults))

    def stacked(self, task: str, views: Sequence[View], *, residuals: bool) -> Encoding:
        """All at once, a row for each view. Residuals are in half precision, to save memory."""
        words = [dictionary.words for dictionary in self.encoder.dictionaries]
        length = sum(each.size for each in words) if residuals else 0
        histograms = np.empty((len(views), sum(map(len, words))), np.float32)
        rest: Any = np.empty((len(views), length), np.float16)
        for row, encoding in enumerate(self.each(task, views)):
            histograms[row], rest[row] = encoding.histogram, encoding.residuals[:length]
        return Encoding(histograms, rest)

    @cached_property
    def _remembered(self) -> Callable[..., tuple[Any, Any]]:
        return self.workshop.remembering(self.workshop.reading(partial(_encode, self.encoder)))

    def _encoding(self, encode: Callable[..., tuple[Any, Any]], view: View) -> Encoding | str:
        path = view.example.path
        try:
            key = (self.encoder.identity, self.encoder.residuals, stamp(path), repr(view.pose))
            return Encoding(*encode(key, path, view.pose))
        except UnreadableFilmError as error:
            return fault(view.example, error)


def _encode(encoder: Encoder, path: Path, pose: Pose) -> tuple[Any, Any]:
    encoding = encoder.encode(pose.of(read_film_or_copy(path).image))
    return encoding.histogram, encoding.residuals.astype(np.float16)


def fault(example: Example, error: UnreadableFilmError) -> str:
    return f"{example.origin}: {example.path.name}: {error}"


def unreadable(faults: Sequence[str]) -> TriageError:
    more = [f"and {len(faults) - _MOST_NAMED} more"] if faults[_MOST_NAMED:] else []
    lines = ["these films cannot be read; mend them or delete their rows", *faults[:_MOST_NAMED]]
    return TriageError("\n  ".join(lines + more))
