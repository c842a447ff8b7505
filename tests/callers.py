"""Callers of a DICOM server on loopback: a proper one, and one that writes its own PDUs."""

import socket
import struct
from contextlib import contextmanager, suppress
from io import BytesIO

from pydicom import Dataset
from pydicom.uid import ComputedRadiographyImageStorage, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.dsutils import decode, encode

from tests.certificates import settings_of
from tests.nodes import LOOPBACK
from triage_node.network import associate
from triage_node.peers import Destination
from triage_node.settings.access import Access

CR = ComputedRadiographyImageStorage
C_STORE, C_FIND = 0x0001, 0x0020
DATA, COMMAND, LAST = 0, 1, 2  # bits of a message control header


def call(port, *kinds, calling="PACS", called="TRIAGE", tls=None):
    access = Access(ae_title=calling, **(settings_of(tls) if tls else {}))
    return associate(access, Destination(called, LOOPBACK, port), list(map(build_context, kinds)))


def send(port, film, **how):
    with call(port, film.SOPClassUID, **how) as association:
        return association.send_c_store(film).Status


def connect(port, source=LOOPBACK):
    return socket.create_connection((LOOPBACK, port), timeout=30, source_address=(source, 0))


def wait_until_closed(connection):
    with suppress(ConnectionError):
        while connection.recv(4096):
            pass


def pdu(kind, body):
    return struct.pack(">BxL", kind, len(body)) + body


def _item(kind, body):
    return struct.pack(">BxH", kind, len(body)) + body


def request(kind=CR, calling=b"PACS", called=b"TRIAGE"):
    """An A-ASSOCIATE-RQ with one context (PS3.8 9.3.2)."""
    syntaxes = _item(0x30, kind.encode()) + _item(0x40, ImplicitVRLittleEndian.encode())
    return pdu(
        1,
        struct.pack(">H2x16s16s32x", 1, called.ljust(16), calling.ljust(16))
        + _item(0x10, b"1.2.840.10008.3.1.1.1")
        + _item(0x20, b"\1\0\0\0" + syntaxes)
        + _item(0x50, _item(0x51, struct.pack(">L", 16384)) + _item(0x52, b"1.2.3")),
    )


def fragment(control, content):
    return pdu(4, struct.pack(">LBB", len(content) + 2, 1, control) + content)


def command(field=C_STORE, kind=CR):
    values = Dataset()
    values.CommandField, values.MessageID, values.Priority = field, 1, 0
    values.AffectedSOPClassUID, values.AffectedSOPInstanceUID = kind, "1.2.3"
    values.CommandDataSetType = 0
    return fragment(COMMAND | LAST, encode(values, True, True))


def message(dataset, field=C_STORE, kind=CR):
    return command(field, kind) + fragment(DATA | LAST, encode(dataset, True, True))


def read_pdu(connection):
    def read(count):
        data = b""
        while len(data) < count:
            data += (more := connection.recv(count - len(data)))
            assert more, "the connection was closed"
        return data

    kind, length = struct.unpack(">BxL", read(6))
    return kind, read(length)


def read_answer(connection):
    return decode(BytesIO(read_pdu(connection)[1][6:]), True, True)


@contextmanager
def associated(port, *arguments, **keywords):
    with connect(port) as connection:
        connection.sendall(request(*arguments, **keywords))
        assert read_pdu(connection)[0] == 2
        yield connection
