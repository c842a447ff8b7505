"""Queries and moves by DCMTK's programs, and by pynetdicom where a test needs every status."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import DataElement, Dataset, dcmread
from pydicom.config import IGNORE
from pydicom.datadict import dictionary_VR

from tests.callers import call
from tests.needs import program
from tests.nodes import LOOPBACK
from triage_node.dicom.pacs import FIND, MOVE


def _dcmtk(name, port, level, keys, options, called):
    """The files that the program wrote, and the last status that it was sent."""
    pairs = {"SpecificCharacterSet": "ISO_IR 192", "QueryRetrieveLevel": level} | keys
    arguments = [part for key, value in pairs.items() for part in ("-k", f"{key}={value}")]
    with TemporaryDirectory() as folder:
        command = [program(name), "-d", "-aec", called, *options, "-od", folder, *arguments]
        done = subprocess.run([*command, LOOPBACK, str(port)], capture_output=True, timeout=60)
        statuses = re.findall(rb"DIMSE Status +: 0x(\w{4})", done.stderr + done.stdout)
        return [dcmread(path) for path in sorted(Path(folder).iterdir())], int(statuses[-1], 16)


def findscu(port, level, *options, called="TRIAGE", **keys):
    return _dcmtk("findscu", port, level, keys, ["-X", *(options or ["-S"])], called)


def movescu(port, viewer_port, level, *options, **keys):
    """It receives what it asks for, as VIEWER."""
    receiving = ["-aet", "VIEWER", "-aem", "VIEWER", "--port", str(viewer_port)]
    return _dcmtk("movescu", port, level, keys, [*receiving, *(options or ["-S"])], "TRIAGE")


def identifier(level, keys):
    query = Dataset()
    for keyword, value in ({"QueryRetrieveLevel": level} | keys).items():
        query.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=IGNORE))
    return query


def find(port, level, called="TRIAGE", **keys):
    """The answers, and the status of every response."""
    with call(port, FIND, called=called) as association:
        responses = list(association.send_c_find(identifier(level, keys), FIND))
    return [answer for _, answer in responses[:-1]], [status for status, _ in responses]


def move(port, to, level, tls=None, **keys):
    """The last response's status and identifier."""
    with call(port, MOVE, tls=tls) as association:
        return list(association.send_c_move(identifier(level, keys), to, MOVE))[-1]
