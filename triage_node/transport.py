"""A connection that the node has opened or accepted itself, as pynetdicom's transport.

pynetdicom's own reads a PDU of any size into memory, 4 kB at a time, and forgets why a connection
failed.
"""

import select
import socket
import ssl
import struct
import time
from contextlib import suppress

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.transport import T_CONNECT, AddressInformation, AssociationSocket

from triage_node import tls

PDU_HEADER = struct.Struct(">BxL")  # type and length, PS3.8 9.3.2
PDU_BYTES = 2**20  # what the node announces
MAX_PDU_BYTES = 2 * PDU_BYTES  # what it bears, since senders differ in what they count
ANSWER_SECONDS = 10
RESPONSE_SECONDS = 30
SILENCE_SECONDS = 60

_BUFFER_BYTES = 2**18


class Transport(AssociationSocket):
    """`fault` is the first error on the connection, after which nothing more is read from it."""

    def __init__(self, association: Association, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(SILENCE_SECONDS)
        self.fault: OSError | None = None
        self._connection = connection
        self._buffer = memoryview(bytearray(_BUFFER_BYTES))
        self._unread = self._buffer[:0]
        self._used_at = time.monotonic()
        if association.is_acceptor:
            super().__init__(association, client_socket=connection)
        else:
            local = AddressInformation.from_tuple(connection.getsockname())
            super().__init__(association, address=local)

    @property
    def silent_for(self) -> float:
        return time.monotonic() - self._used_at

    def has_input(self, within: float) -> bool:
        """The end of the connection is input too."""
        connection = self._connection
        if self._unread or self.fault or connection.fileno() < 0:
            return True
        if isinstance(connection, ssl.SSLSocket) and connection.pending():
            return True
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        return bool(poll.poll(1000 * max(0, within)))

    def read(self, count: int) -> memoryview:
        """So many bytes, which the next read overwrites. Raises EOFError or OSError."""
        if count > MAX_PDU_BYTES:
            self.cut_off(f"it sent a PDU of {count} bytes; the limit is {PDU_BYTES}")
        if self.fault:
            raise self.fault
        if len(self._unread) < count:
            self._fill(count)
        data, self._unread = self._unread[:count], self._unread[count:]
        return data

    def send(self, bytestream: bytes) -> None:
        super().send(bytestream)
        self._used_at = time.monotonic()  # a caller that is being answered is not idle

    def cut_off(self, cause: str) -> None:
        """Any thread may call this."""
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
        came about, and does not read a rejection."""
        self._shutdown_socket()

    def _create_socket(self, address: AddressInformation) -> socket.socket:
        return self._connection

    def _fill(self, count: int) -> None:
        if len(self._buffer) < count:
            self._buffer = memoryview(bytearray(count))
        held = len(self._unread)
        self._buffer[:held] = self._unread
        try:
            while held < count:
                if not (more := self._connection.recv_into(self._buffer[held:])):
                    raise EOFError
                held += more
                self._used_at = time.monotonic()
        except OSError as error:
            self.fault = self.fault or error
            raise
        self._unread = self._buffer[:held]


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
