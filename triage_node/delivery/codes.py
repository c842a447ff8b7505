"""The coded concepts of a report.

They are spelt out, as `pydicom.sr` loads every code of the standard when it is imported.
"""

from typing import NamedTuple
from urllib.parse import quote

from triage_node.model.assessment import Priority, Side


class Code(NamedTuple):
    value: str
    scheme: str
    meaning: str


OURS = "99TRIAGE"
SITE_FINDINGS = "99TRIAGEFINDING"
PRIVATE_SCHEMES = {
    OURS: "triage-node concepts",
    SITE_FINDINGS: "Findings named by a triage-node model",
}

# The frame of TID 1500 (PS3.16)
REPORT = Code("126000", "DCM", "Imaging Measurement Report")
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
ENGLISH = Code("en-US", "RFC5646", "English (United States)")
OBSERVER_TYPE = Code("121005", "DCM", "Observer Type")
DEVICE = Code("121007", "DCM", "Device")
DEVICE_UID = Code("121012", "DCM", "Device Observer UID")
DEVICE_NAME = Code("121013", "DCM", "Device Observer Name")
PROCEDURE = Code("121058", "DCM", "Procedure reported")
CHEST_RADIOGRAPH = Code("399208008", "SCT", "Plain chest X-ray")
IMAGE_LIBRARY = Code("111028", "DCM", "Image Library")
IMAGE_LIBRARY_GROUP = Code("126200", "DCM", "Image Library Group")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
MEASUREMENT_GROUP = Code("125007", "DCM", "Measurement Group")
TRACKING_ID = Code("112039", "DCM", "Tracking Identifier")
TRACKING_UID = Code("112040", "DCM", "Tracking Unique Identifier")
ALGORITHM_NAME = Code("111001", "DCM", "Algorithm Name")
ALGORITHM_VERSION = Code("111003", "DCM", "Algorithm Version")
SOURCE = Code("260753009", "SCT", "Source")
COMMENT = Code("121106", "DCM", "Comment")
NO_UNITS = Code("1", "UCUM", "no units")

# What is said of the film
PRIORITY = Code("260870009", "SCT", "Priority")
PRIORITIES = {
    Priority.STAT: Code("STAT", OURS, "Stat"),
    Priority.HIGH: Code("HIGH", OURS, "High"),
    Priority.ROUTINE: Code("ROUTINE", OURS, "Routine"),
    Priority.NOT_ASSESSED: Code("NOT_ASSESSED", OURS, "Not assessed"),
}
REASON = Code("REASON", OURS, "Reason not assessed")
UNREFERENCED_FILM = Code("FILM", OURS, "Film with an invalid identifier")

# What is said of each finding
FINDING = Code("121071", "DCM", "Finding")
FLAGGED = Code("FLAGGED", OURS, "Flagged")
NOT_FLAGGED = Code("NOT_FLAGGED", OURS, "Not flagged")
PROBABILITY = Code("122157", "DCM", "Probability")
THRESHOLD = Code("122411", "DCM", "Threshold Value")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
CHEST = Code("816094009", "SCT", "Chest")
LATERALITY = Code("272741003", "SCT", "Laterality")
SIDES = {Side.LEFT: Code("7771000", "SCT", "Left"), Side.RIGHT: Code("24028007", "SCT", "Right")}
FINDINGS = {
    "abnormal": Code("263654008", "SCT", "Abnormal"),
    "cardiomegaly": Code("8186001", "SCT", "Cardiomegaly"),
    "edema": Code("19242006", "SCT", "Pulmonary edema"),
    "effusion": Code("60046008", "SCT", "Pleural effusion"),
    "infiltrate": Code("112121", "DCM", "Infiltrate"),
    "mediastinum": Code("363646005", "SCT", "Widened mediastinum"),
    "pneumothorax": Code("36118008", "SCT", "Pneumothorax"),
}


def code_of_finding(name: str) -> tuple[Code, Side | None]:
    """A finding's code, and the side that a name such as `effusion_left` confines it to."""
    stem, _, ending = name.rpartition("_")
    if stem in FINDINGS and ending in SIDES:
        return FINDINGS[stem], Side(ending)
    meaning = long_string(name.replace("_", " ").capitalize()) or "Unnamed finding"
    return FINDINGS.get(name) or Code(quote(name, safe=""), SITE_FINDINGS, meaning), None


def long_string(text: str) -> str:
    """As much of `text` as a Long String can hold (PS3.5 6.2)."""
    printable = "".join(c if c.isprintable() and c != "\\" else " " for c in text)
    return printable.strip().encode()[:64].decode(errors="ignore").rstrip()
