"""What a report takes from its film's header, where any value may be missing or malformed."""

import re
from collections.abc import Callable
from datetime import date
from typing import Any

from pydicom import Dataset, config
from pydicom.uid import RE_VALID_UID, UID

from triage_node.delivery.codes import long_string
from triage_node.delivery.content import item
from triage_node.imaging.header import text, values

# A PACS files a report by these, so they are copied exactly even when they are malformed.
IDENTIFIERS = ("PatientName", "PatientID", "StudyInstanceUID", "AccessionNumber", "StudyID")
ISSUER = ("LocalNamespaceEntityID", "UniversalEntityID", "UniversalEntityIDType")
ISSUER_SEQUENCES = ("IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence")


def patient_and_study(header: Dataset) -> dict[str, Any]:
    """The Patient and General Study modules, by keyword."""
    attributes: dict[str, Any] = {keyword: text(header, keyword) for keyword in IDENTIFIERS}
    attributes |= {keyword: mend(text(header, keyword)) for keyword, mend in MENDED.items()}
    attributes |= _present(header, "IssuerOfPatientID")
    for keyword in ISSUER_SEQUENCES:
        for entry in values(header, keyword)[:1]:
            if issuer := _present(entry, *ISSUER):
                attributes[keyword] = [item(**issuer)]
    if description := long_string(text(header, "StudyDescription")):
        attributes["StudyDescription"] = description
    return attributes


def can_be_referenced(header: Dataset) -> bool:
    """Whether a reference to the film would be valid. Readers reject a report for a bad one."""
    uids = [text(header, key) for key in ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID")]
    return (
        all(len(uid) <= 64 and RE_VALID_UID.fullmatch(uid) for uid in uids)
        and "Image Storage" in UID(uids[0], validation_mode=config.IGNORE).name
        and bool(text(header, "StudyInstanceUID"))
    )


def _present(source: Dataset, *keywords: str) -> dict[str, str]:
    return {keyword: value for keyword in keywords if (value := text(source, keyword))}


def _date(value: str) -> str:
    digits = re.sub(r"[-./ ]", "", value)
    try:
        date.fromisoformat(digits)
    except ValueError:
        return ""
    return _matching(r"[12]\d{7}", digits)


def _time(value: str) -> str:
    return _matching(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", value.replace(":", ""))


def _sex(value: str) -> str:
    return _matching("[MFO]", value.upper())


def _name(value: str) -> str:
    groups = value.split("=")
    valid = all(group == long_string(group) and group.count("^") < 5 for group in groups)
    return value if valid and len(groups) <= 3 else ""


def _matching(pattern: str, value: str) -> str:
    return value.strip() if re.fullmatch(pattern, value.strip(), re.ASCII) else ""


# These are put in the standard's form, or else left empty.
MENDED: dict[str, Callable[[str], str]] = {
    "PatientBirthDate": _date,
    "PatientSex": _sex,
    "StudyDate": _date,
    "StudyTime": _time,
    "ReferringPhysicianName": _name,
}
