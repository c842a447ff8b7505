"""Where a connection waits until it has shaken hands and sent its whole association request.

One thread serves them all and blocks on none. So a health check, a silent client or a stalled
handshake costs a socket for a few seconds, and no thread or association.
"""

import socket
import ssl
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector

import structlog

from triage_node.loop import Loop
from triage_node.network import listen
from triage_node.settings.access import Access
from triage_node.transport import ANSWER_SECONDS, PDU_BYTES, PDU_HEADER, describe

PLACES = 256

_A_ASSOCIATE_RQ, _TLS_HANDSHAKE = 0x01, 0x16

log = structlog.get_logger()


@dataclass
class Caller:
    connection: socket.socket
    address: str
    port: int
    request: bytearray = field(default_factory=bytearray)
    arrived_at: float = field(default_factory=time.monotonic)

    def read_request(self) -> int | None:
        """Read what has come. Gives the event to wait for, or None once the request is whole."""
        try:
            if isinstance(self.connection, ssl.SSLSocket):
                self.connection.do_handshake()
            while missing := self._missing():
                if not (more := self.connection.recv(missing)):
                    raise EOFError
                self.request += more
        except (BlockingIOError, ssl.SSLWantReadError):
            return EVENT_READ
        except ssl.SSLWantWriteError:
            return EVENT_WRITE
        return None

    def _missing(self) -> int:
        if len(self.request) < PDU_HEADER.size:
            return PDU_HEADER.size - len(self.request)
        kind, length = PDU_HEADER.unpack_from(self.request)
        if kind == _TLS_HANDSHAKE:
            raise OSError("it speaks TLS, and the setting tls_certificate is not set")
        if kind != _A_ASSOCIATE_RQ:
            raise OSError("it does not speak DICOM")
        if length > PDU_BYTES:
            raise OSError(f"it sent a PDU of {length} bytes; the limit is {PDU_BYTES}")
        return PDU_HEADER.size + int(length) - len(self.request)


class Lobby(Loop):
    """`admit` takes over a caller's connection, and must not block."""

    def __init__(
        self, listener: socket.socket, tls: ssl.SSLContext | None, admit: Callable[[Caller], None]
    ) -> None:
        super().__init__("dicom lobby")
        self._listener = listener
        self._tls = tls
        self._admit = admit
        self._waiting: dict[socket.socket, Caller] = {}  # in the order of arrival
        self._selector = DefaultSelector()
        listener.setblocking(False)
        self._selector.register(listener, EVENT_READ)

    def run(self) -> None:
        with self._selector:
            super().run()
            for caller in list(self._waiting.values()):
                self._dismiss(caller)

    def step(self) -> bool:
        try:
            for key, _ in self._selector.select(timeout=0.2):
                if key.data:
                    self._hear(key.data)
                else:
                    self._accept()
            self._make_room()
        except Exception:  # such as too many open files; nothing would wake this thread again
            log.exception("connection not accepted")
            time.sleep(0.2)
        return True

    def _accept(self) -> None:
        try:
            connection, (address, port, *_) = self._listener.accept()
            connection.setblocking(False)
            if self._tls:
                connection = self._tls.wrap_socket(
                    connection, server_side=True, do_handshake_on_connect=False
                )
        except (BlockingIOError, ConnectionError, ssl.SSLError):
            return  # it has gone already
        caller = self._waiting[connection] = Caller(connection, address, port)
        self._selector.register(connection, EVENT_READ, caller)

    def _hear(self, caller: Caller) -> None:
        try:
            awaited = caller.read_request()
        except (EOFError, ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
            self._dismiss(caller)  # as a health check does, so it is not logged
        except OSError as error:
            self._dismiss(caller)
            log.warning("connection refused", address=caller.address, cause=describe(error))
        else:
            if awaited:
                self._selector.modify(caller.connection, awaited, caller)
            else:
                self._forget(caller)
                self._admit(caller)

    def _make_room(self) -> None:
        """In a full lobby the address with the most places gives one up, so it crowds out none."""
        long_ago = time.monotonic() - ANSWER_SECONDS
        for caller in [c for c in self._waiting.values() if c.arrived_at < long_ago]:
            self._dismiss(caller)
        if len(self._waiting) > PLACES:
            places = Counter(caller.address for caller in self._waiting.values())
            self._dismiss(max(self._waiting.values(), key=lambda c: places[c.address]))

    def _dismiss(self, caller: Caller) -> None:
        self._forget(caller)
        caller.connection.close()

    def _forget(self, caller: Caller) -> None:
        self._selector.unregister(caller.connection)
        del self._waiting[caller.connection]


@contextmanager
def open_lobby(
    access: Access, port: int, purpose: str, admit: Callable[[Caller], None]
) -> Iterator[None]:
    tls = access.tls.server() if access.tls else None
    with listen(str(access.host), port, purpose) as listener:
        lobby = Lobby(listener, tls, admit)
        lobby.start()
        try:
            yield
        finally:
            lobby.stop()
            lobby.join()
