"""The HL7 v2.5.1 messages, and their acknowledgements.

A message is made from what is stored and from no clock, so every attempt sends the same one.
"""

import hashlib
from dataclasses import dataclass

import hl7
from pydicom import Dataset

from triage_node.delivery import codes
from triage_node.delivery.codes import Code
from triage_node.delivery.content import find
from triage_node.delivery.instance import PRODUCT
from triage_node.settings.hl7 import Hl7
from triage_node.store.identity import Identity
from triage_node.store.results import Result

_TYPES = {"order": "ORM^O01^ORM_O01", "result": "ORU^R01^ORU_R01"}
_STAT = "^^^^^S"  # a TQ with its priority alone
_PRELIMINARY = "P"
_NULL = '""'  # as a value, it tells the receiver to delete what it has
_ERROR_CODES = {str(code) for code in (*range(100, 105), *range(200, 208))}  # table 0357

_SYNTAX = hl7.parse("MSH|^~\\&|")
# The library's own escapes for these are malformed below 0x10, and a line break for CR.
_CONTROLS = {chr(code): f"X{code:02X}" for code in range(0x20)}


@dataclass(frozen=True)
class Acknowledgement:
    """It leaves out the receiver's own words, which may name the patient."""

    code: str
    control_id: str
    error: str | None


def control_id(settings: Hl7, report: Dataset) -> str:
    source = f"{settings.hl7_message} {report.SOPInstanceUID}"
    return hashlib.sha256(source.encode()).hexdigest()[:20].upper()


def build_message(settings: Hl7, result: Result, report: Dataset) -> bytes:
    identity = result.film.identity
    body = _order(identity) if settings.hl7_message == "order" else _result(result, report)
    segments = [_header(settings, report), _patient(identity), *body]
    return "".join(f"{segment}\r" for segment in segments).encode()


def read_acknowledgement(answer: bytes) -> Acknowledgement | None:
    """None if it is something else."""
    try:
        # Only ASCII is read from it, so its character set does not matter.
        message = hl7.parse(answer.replace(b"\r\n", b"\r").replace(b"\n", b"\r"), "latin-1")
        code, answered = map(str, message.segment("MSA")[1:3])
    except (hl7.ParseException, AssertionError, LookupError, ValueError):
        return None
    errors = (str(s[3]).partition("^")[0] for s in message if str(s[0]) == "ERR" and len(s) > 3)
    return Acknowledgement(code, answered, next((e for e in errors if e in _ERROR_CODES), None))


def escape(text: str) -> str:
    if text == _NULL:
        return "\\X2222\\"
    # The library would write other characters' code points in hex, which is not their UTF-8.
    return "".join(_SYNTAX.escape(c, _CONTROLS) if c.isascii() else c for c in text)


def _header(settings: Hl7, report: Dataset) -> str:
    sender, _, sending_facility = settings.hl7_from.partition("@")
    receiver, _, receiving_facility = settings.hl7_to.partition("@")
    fields = {
        2: "^~\\&",
        3: sender,
        4: sending_facility,
        5: receiver,
        6: receiving_facility,
        7: _made_at(report),
        9: _TYPES[settings.hl7_message],
        10: control_id(settings, report),
        11: "P",  # production
        12: "2.5.1",
        18: "UNICODE UTF-8",
    }
    # MSH-1 is the separator itself.
    return _segment("MSH", {number - 1: value for number, value in fields.items()})


def _patient(identity: Identity) -> str:
    written = next((group for group in identity.patient_name.split("=") if group.strip("^ ")), "")
    family, given, middle, prefix, suffix = [*written.split("^"), "", "", "", ""][:5]
    # PID-5 is required. Type U says that the name is unspecified.
    name = _components(family, given, middle, suffix, prefix) or "^^^^^^U"
    number = _components(identity.patient_id, "", "", identity.issuer)
    return _segment("PID", {1: "1", 3: number, 5: name})


def _order(identity: Identity) -> list[str]:
    """With no OBR, which must name a procedure and would so replace the one that was ordered."""
    return [_segment("ORC", {1: "XO", 3: escape(identity.accession_number), 7: _STAT})]


def _result(result: Result, report: Dataset) -> list[str]:
    """The priority is an observation. The order's own priority fields stay empty."""
    accession, made_at = escape(result.film.identity.accession_number), _made_at(report)
    service = _coded(codes.PRIORITY)
    observations = [(codes.PRIORITY, codes.PRIORITIES[result.assessment.priority])]
    observations += [
        (codes.FINDING, codes.code_of_finding(name)[0])
        for name, finding in result.assessment.findings.items()
        if finding.flagged
    ]
    notes = [f"{PRODUCT}, model {result.model}"]
    notes += [item.TextValue for item in find(report, codes.COMMENT)]
    request = {1: "1", 3: accession, 4: service, 18: accession, 22: made_at, 25: _PRELIMINARY}
    return [
        _segment("OBR", request),
        *(_segment("NTE", {1: str(n), 3: escape(note)}) for n, note in enumerate(notes, 1)),
        *(_observation(n, *observed) for n, observed in enumerate(observations, 1)),
    ]


def _observation(number: int, concept: Code, value: Code) -> str:
    fields = {1: str(number), 2: "CE", 3: _coded(concept), 4: str(number), 5: _coded(value)}
    return _segment("OBX", fields | {11: _PRELIMINARY})


def _coded(code: Code) -> str:
    return _components(code.value, code.meaning, code.scheme)


def _made_at(report: Dataset) -> str:
    return f"{report.ContentDate}{report.ContentTime[:6]}"


def _components(*texts: str) -> str:
    return "^".join(map(escape, texts)).rstrip("^")


def _segment(name: str, fields: dict[int, str]) -> str:
    return "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))])
