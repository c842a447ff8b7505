"""What one film costs a node in processor time, memory and disk, and what it uses at rest.

With POSTGRESQL set to the URL of an empty database, the node uses that.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.dicom_films import write_films
from benchmarks.pacs import receiving
from benchmarks.site import level, send, serving
from triage_node.store import Store, films
from triage_node.store.identity import KEYWORDS, Identity

FILMS, SECONDS = 200, 10


@dataclass(frozen=True)
class Figure:
    name: str
    value: float

    def __str__(self) -> str:
        return f"{self.name:<40}{self.value:10,.1f}"


def run() -> Iterator[Figure]:
    url = os.environ.get("POSTGRESQL")
    with (
        tempfile.TemporaryDirectory(prefix="triage-benchmark-") as name,
        receiving() as pacs,
        serving(pacs=[str(pacs)], **({"database_url": url} if url else {})) as node,
    ):
        sent = write_films(Path(name), FILMS)
        level(sent)
        start, spent = time.perf_counter(), node.cpu_seconds()
        send(sent, node.port, senders=2)
        last = max(moment for moment, _ in pacs.reports_on(sent))
        yield Figure("films a second", FILMS / (last - start))
        yield Figure("processor ms a film", 1000 * (node.cpu_seconds() - spent) / FILMS)

        worker = max(child.memory_info().rss for child in node.process.children())
        yield Figure("MB of the node", node.process.memory_info().rss / 1e6)
        yield Figure("MB of a worker", worker / 1e6)

        time.sleep(2)
        spent = node.cpu_seconds()
        time.sleep(SECONDS)
        yield Figure("per cent of a core at rest", 100 * (node.cpu_seconds() - spent) / SECONDS)

        with closing(Store(node.data_dir, url)) as store:
            store.scrub()  # so that the log's pages are in the database's file
            yield Figure("kB a film, database", store.size_in_folder() / FILMS / 1e3)
            for part in ("reduced", "index"):
                held = sum(path.stat().st_blocks * 512 for path in _files(node.data_dir / part))
                yield Figure(f"kB a film, {part}", held / FILMS / 1e3)
            node.process.terminate()
            node.process.wait()
            yield Figure("writes a second", _writes(store) / SECONDS)


def _files(folder: Path) -> Iterator[Path]:
    return filter(Path.is_file, folder.rglob("*"))


def _writes(store: Store) -> int:
    """Each records a new film, as intake does."""
    count, end = 0, time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        count += 1
        identity = Identity(**dict.fromkeys(KEYWORDS, str(count)))
        with store.write() as db:
            films.admit(db, str(count), identity, size=1, called_chest=True, now=0, quiet_seconds=1)
    return count
