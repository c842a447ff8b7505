"""Puts a caller's messages together, and cuts off one who would fill the memory or never end."""

from contextlib import suppress
from queue import Empty
from typing import Any

from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.pdu_primitives import P_DATA

from triage_node.imaging import limits
from triage_node.logs import cause
from triage_node.transport import Transport

MAX_MESSAGE_BYTES = 2**20  # for whatever is kept in memory: commands and identifiers
MAX_UNANSWERED = 4  # the node negotiates no asynchronous operations, so one is the rule


class Receiver(DIMSEServiceProvider):
    """pynetdicom's own takes messages of any size and number."""

    def __init__(self, association: Association, transport: Transport) -> None:
        super().__init__(association)
        self._transport = transport
        self._in_file = self._in_memory = 0  # the bytes of the current message

    def receive_primitive(self, primitive: P_DATA) -> None:
        try:
            for context_id, fragment in primitive.presentation_data_value_list:
                if excess := self._excess(fragment):
                    self._transport.cut_off(excess)
                    return
                # One at a time, since pynetdicom drops what follows a message's end in a PDU.
                single = P_DATA()
                single.presentation_data_value_list.append((context_id, fragment))
                super().receive_primitive(single)
        except Exception as error:
            self._transport.cut_off(f"it sent a malformed message ({cause(error)})")

    def get_msg(self, block: bool = False) -> Any:
        with suppress(Empty):
            wait = self.dimse_timeout if block else self._transport.patience
            return self.msg_queue.get(timeout=wait)
        return None, None

    def discard(self) -> None:
        """Remove the files of the requests that were not served. None was acknowledged."""
        files = [getattr(request, "_dataset_file", None) for _, request in self.msg_queue.queue]
        for file in filter(None, [*files, self._file()]):
            file.close()

    def _excess(self, fragment: bytes) -> str | None:
        if not self.message:
            self._in_file = self._in_memory = 0
        is_command = fragment[0] & 1  # PS3.8 E.2
        if self._file() and not is_command:
            self._in_file += len(fragment)
        else:
            self._in_memory += len(fragment)

        # The spool drops a film at the limit. If its end is near, the sender can still be given
        # a status, which tells it more than a broken connection does.
        if self._in_file > 2 * limits.MAX_BYTES:
            return f"its film is far larger than the limit of {limits.MAX_BYTES >> 20} MiB"
        if self._in_memory > MAX_MESSAGE_BYTES:
            return f"its message is larger than the limit of {MAX_MESSAGE_BYTES >> 20} MiB"
        if self.msg_queue.qsize() > MAX_UNANSWERED:
            return "it sends requests without waiting for the answers"
        return None

    def _file(self) -> Any:
        return self.message and self.message._data_set_file
