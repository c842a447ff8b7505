"""The statuses that the node answers with (PS3.4 B.2.3, C.4.1.1.4 and C.4.2.1.5, and PS3.7 C.5)."""

from enum import IntEnum

from pydicom import Dataset


class Status(IntEnum):
    SUCCESS = 0x0000
    PENDING = 0xFF00
    PENDING_WITH_KEYS_IGNORED = 0xFF01
    CANCELLED = 0xFE00
    NOT_AUTHORIZED = 0x0124
    OUT_OF_RESOURCES = 0xA700
    CANNOT_COUNT = 0xA701
    NOTHING_MOVED = 0xA702
    UNKNOWN_DESTINATION = 0xA801
    BAD_IDENTIFIER = 0xA900
    PARTLY_MOVED = 0xB000
    CANNOT_PROCESS = 0xC000

    def because(self, comment: str) -> Dataset:
        status = Dataset()
        status.Status = int(self)
        status.ErrorComment = error_comment(comment)
        return status


def error_comment(text: str) -> str:
    """An LO in the command set: 64 characters of ASCII, and a backslash would split it."""
    return text.encode("ascii", "replace").decode().replace("\\", "/")[:64]
