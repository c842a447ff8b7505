"""The HTTP or HTTPS server, in a thread."""

import socket
import ssl
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI

from triage_node.errors import TriageError
from triage_node.network import listen
from triage_node.settings.web import Web
from triage_node.tls import describe
from triage_node.transport import shut_down

PLACES = 256


@contextmanager
def serving_http(app: FastAPI, settings: Web) -> Iterator[None]:
    context = https_context(settings)
    config = uvicorn.Config(
        app,
        loop="asyncio",  # uvloop would not call the listener's `accept`
        backlog=128,  # also how many are accepted before any that lost its place is closed
        ws="none",
        proxy_headers=False,  # the guard must see who really called
        server_header=False,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=2,
    )
    config.load()
    config.ssl = context
    server = uvicorn.Server(config)
    listener = _Listener(listen(str(settings.http_host), settings.http_port, "HTTP"))
    thread = threading.Thread(target=server.run, args=([listener],), name="http")
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def https_context(settings: Web) -> ssl.SSLContext | None:
    """Python's defaults are TLS 1.2 or later, with forward secrecy."""
    certificate, key = settings.https_certificate, settings.https_key
    if not certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would ask for one
    except OSError as error:
        cause = describe(error) if isinstance(error, ssl.SSLError) else error.strerror
        raise TriageError(
            f"settings https_certificate and https_key: {certificate} and {key} must be "
            f"a PEM certificate and its key, with no password ({cause})"
        ) from None
    return context


class _Listener(socket.socket):
    """uvicorn waits for a silent client for ever, and enough of them would use up the node's files.

    So when the places are taken, the address with the most loses its oldest connection.
    """

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(fileno=listening.detach())
        self._callers: dict[socket.socket, str] = {}  # in the order of arrival

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        callers = {c: host for c, host in self._callers.items() if c.fileno() != -1}
        if len(callers) >= PLACES:
            places = Counter(callers.values())
            oldest = max(callers, key=lambda c: places[callers[c]])
            shut_down(oldest)
            del callers[oldest]
        self._callers = callers | {connection: address[0]}
        return connection, address
