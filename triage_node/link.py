"""An association that runs in the thread that uses it.

pynetdicom gives each association two threads, which look for work every millisecond. Here its state
machine (PS3.8 9.2) moves when something is sent, and when the thread listens for the peer.
"""

import socket
import struct
import time
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from pydicom.uid import UID
from pynetdicom import AE, _config
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider, _QueueItem
from pynetdicom.dimse_primitives import DimseServiceType
from pynetdicom.dul import DULServiceProvider
from pynetdicom.pdu_primitives import P_DATA, _PDUPrimitiveType
from pynetdicom.transport import AddressInformation

from triage_node.transport import ANSWER_SECONDS, PDU_HEADER, RESPONSE_SECONDS, Transport

# PS3.7 D.3.3.2. The UID stays from one release to the next, and is also in the node's files.
IMPLEMENTATION_UID = UID("2.25.38647415452093886203689000766172002384")
IMPLEMENTATION_VERSION = f"TRIAGE_{version('triage-node')}"[:16]

_PDU_TYPES, _P_DATA_TF = range(1, 8), 4
FRAGMENT_HEADER = struct.Struct(">LB")  # length and presentation context, PS3.8 9.3.5.1
_REQUESTED, _ESTABLISHED, _ENDING = "Sta3", "Sta6", "Sta13"
_CLOSED, _INVALID_PDU = "Evt17", "Evt19"


class Provider(DULServiceProvider):
    socket: Transport

    def start(self) -> None:
        self.assoc._dul_ready.set()

    def start_after_request(self) -> None:
        """For an acceptor whose caller's request has been read already."""
        self._settle()
        self.state_machine.transition(_REQUESTED)

    def is_alive(self) -> bool:
        return not self._kill_thread

    def kill_dul(self) -> None:
        self._kill_thread, self.assoc.is_established = True, False
        self.socket.close()

    def stop_dul(self) -> bool:
        self.kill_dul()
        return True

    def send_pdu(self, primitive: _PDUPrimitiveType) -> None:
        if self.is_alive():
            super().send_pdu(primitive)
            self._settle()

    def receive_pdu(self, wait: bool = False, timeout: float | None = None) -> Any:
        deadline = time.monotonic() + (timeout or 0)
        while wait and self.to_user_queue.empty() and self.listen_until(deadline):
            pass
        return super().receive_pdu()

    def listen_until(self, deadline: float) -> bool:
        """The deadline is by `time.monotonic`."""
        return (left := deadline - time.monotonic()) > 0 and self.listen(left)

    def listen(self, seconds: float = 0) -> bool:
        """Deal with the peer's next PDU. False if none begins within that time."""
        if not (self.is_alive() and self.socket.has_input(seconds)):
            return False
        try:
            self._read()
        except (EOFError, OSError):
            self.event_queue.put(_CLOSED)
        except Exception:  # pynetdicom's decoders fail in many ways
            self.event_queue.put(_INVALID_PDU)
        self._settle()
        return True

    def _read(self) -> None:
        header = bytes(self.socket.read(PDU_HEADER.size))
        kind, length = PDU_HEADER.unpack(header)
        if kind not in _PDU_TYPES:
            raise ValueError(kind)
        body = self.socket.read(length)
        if kind == _P_DATA_TF and self.state_machine.current_state == _ESTABLISHED:
            # This changes no state, and pynetdicom's way would copy a film six times.
            data = P_DATA()
            data.presentation_data_value_list.extend(_fragments(body))  # type: ignore[arg-type]
            self.assoc.dimse.receive_primitive(data)
        else:
            pdu, event = self._decode_pdu(bytearray(header) + body)
            self._recv_pdu.put(pdu)
            self.event_queue.put(event)

    def _settle(self) -> None:
        while self.is_alive() and (self.event_queue.queue or self._process_recv_primitive()):
            try:
                self.state_machine.do_action(self.event_queue.get())
            except Exception:
                self.socket.cut_off("it broke the protocol")
                self.kill_dul()
            if self.state_machine.current_state == _ENDING:
                self.kill_dul()


class Messages(DIMSEServiceProvider):
    dul: Provider

    def get_msg(self, block: bool = False) -> _QueueItem:
        deadline = time.monotonic() + (self.dimse_timeout or 0)
        while block and not self.has_news() and self.dul.listen_until(deadline):
            pass
        return super().get_msg()

    def has_news(self) -> bool:
        """Whether a message has come, or the peer has released or aborted."""
        return bool(self.msg_queue.queue or self.dul.to_user_queue.queue)


class Link(Association):
    """Over a connection that is open already. Other threads may only cut its transport off."""

    dul: Provider
    dimse: Messages

    def __init__(self, mode: str, connection: socket.socket, peer: tuple[str, int]) -> None:
        # pynetdicom would format every PDU and identifier for a log that nobody keeps.
        _config.LOG_HANDLER_LEVEL = "none"
        _config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
        super().__init__(AE(), mode)
        self.dul, self.dimse = Provider(self), Messages(self)
        self.dul.socket = self.transport = Transport(self, connection)
        self.acse_timeout, self.dimse_timeout = ANSWER_SECONDS, RESPONSE_SECONDS
        self._is_paused = True  # there is no other thread for a request to wait for

        users = self.acceptor, self.requestor
        ours, theirs = users if self.is_acceptor else reversed(users)
        ours.implementation_class_uid = IMPLEMENTATION_UID
        ours.implementation_version_name = IMPLEMENTATION_VERSION
        ours.address_info = AddressInformation.from_tuple(connection.getsockname())
        theirs.address_info = AddressInformation(*peer)

    def _serve_request(self, msg: DimseServiceType, context_id: int) -> None:
        """pynetdicom calls this of its own accord, in a new thread, for an N-EVENT-REPORT."""
        self.transport.cut_off(f"it sent an {msg.msg_type}, for which there is no service")


def _fragments(body: memoryview) -> Iterator[tuple[int, memoryview]]:
    while body:
        length, context_id = FRAGMENT_HEADER.unpack_from(body)
        if not 1 <= length <= len(body) - 4:
            raise ValueError(length)
        yield context_id, body[FRAGMENT_HEADER.size : 4 + length]
        body = body[4 + length :]
