"""A connection that the node has opened or accepted itself, as pynetdicom's transport.

pynetdicom's own reads a PDU of any size into memory, 4 kB at a time, and forgets why a connection
failed.
"""

import select
import socket
import ssl
import time
from contextlib import suppress

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.transport import T_CONNECT, AddressInformation, AssociationSocket

from triage_node import tls

PDU_BYTES = 2**20  # what the node announces
MAX_PDU_BYTES = 2 * PDU_BYTES  # what it bears, since senders differ in what they count
ANSWER_SECONDS = 10
SILENCE_SECONDS = 60


class Transport(AssociationSocket):
    """`fault` is the first error on the connection, after which nothing more is read from it."""

    def __init__(
        self,
        association: Association,
        connection: socket.socket,
        already_read: bytes | bytearray = b"",
    ) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(SILENCE_SECONDS)
        self.fault: OSError | None = None
        self._connection = connection
        self._unread = bytearray(already_read)
        self._used_at = time.monotonic()
        if association.is_acceptor:
            super().__init__(association, client_socket=connection)
        else:
            local = AddressInformation.from_tuple(connection.getsockname())
            super().__init__(association, address=local)

    @property
    def silent_for(self) -> float:
        return time.monotonic() - self._used_at

    @property
    def patience(self) -> float:
        """How long a look for input may wait. pynetdicom looks every millisecond, which for a
        hundred idle associations takes a whole core. Input ends the wait at once."""
        return 0.1 if self.silent_for > 1 else 0

    @property
    def ready(self) -> bool:
        if not self._is_connected or self.socket is None:
            return False
        connection = self._connection
        if self._unread or self.fault or connection.fileno() < 0:
            return True
        if isinstance(connection, ssl.SSLSocket) and connection.pending():
            return True
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        return bool(poll.poll(self.patience * 1000))

    def recv(self, nr_bytes: int) -> bytearray:
        if nr_bytes > MAX_PDU_BYTES:
            self.cut_off(f"it sent a PDU of {nr_bytes} bytes; the limit is {PDU_BYTES}")
        if self.fault:
            raise self.fault
        data = self._unread[:nr_bytes]
        del self._unread[:nr_bytes]
        try:
            while len(data) < nr_bytes and (more := self._connection.recv(nr_bytes - len(data))):
                data += more
                self._used_at = time.monotonic()
        except OSError as error:
            self.fault = self.fault or error
            raise
        return data

    def send(self, bytestream: bytes) -> None:
        super().send(bytestream)
        self._used_at = time.monotonic()  # a caller that is being answered is not idle

    def cut_off(self, cause: str) -> None:
        self.fault = self.fault or ConnectionAbortedError(cause)
        shut_down(self._connection)

    def connect(self, primitive: T_CONNECT) -> None:
        self._is_connected = True
        evt.trigger(self.assoc, evt.EVT_CONN_OPEN, {"address": primitive.address})
        primitive.result = "Evt2"  # the connection is confirmed, PS3.8 table 9-10
        self.provider_queue.put(primitive)
        self._ready.set()

    def close(self) -> None:
        """`_is_connected` stays set. A requestor that finds it cleared takes it that no connection
        came about, and does not read a rejection that was quicker than itself."""
        self._shutdown_socket()
        if self.socket and self._is_connected:
            self.socket = None
            self.event_queue.put("Evt17")  # the connection is closed

    def _create_socket(self, address: AddressInformation) -> socket.socket:
        return self._connection


class Requestor(AE):
    """Requests one association, over a connection that is open already."""

    transport: Transport

    def __init__(self, ae_title: str, connection: socket.socket) -> None:
        super().__init__(ae_title)
        self._connection = connection

    def _create_socket(self, assoc: Association, *_: object, **__: object) -> Transport:
        self.transport = Transport(assoc, self._connection)
        return self.transport


def shut_down(connection: socket.socket) -> None:
    """Wake whoever waits on it. An SSLSocket's own method would go on without encryption."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def describe(error: OSError) -> str:
    match error:
        case ssl.SSLEOFError() | ssl.SSLZeroReturnError():
            return "it closed the connection"
        case ssl.SSLError():
            return f"TLS failed: {tls.describe(error)}"
        case TimeoutError():
            return "it does not answer in time"
        case _:
            return error.strerror or str(error)
