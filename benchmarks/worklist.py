"""The worklist with 100,000 stored studies, beside the same with 1,000 as its peer."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from sqlalchemy import insert

from benchmarks.timing import Result, race
from triage_node.archive.search import Archive
from triage_node.model.file import load_model
from triage_node.settings import Settings
from triage_node.store import Store, schema
from triage_node.store.identity import KEYWORDS
from triage_node.store.migrations import migrate
from triage_node.web.app import create_app
from triage_node.web.gauges import Gauges
from triage_node.web.server import serving_http

REQUESTS = {
    "worklist": "/",
    "worklist/api": "/api/studies",
    "worklist/read": "/?state=read",
    "worklist/expired": "/?state=expired",
    "worklist/search": "/?state=read&q=A000500",
}


def fill(store: Store, stored: int, unread: int) -> None:
    """Rows without pictures. Of the older studies a tenth are priors, and a tenth expired."""
    now, urgencies = time.time(), np.random.default_rng(0).uniform(0, 3, stored).tolist()
    names = load_model().finding_names
    blank = {name: "" for name in KEYWORDS if name in schema.films.c}
    rows: dict[str, list[dict]] = {"studies": [], "films": [], "results": [], "worklist": []}
    for n, urgency in enumerate(urgencies, start=1):
        arrival = now - n - (0 if n <= unread else 7 * 86_400)
        is_read = n > unread and n % 10 > 1
        rank = {"priority": ("routine", "high", "stat")[int(urgency)], "urgency": urgency}
        score = {"score": urgency / 3, "threshold": 1 / 3, "side": None}
        rows["studies"].append(
            {"id": n, "study_uid": f"1.{n}", "patient_id": f"P{n:06}", "issuer": ""}
        )
        rows["films"].append(
            blank
            | {"id": n, "study_id": n, "digest": f"{n:064x}", "size": 1, "called_chest": True}
            | {"received_at": arrival, "reviewed_at": 0}
            | {"patient_name": f"Test^{n}", "accession_number": f"A{n:06}"}
        )
        rows["results"].append(
            rank
            | {"film_id": n, "made_at": arrival, "model": "none", "set_aside": False}
            | {"findings": dict.fromkeys(names, score)}
        )
        rows["worklist"].append(
            rank
            | {"study_id": n, "film_id": n, "is_prior": n > unread and n % 10 == 0}
            | {"waiting_since": arrival, "last_arrival": arrival}
            | {
                "read_at": arrival + 60 if is_read else None,
                "read_by": "reader" if is_read else None,
            }
        )
    with store.write() as db:
        for table, values in rows.items():
            db.execute(insert(schema.metadata.tables[table]), values)


def run() -> Iterator[Result]:
    with ExitStack() as stack:
        small, large, crowded = (
            _client(stack, *sizes) for sizes in ((1_000, 100), (100_000, 100), (100_000, 5_000))
        )
        for name, path in REQUESTS.items():
            yield Result(name, *race(large.get, small.get, [path], 50), f"100 unread, GET {path}")
        yield Result("worklist/poll", *race(_poll(large), _poll(small), ["/"], 50), "no change")
        yield Result("worklist/5000", *race(crowded.get, small.get, ["/"], 50), "5,000 unread")
        yield Result(
            "worklist/5000/poll", *race(_poll(crowded), _poll(small), ["/"], 50), "no change"
        )


@contextmanager
def serving(archive: Archive, trouble: str | None = None, **values) -> Iterator[httpx.Client]:
    """The node's HTTP server alone, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    settings = Settings(data_dir=archive.store.folder.root, http_port=port, **values)
    app = create_app(
        archive, settings, lambda: trouble, Gauges(archive.store, settings, [], lambda: 1)
    )
    with (
        serving_http(app, settings),
        httpx.Client(base_url=f"http://{host}:{port}", trust_env=False, timeout=120) as client,
    ):
        yield client


def _client(stack: ExitStack, stored: int, unread: int) -> httpx.Client:
    store = stack.enter_context(closing(Store(Path(stack.enter_context(TemporaryDirectory())))))
    migrate(store)
    fill(store, stored, unread)
    client = stack.enter_context(serving(Archive(store, load_model())))
    client.event_hooks["response"].append(
        lambda answer: answer.is_error and answer.raise_for_status()
    )
    return client


def _poll(client: httpx.Client):
    headers = {}

    def poll(path: str) -> None:
        headers["If-None-Match"] = client.get(path, headers=headers).headers["ETag"]

    return poll
