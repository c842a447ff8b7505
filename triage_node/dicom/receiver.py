"""Puts a caller's messages together within limits, and answers for the files that they spool."""

from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import IO, Any

import structlog
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu_primitives import P_DATA

from triage_node import metrics
from triage_node.dicom.intake import Outcome
from triage_node.dicom.status import Status, error_comment
from triage_node.imaging import UnreadableFilmError, limits
from triage_node.logs import cause
from triage_node.transport import Transport

MAX_MESSAGE_BYTES = 2**20  # for whatever is kept in memory: commands and identifiers
MAX_UNANSWERED = 4  # the node negotiates no asynchronous operations, so one is the rule

_COMMAND, _LAST = 0b01, 0b10  # the bits of a fragment's first byte, PS3.8 E.2

log = structlog.get_logger()


class Receiver(DIMSEServiceProvider):
    """pynetdicom's own takes messages of any size and number, leaves the file of a broken
    transfer behind, and gives no answer when the disk fills."""

    def __init__(self, association: Association, transport: Transport) -> None:
        super().__init__(association)
        self._transport = transport
        self._spooled: set[IO[bytes]] = set()
        self._of_film = self._in_memory = 0  # the bytes of the current message
        self._refusal: C_STORE | None = None  # the answer to a film that is being dropped

    def receive_primitive(self, primitive: P_DATA) -> None:
        try:
            for context_id, fragment in primitive.presentation_data_value_list:
                self._count(fragment)
                if excess := self._excess():
                    self._transport.cut_off(excess)
                    return
                self._take(context_id, fragment)
        except Exception as error:
            self._transport.cut_off(f"it sent a malformed message ({cause(error)})")

    def get_msg(self, block: bool = False) -> Any:
        with suppress(Empty):
            wait = self.dimse_timeout if block else self._transport.patience
            return self.msg_queue.get(timeout=wait)
        return None, None

    def discard(self) -> None:
        """Remove the files that no handler has dealt with. None of them was acknowledged."""
        while self._spooled:
            _remove(self._spooled.pop())

    def _count(self, fragment: bytes) -> None:
        if not (self.message or self._refusal):
            self._of_film = self._in_memory = 0
        if (self._file() or self._refusal) and not fragment[0] & _COMMAND:
            self._of_film += len(fragment) - 1
        else:
            self._in_memory += len(fragment)

    def _excess(self) -> str | None:
        # A film is dropped at the limit. If its end is near, the sender still gets a status,
        # which tells it more than a broken connection does.
        if self._of_film > 2 * limits.MAX_BYTES:
            return f"its film is far larger than the limit of {limits.MAX_BYTES >> 20} MiB"
        if self._in_memory > MAX_MESSAGE_BYTES:
            return f"its message is larger than the limit of {MAX_MESSAGE_BYTES >> 20} MiB"
        if max(len(self._spooled), self.msg_queue.qsize()) > MAX_UNANSWERED:
            return "it sends requests without waiting for the answers"
        return None

    def _take(self, context_id: int, fragment: bytes) -> None:
        if not self._refusal:
            try:
                limits.check_bytes(self._of_film)
                self._assemble(context_id, fragment)
            except UnreadableFilmError as error:
                self._refuse(Outcome.MALFORMED, Status.CANNOT_PROCESS, cause(error))
            except OSError as error:
                comment = f"Not stored: {cause(error)}"
                self._refuse(Outcome.NOT_STORED, Status.OUT_OF_RESOURCES, comment)
        if self._refusal and fragment[0] & (_COMMAND | _LAST) == _LAST:
            self.send_msg(self._refusal, context_id)
            self._refusal = None

    def _assemble(self, context_id: int, fragment: bytes) -> None:
        # One at a time, since pynetdicom drops what follows the end of a message in a PDU.
        single = P_DATA()
        single.presentation_data_value_list.append((context_id, fragment))
        try:
            super().receive_primitive(single)
        finally:
            if (file := self._file()) and file not in self._spooled:
                # pynetdicom closes and removes a file when its handler returns.
                self._spooled = {file, *(other for other in self._spooled if not other.closed)}

    def _refuse(self, outcome: Outcome, status: Status, comment: str) -> None:
        assert self.message
        command = self.message.command_set
        answer = C_STORE()
        answer.MessageIDBeingRespondedTo = command.MessageID
        answer.AffectedSOPClassUID = command.AffectedSOPClassUID
        answer.AffectedSOPInstanceUID = command.AffectedSOPInstanceUID
        answer.Status = status
        answer.ErrorComment = error_comment(comment)  # type: ignore[assignment]
        if file := self._file():
            _remove(file)
        self.message, self._refusal = None, answer
        log.error("film refused", peer=self.assoc.requestor.ae_title, cause=comment)
        metrics.STORES.labels(outcome).inc()

    def _file(self) -> Any:
        return self.message and self.message._data_set_file


def _remove(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing writes what is buffered, which a full disk refuses
        file.close()
    with suppress(OSError):
        Path(file.name).unlink()
