"""Asking the PACS what it holds, and for copies: Study Root, one level at a time (PS3.4 C.4)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import build_context
from pynetdicom.association import Association

from triage_node.dicom.status import Status
from triage_node.errors import TriageError
from triage_node.line import Line
from triage_node.store.identity import Identity, text_of

FIND = UID("1.2.840.10008.5.1.4.1.2.2.1")
MOVE = UID("1.2.840.10008.5.1.4.1.2.2.2")


class RequestFailedError(TriageError):
    """The PACS answered one request with a failure, and may still serve the next."""


@dataclass(frozen=True)
class Pacs:
    association: Association

    def find(self, level: str, **keys: str) -> list[Dataset]:
        responses = list(self.association.send_c_find(_identifier(level, keys), FIND))
        _check("C-FIND", responses[-1][0])
        return [answer for _, answer in responses if answer is not None]

    def move(self, level: str, to: str | None = None, **keys: str) -> None:
        """Have the PACS send something to the node, or to another title. Returns when it has."""
        title = to or self.association.requestor.ae_title
        *_, (status, _) = self.association.send_c_move(_identifier(level, keys), title, MOVE)
        if status.get("Status") == Status.UNKNOWN_DESTINATION:
            raise TriageError(f"it does not know {title} as a destination for C-MOVE")
        _check("C-MOVE", status)

    def holds(self, film: Identity) -> bool:
        uids = {
            "StudyInstanceUID": film.study_uid,
            "SeriesInstanceUID": film.series_uid,
            "SOPInstanceUID": film.instance_uid,
        }
        if not all(map(names_one, uids.values())):
            return False
        return any(
            text_of(answer, "SOPInstanceUID") == film.instance_uid
            and text_of(answer, "InstanceAvailability") != "UNAVAILABLE"
            for answer in self.find("IMAGE", InstanceAvailability="", **uids)
        )


@contextmanager
def asking(line: Line, *services: UID) -> Iterator[Pacs]:
    with line.call([build_context(service) for service in services]) as association:
        for context in association.rejected_contexts:
            raise TriageError(f"it does not accept {UID(context.abstract_syntax or '').name}")
        try:
            yield Pacs(association)
        except RuntimeError:
            if association.is_established:
                raise
            raise TriageError("it ended the association") from None


def names_one(uid: str) -> bool:
    """As a key, a UID that is empty, a list or a wildcard would match other things too."""
    return 0 < len(uid) <= 64 and uid.isascii() and not set(uid) & set("\\*?")


def _identifier(level: str, keys: dict[str, str]) -> Dataset:
    identifier = Dataset()
    identifier.QueryRetrieveLevel = level
    for keyword, value in keys.items():
        setattr(identifier, keyword, value)
    return identifier


def _check(request: str, status: Dataset) -> None:
    if "Status" not in status:
        raise TriageError(f"it did not answer a {request}")
    if status.Status != Status.SUCCESS:
        raise RequestFailedError(f"it answered a {request} with status 0x{status.Status:04X}")
