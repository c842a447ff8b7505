"""The HTTP server, in a thread. It has no login, so it listens on loopback only."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from triage_node.network import listen
from triage_node.settings import Settings


@contextmanager
def serving_http(app: FastAPI, settings: Settings) -> Iterator[None]:
    listener = listen(str(settings.http_host), settings.http_port, "HTTP")
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http")
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
