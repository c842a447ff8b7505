"""Where long work is done: in parallel, with progress, and remembered between runs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import joblib
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

import triage_node
from triage_node.errors import TriageError

if TYPE_CHECKING:
    from triage_node.bulk.cluster import Cluster

T = TypeVar("T")
R = TypeVar("R")

_KEEP = timedelta(days=30)
#: joblib does not wait for a slow reader of its results, so it is given this many items at a time.
_AHEAD = 512
#: For one film on a cluster, where the first has to wait for the kernels to be compiled.
_FILM_SECONDS = 600


@dataclass(frozen=True)
class Workshop:
    """With no `cache` folder nothing is remembered. The console is silent unless one is given."""

    cache: Path | None = None
    seed: int = 0
    console: Console = field(default_factory=lambda: Console(quiet=True))
    cluster: "Cluster | None" = None

    def reading(self, work: Callable[..., R]) -> Callable[..., R]:
        """`work(path, *arguments)`, on the cluster if there is one. It is for `each_film`."""
        return self.cluster.reading(work, _FILM_SECONDS) if self.cluster else work

    def each_film(self, task: str, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """As `each`, for work whose threads may only be waiting for the cluster."""
        return self.each(task, work, items, self.cluster.width if self.cluster else -1)

    def each(
        self, task: str, work: Callable[[T], R], items: Sequence[T], threads: int = -1
    ) -> Iterator[R]:
        """The results, in order. Threads suffice: the codecs, kernels and SVMs release the GIL."""
        results = (
            result
            for start in range(0, len(items), _AHEAD)
            for result in joblib.Parallel(threads, prefer="threads", return_as="generator")(
                joblib.delayed(work)(item) for item in items[start : start + _AHEAD]
            )
        )
        if not self.console.is_terminal:
            self.say(f"{task} ({len(items):,})")
        quiet = not self.console.is_terminal
        title = f"{task:<28}"
        # BLAS's own threads would spin between films, and their number would show in its sums.
        with threadpool_limits(1):
            yield from track(results, title, len(items), console=self.console, disable=quiet)

    def say(self, text: str) -> None:
        self.console.print(text, markup=False, highlight=False, soft_wrap=True)

    def remembering(self, work: Callable[..., R]) -> Callable[..., R]:
        """`(key, *arguments)` gives `work(*arguments)`, or what it gave before for that key."""
        recall = self._memory.cache(_recall, ignore=["work", "arguments"])
        return lambda key, *arguments: recall((self._code, key), work, arguments)

    def tidy(self) -> None:
        """Forget what has long been unused."""
        self._memory.reduce_size(age_limit=_KEEP)

    @cached_property
    def _memory(self) -> Any:
        try:
            if self.cache:
                self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            return joblib.Memory(self.cache, verbose=0)
        except OSError as error:
            raise TriageError(
                f"cannot keep encodings in {self.cache}: {error.strerror}; choose another --cache"
            ) from error

    @cached_property
    def _code(self) -> str:
        """Another release may read or encode a film otherwise, so it remembers apart."""
        package = Path(triage_node.__file__).parent
        parts = ("imaging/*.py", "words/*.py", "training/dictionaries.py", "training/kmeans.py")
        sources = sorted(path for part in parts for path in package.glob(part))
        return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _recall(key: object, work: Callable[..., R], arguments: tuple[Any, ...]) -> R:
    return work(*arguments)
