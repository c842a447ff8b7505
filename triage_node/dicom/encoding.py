"""The two things that are encoded for every film received, byte for byte as pynetdicom would.

Through pydicom's data sets they cost more than to receive and hash a film of 2 MB.
"""

import struct

from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID, PYNETDICOM_IMPLEMENTATION_VERSION
from pynetdicom.dimse_primitives import C_STORE

_US, _UL = struct.Struct("<H").pack, struct.Struct("<L").pack
_META_VERSION = b"\2\0\1\0OB\0\0\2\0\0\0\0\1"
_C_STORE_RSP, _NO_DATA_SET = 0x8001, 0x0101


def file_header(request: C_STORE, syntax: str) -> bytes:
    """What comes before the data set, PS3.10 7.1. It counts in the digest of a film."""
    elements = [
        _META_VERSION,
        _meta(0x0002, b"UI", _padded(request.AffectedSOPClassUID)),
        _meta(0x0003, b"UI", _padded(request.AffectedSOPInstanceUID)),
        _meta(0x0010, b"UI", _padded(syntax)),
        _meta(0x0012, b"UI", _padded(PYNETDICOM_IMPLEMENTATION_UID)),
        _meta(0x0013, b"SH", _padded(PYNETDICOM_IMPLEMENTATION_VERSION, b" ")),
    ]
    group = b"".join(elements)
    return bytes(128) + b"DICM" + _meta(0x0000, b"UL", _UL(len(group))) + group


def success(response: C_STORE) -> bytes:
    """The command set of a C-STORE-RSP with status 0, PS3.7 9.3.1.2."""
    elements = [
        _command(0x0002, _padded(response.AffectedSOPClassUID)),
        _command(0x0100, _US(_C_STORE_RSP)),
        _command(0x0120, _US(response.MessageIDBeingRespondedTo)),
        _command(0x0800, _US(_NO_DATA_SET)),
        _command(0x0900, _US(0)),
        _command(0x1000, _padded(response.AffectedSOPInstanceUID)),
    ]
    group = b"".join(elements)
    return _command(0x0000, _UL(len(group))) + group


def _meta(element: int, vr: bytes, value: bytes) -> bytes:
    return struct.pack("<HH2sH", 2, element, vr, len(value)) + value


def _command(element: int, value: bytes) -> bytes:
    return struct.pack("<HHL", 0, element, len(value)) + value


def _padded(text: str | None, padding: bytes = b"\0") -> bytes:
    if not text:
        raise ValueError("a UID is missing")
    return text.encode("latin-1") + padding * (len(text) % 2)
