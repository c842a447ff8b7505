"""Puts a caller's messages together within limits, and answers for the files that they spool."""

from dataclasses import dataclass
from pathlib import Path

import structlog
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE, DimsePrimitiveType
from pynetdicom.pdu_primitives import P_DATA

from triage_node import metrics
from triage_node.dicom import encoding
from triage_node.dicom.intake import Outcome
from triage_node.dicom.status import Status, error_comment
from triage_node.imaging import UnreadableFilmError, limits
from triage_node.link import FRAGMENT_HEADER, Link, Messages
from triage_node.logs import cause
from triage_node.store.spool import Spooled

MAX_MESSAGE_BYTES = 2**20  # for whatever is kept in memory: commands and identifiers
MAX_UNANSWERED = 4  # the node negotiates no asynchronous operations, so one is the rule

_COMMAND, _LAST = 0b01, 0b10  # the bits of a fragment's first byte, PS3.8 E.2
_IMPATIENT = "it sends requests without waiting for the answers"

log = structlog.get_logger()


class _ExcessError(Exception):
    """The caller is cut off, with this as the cause."""


@dataclass
class _Transfer:
    """A C-STORE whose film is arriving. With a `refusal`, the rest of it is dropped."""

    request: C_STORE
    context_id: int
    size: int = 0
    file: Spooled | None = None
    refusal: C_STORE | None = None


class Receiver(Messages):
    """pynetdicom's own takes messages of any size and number, leaves the file of a broken
    transfer behind, and gives no answer when the disk fills."""

    def __init__(self, link: Link, spool: Path) -> None:
        super().__init__(link)
        self._transport = link.transport
        self._spool = spool
        self._files: list[Spooled] = []
        self._transfer: _Transfer | None = None
        self._in_memory = 0  # the bytes of the current message

    def receive_primitive(self, primitive: P_DATA) -> None:
        try:
            for context_id, fragment in primitive.presentation_data_value_list:
                if self._transfer:
                    self._continue(self._transfer, fragment)
                else:
                    self._assemble(context_id, fragment)
                if self.msg_queue.qsize() > MAX_UNANSWERED:
                    raise _ExcessError(_IMPATIENT)
        except _ExcessError as error:
            self._transport.cut_off(str(error))
        except Exception as error:
            self._transport.cut_off(f"it sent a malformed message ({cause(error)})")

    def send_msg(self, primitive: DimsePrimitiveType, context_id: int) -> None:
        if isinstance(primitive, C_STORE) and primitive.Status == Status.SUCCESS:
            fragment = bytes([_COMMAND | _LAST]) + encoding.success(primitive)
            if not 0 < self.maximum_pdu_size < FRAGMENT_HEADER.size + len(fragment):
                self.dul.send_pdu(_data(context_id, fragment))
                return
        super().send_msg(primitive, context_id)

    def discard(self) -> None:
        """Remove the files that no handler has dealt with. None of them was acknowledged."""
        while self._files:
            self._files.pop().close()

    def _assemble(self, context_id: int, fragment: bytes) -> None:
        self._in_memory = len(fragment) + (self._in_memory if self.message else 0)
        if self._in_memory > MAX_MESSAGE_BYTES:
            limit = MAX_MESSAGE_BYTES >> 20
            raise _ExcessError(f"its message is larger than the limit of {limit} MiB")
        # One at a time, since pynetdicom drops what follows the end of a message in a PDU.
        super().receive_primitive(_data(context_id, fragment))
        if isinstance(self.message, C_STORE_RQ):  # its command is whole, and a film follows
            request, self.message = self.message.message_to_primitive(), None
            assert isinstance(request, C_STORE)
            self._transfer = _Transfer(request, context_id)
            syntax = self.assoc._accepted_cx[context_id].transfer_syntax[0]
            self._write(self._transfer, encoding.file_header(request, syntax))

    def _continue(self, transfer: _Transfer, fragment: bytes) -> None:
        if fragment[0] & _COMMAND:
            raise _ExcessError(_IMPATIENT)
        transfer.size += len(fragment) - 1
        # A film is dropped at the limit. If its end is near, the sender still gets a status,
        # which tells it more than a broken connection does.
        if transfer.size > 2 * limits.MAX_BYTES:
            limit = limits.MAX_BYTES >> 20
            raise _ExcessError(f"its film is far larger than the limit of {limit} MiB")
        if not transfer.refusal:
            self._write(transfer, fragment[1:])
        if fragment[0] & _LAST:
            self._transfer = None
            if transfer.refusal:
                self.send_msg(transfer.refusal, transfer.context_id)
            else:
                self.msg_queue.put((transfer.context_id, transfer.request))

    def _write(self, transfer: _Transfer, data: bytes) -> None:
        try:
            limits.check_bytes(transfer.size)
            (transfer.file or self._open(transfer)).write(data)
        except UnreadableFilmError as error:
            self._refuse(transfer, Outcome.MALFORMED, Status.CANNOT_PROCESS, cause(error))
        except OSError as error:
            comment = f"Not stored: {cause(error)}"
            self._refuse(transfer, Outcome.NOT_STORED, Status.OUT_OF_RESOURCES, comment)

    def _open(self, transfer: _Transfer) -> Spooled:
        file = transfer.file = Spooled(self._spool)
        # pynetdicom closes this when the handler returns.
        transfer.request._dataset_file = file  # type: ignore[assignment]
        self._files = [file, *(other for other in self._files if not other.closed)]
        if len(self._files) > MAX_UNANSWERED:
            raise _ExcessError(_IMPATIENT)
        return file

    def _refuse(self, transfer: _Transfer, outcome: Outcome, status: Status, comment: str) -> None:
        answer = transfer.refusal = C_STORE()
        answer.MessageIDBeingRespondedTo = transfer.request.MessageID
        answer.AffectedSOPClassUID = transfer.request.AffectedSOPClassUID
        answer.AffectedSOPInstanceUID = transfer.request.AffectedSOPInstanceUID
        answer.Status = status
        answer.ErrorComment = error_comment(comment)  # type: ignore[assignment]
        if transfer.file:
            transfer.file.close()
        log.error("film refused", peer=self.assoc.requestor.ae_title, cause=comment)
        metrics.STORES.labels(outcome).inc()


def _data(context_id: int, fragment: bytes) -> P_DATA:
    data = P_DATA()
    data.presentation_data_value_list.append((context_id, fragment))
    return data
