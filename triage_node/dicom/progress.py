"""The count of a C-MOVE's sub-operations, and the responses that tell it (PS3.4 C.4.2.1.4)."""

from collections.abc import Sequence
from io import BytesIO

from pydicom import DataElement, Dataset
from pydicom.config import IGNORE
from pynetdicom.dimse_primitives import C_MOVE
from pynetdicom.dsutils import encode
from pynetdicom.events import Event

from triage_node.dicom.audited import FailureError
from triage_node.dicom.status import Status, error_comment
from triage_node.store.catalogue import Instance


class Progress:
    def __init__(self, event: Event) -> None:
        self.remaining: list[Instance] = []
        self._event = event
        self._failed: list[str] = []
        self._completed = self._warned = 0
        self._fault = ""  # the cause of the latest failure

    @property
    def counts(self) -> dict[str, int]:
        return {"sent": self._completed + self._warned, "failed": len(self._failed)}

    def complete(self, instance: Instance, *, with_warning: bool) -> None:
        self.remaining.remove(instance)
        self._warned += with_warning
        self._completed += not with_warning

    def fail(self, instances: Sequence[Instance], fault: str) -> None:
        for instance in instances:
            self.remaining.remove(instance)
            self._failed.append(instance.identity.instance_uid)
        self._fault = fault

    def refuse(self, failure: FailureError) -> None:
        is_short = failure.status is Status.OUT_OF_RESOURCES  # for which C-MOVE has its own code
        self._respond(Status.CANNOT_COUNT if is_short else failure.status, str(failure))

    def report(self) -> None:
        if self.remaining:
            self._respond(Status.PENDING)

    def finish(self) -> None:
        """If anything remains, the caller has cancelled."""
        if self.remaining:
            status = Status.CANCELLED
        elif not (self._completed or self._warned):
            status = Status.NOTHING_MOVED
        else:
            status = Status.PARTLY_MOVED if self._failed or self._warned else Status.SUCCESS
        self._respond(status, self._fault)

    def _respond(self, status: Status, comment: str = "") -> None:
        event, response = self._event, C_MOVE()
        response.MessageIDBeingRespondedTo = event.message_id
        response.AffectedSOPClassUID = event.request.AffectedSOPClassUID
        response.Status = status
        response.NumberOfCompletedSuboperations = self._completed
        response.NumberOfWarningSuboperations = self._warned
        response.NumberOfFailedSuboperations = len(self._failed)
        if self.remaining:
            response.NumberOfRemainingSuboperations = len(self.remaining)
        if comment:
            response.ErrorComment = error_comment(comment)  # type: ignore[assignment]
        if self._failed and status is not Status.PENDING:
            response.Identifier = self._list_of_failures()
        event.assoc.dimse.send_msg(response, event.context.context_id)

    def _list_of_failures(self) -> BytesIO:
        identifier, syntax = Dataset(), self._event.context.transfer_syntax
        identifier.add(
            DataElement("FailedSOPInstanceUIDList", "UI", self._failed, validation_mode=IGNORE)
        )
        how = syntax.is_implicit_VR, syntax.is_little_endian, syntax.is_deflated
        return BytesIO(encode(identifier, *how) or b"")
