"""The chest films that a PACS holds, as far as its descriptions tell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydicom import Dataset

from triage_node.dicom.pacs import Pacs, names_one
from triage_node.store.identity import called_chest, is_described, text_of

_MODALITIES = ("CR", "DX")


@dataclass(frozen=True)
class Study:
    """As the PACS lists it. When its count of instances changes, it is another Study.

    `latest_start` is YYYYMMDDHHMMSS, with the part that is left out as late as it could be.
    """

    uid: str
    instances: str
    latest_start: str
    called_chest: bool
    described: bool


def studies(pacs: Pacs, dates: str) -> list[Study]:
    """Those with radiographs. `dates` is a date or a range, as in PS3.4 C.2.2.2.5."""
    found = []
    # Not every PACS matches a list of modalities, or a time together with its date.
    for modality in _MODALITIES:
        for answer in pacs.find(
            "STUDY",
            StudyDate=dates,
            ModalitiesInStudy=modality,
            StudyInstanceUID="",
            StudyTime="",
            StudyDescription="",
            NumberOfStudyRelatedInstances="",
        ):
            if names_one(uid := text_of(answer, "StudyInstanceUID")):
                count = text_of(answer, "NumberOfStudyRelatedInstances")
                start = _latest_start(answer)
                found.append(Study(uid, count, start, called_chest(answer), is_described(answer)))
    return list(dict.fromkeys(found))


def chest_films(pacs: Pacs, study: Study) -> Iterator[dict[str, str]]:
    """The keys that name each."""
    for series in _chest_series(pacs, study):
        keys = {"StudyInstanceUID": study.uid, "SeriesInstanceUID": series}
        for answer in pacs.find("IMAGE", SOPInstanceUID="", **keys):
            if names_one(uid := text_of(answer, "SOPInstanceUID")):
                yield keys | {"SOPInstanceUID": uid}


def _latest_start(study: Dataset) -> str:
    day, time = (re.sub(r"\D", "", text_of(study, key)) for key in ("StudyDate", "StudyTime"))
    return day + time[:6].ljust(6, "9") if len(day) == 8 else ""


def _chest_series(pacs: Pacs, study: Study) -> Iterator[str]:
    """Those that are called a chest, and those that are called nothing, which pixels must tell."""
    for series in pacs.find(
        "SERIES",
        StudyInstanceUID=study.uid,
        SeriesInstanceUID="",
        Modality="",
        BodyPartExamined="",
        SeriesDescription="",
        ProtocolName="",
    ):
        uid = text_of(series, "SeriesInstanceUID")
        nameless = not (study.described or is_described(series))
        may_be_chest = study.called_chest or called_chest(series) or nameless
        if may_be_chest and text_of(series, "Modality") in _MODALITIES and names_one(uid):
            yield uid
