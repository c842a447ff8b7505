"""MLLP: one message and its answer on each connection, since many receivers close it after one.

python-hl7's client has no timeout or TLS, and takes the first bytes to come for the whole answer.
"""

import socket
import time

from hl7.client import CR, EB, SB

from triage_node.delivery.channel import RefusedError
from triage_node.network import UnavailableError, connect
from triage_node.peers import Destination
from triage_node.settings.access import Access
from triage_node.settings.hl7 import Receiver
from triage_node.transport import describe, shut_down

ANSWER_SECONDS = 30
LONGEST_ANSWER = 64 * 1024


class Mllp:
    def __init__(self, access: Access, to: Receiver) -> None:
        self._access = access
        self._to = to
        self._connection: socket.socket | None = None
        self._is_cut = False

    def connect(self) -> socket.socket:
        """Raises UnavailableError."""
        if self._to.uses_tls and not self._access.tls:
            raise UnavailableError("mllp+tls needs tls_certificate, tls_key and tls_trusted")
        access = self._access if self._to.uses_tls else Access()
        self._connection, _ = connect(access, Destination("", self._to.host, self._to.port))
        if self._is_cut:  # while it was still connecting
            self._connection.close()
            raise UnavailableError("the node is stopping")
        return self._connection

    def exchange(self, message: bytes) -> bytes:
        """The answer. Raises UnavailableError, or RefusedError if the message may have arrived."""
        with self.connect() as connection:
            try:
                connection.sendall(SB + message + EB + CR)
                return _read_frame(connection, time.monotonic() + ANSWER_SECONDS)
            except OSError as error:
                raise RefusedError(f"no acknowledgement: {describe(error)}") from None

    def cut(self) -> None:
        """End the present exchange, and any later one."""
        self._is_cut = True
        if self._connection:
            shut_down(self._connection)


def _read_frame(connection: socket.socket, deadline: float) -> bytes:
    received = b""
    while EB not in received:
        if len(received) >= LONGEST_ANSWER:
            raise RefusedError(f"its answer is longer than {LONGEST_ANSWER // 1024} KiB")
        if (seconds := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        connection.settimeout(seconds)
        if not (more := connection.recv(LONGEST_ANSWER - len(received))):
            raise RefusedError("no acknowledgement: it closed the connection")
        received += more
    return received.partition(EB)[0].rpartition(SB)[2]
