"""The HTTP server, in a thread. It has no login, so it listens on loopback only."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from triage_node.network import listen


@contextmanager
def serving_http(app: FastAPI, port: int) -> Iterator[None]:
    listener = listen("127.0.0.1", port, "HTTP")
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http")
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
