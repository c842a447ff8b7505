"""What a film's header says that it is, and whose."""

import re
from dataclasses import dataclass, field
from typing import Self

from pydicom import Dataset

from triage_node.imaging.header import text

KEYWORDS = {
    "patient_id": "PatientID",
    "issuer": "IssuerOfPatientID",
    "patient_name": "PatientName",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "study_uid": "StudyInstanceUID",
    "accession_number": "AccessionNumber",
    "study_date": "StudyDate",
    "study_time": "StudyTime",
    "series_uid": "SeriesInstanceUID",
    "modality": "Modality",
    "instance_uid": "SOPInstanceUID",
    "local_study_id": "StudyID",
    "study_description": "StudyDescription",
    "series_number": "SeriesNumber",
    "series_description": "SeriesDescription",
    "sop_class": "SOPClassUID",
    "instance_number": "InstanceNumber",
}

# Their scanners store screens and dose sheets as Secondary Captures.
OTHER_MODALITIES = ("CT", "MR", "US", "NM", "PT", "MG", "XA", "ECG", "DOC", "SR")

_DESCRIPTIONS = ("BodyPartExamined", "StudyDescription", "SeriesDescription", "ProtocolName")
_CHEST = re.compile(r"(?<![a-z])(chest|th?[oó]rax|torace|lung|cxr)|胸部", re.IGNORECASE)

_DERIVATIONS = ("ImageType", "SeriesDescription", "DerivationDescription", "ImageComments")
_PROCESSING = re.compile(
    r"(bone|rib)[ _-]?(suppress|remov|subtract)|soft[ _-]?tissue|enhanc|clear[ _-]?read",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Identity:
    """Values as they were received, well formed or not. An absent one is empty."""

    patient_id: str
    issuer: str
    patient_name: str
    birth_date: str
    sex: str
    study_uid: str
    accession_number: str
    study_date: str
    study_time: str
    series_uid: str
    modality: str
    instance_uid: str
    # Only queries use these. A film that comes again with others is still the same film.
    local_study_id: str = field(default="", compare=False)
    study_description: str = field(default="", compare=False)
    series_number: str = field(default="", compare=False)
    series_description: str = field(default="", compare=False)
    sop_class: str = field(default="", compare=False)
    instance_number: str = field(default="", compare=False)

    @classmethod
    def of(cls, header: Dataset) -> Self:
        values = {name: text_of(header, keyword) for name, keyword in KEYWORDS.items()}
        values["instance_uid"] = values["instance_uid"] or text_of(
            header.file_meta, "MediaStorageSOPInstanceUID"
        )
        # A film that names no study is a study of its own.
        values["study_uid"] = values["study_uid"] or values["instance_uid"]
        if text_of(header, "Manufacturer") == "triage-node":
            values["modality"] = "DOC"  # the node's own picture, whatever a PACS has made of it
        return cls(**values)


def called_chest(header: Dataset) -> bool:
    return any(_CHEST.search(text_of(header, keyword)) for keyword in _DESCRIPTIONS)


def is_described(header: Dataset) -> bool:
    return any(text_of(header, keyword) for keyword in _DESCRIPTIONS)


def is_processed_copy(header: Dataset) -> bool:
    """Many devices call every film DERIVED, so the header must also name the processing."""
    is_derived = text_of(header, "ImageType").upper().startswith("DERIVED")
    return is_derived and any(_PROCESSING.search(text_of(header, key)) for key in _DERIVATIONS)


def text_of(dataset: Dataset, keyword: str) -> str:
    return text(dataset, keyword).replace("\0", "").strip()
