"""Reading DICOM files, and values from headers that bend the standard."""

import math
import re
import zlib
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import Dataset, dcmread, uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from triage_node.imaging.charsets import register_character_sets
from triage_node.imaging.errors import UnreadableFilmError, unreadable_if_raises
from triage_node.imaging.files import Format, format_of
from triage_node.imaging.limits import check_bytes

DAYS_IN = {"D": 1, "W": 7, "M": 365.25 / 12, "Y": 365.25}
OLDEST_YEARS = 125
NUMBER_BYTES = {"AT": 4, "FD": 8, "FL": 4, "SL": 4, "SS": 2, "SV": 8, "UL": 4, "US": 2, "UV": 8}

_tag = cache(Tag)  # to find a keyword's takes longer than to find its element

register_character_sets()


def read_header(path: str | Path) -> Dataset:
    """A DICOM file's attributes, without its pixels. `file_meta` always names the syntax."""
    if format_of(Path(path)) is not Format.DICOM:
        raise UnreadableFilmError("the file is not DICOM")
    return read_dicom(Path(path), pixels=False)


def read_dicom(path: Path, *, pixels: bool) -> Dataset:
    with unreadable_if_raises("the DICOM file is malformed or cut short"), path.open("rb") as file:
        _check_inflated_size(file)
        file.seek(0)
        dataset = dcmread(file, stop_before_pixels=not pixels, force=True)
        if not dataset.file_meta.get("TransferSyntaxUID"):
            implicit, little_endian = dataset.original_encoding
            explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
            dataset.file_meta.TransferSyntaxUID = (
                uid.ImplicitVRLittleEndian if implicit else explicit
            )
        _drop_broken_numbers(dataset)
        return dataset


def _drop_broken_numbers(dataset: Dataset) -> None:
    """A value whose length does not fit its VR would raise wherever it was first looked at."""
    for raw in list(dataset.values()):
        if isinstance(raw, RawDataElement) and len(raw.value or b"") % NUMBER_BYTES.get(
            raw.VR or "", 1
        ):
            del dataset[raw.tag]


def _check_inflated_size(file: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, whatever size it comes to."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while chunk := file.read(16_384):
            size += len(inflater.decompress(chunk))
            check_bytes(size)


def values(header: Dataset, keyword: str) -> list[Any]:
    """An attribute's values: none if it is absent, empty or cannot be parsed."""
    with suppress(Exception):  # pydicom parses on first use, and fails in many ways
        if (tag := _tag(keyword)) in header and not (element := header[tag]).is_empty:
            many = isinstance(element.value, MultiValue | list) or element.VR == "SQ"
            return list(element.value) if many else [element.value]
    return []


def text(header: Dataset, keyword: str) -> str:
    """An attribute as it was written, or the empty string."""
    return "\\".join(map(str, values(header, keyword)))


def term(header: Dataset, keyword: str) -> str:
    """A code string, in the form that the standard gives it."""
    return text(header, keyword).strip().upper()


def numbers(header: Dataset, keyword: str) -> list[float]:
    """An attribute's values, or none unless all are finite numbers."""
    try:
        found = [float(value) for value in values(header, keyword)]
    except (TypeError, ValueError):
        return []
    return found if all(map(math.isfinite, found)) else []


def number(header: Dataset, keyword: str, default: float) -> float:
    return next(iter(numbers(header, keyword)), default)


def age_years(header: Dataset) -> float | None:
    """The patient's age on the day of the film, from Patient's Age or else from the dates."""
    stated = re.fullmatch(r"(\d{1,3}) ?([DWMY]?)", term(header, "PatientAge"))
    # Anonymisers write 000Y, so a zero counts only in the units used for babies.
    if stated and (int(stated[1]) or stated[2] in ("D", "W", "M")):
        days = int(stated[1]) * DAYS_IN[stated[2] or "Y"]
    else:
        born = _date(header, "PatientBirthDate")
        taken = _date(header, "StudyDate") or _date(header, "ContentDate")
        if not (born and taken):
            return None
        days = (taken - born).days
    years = days / DAYS_IN["Y"]
    return years if 0 <= years <= OLDEST_YEARS else None


def _date(header: Dataset, keyword: str) -> date | None:
    try:
        return date.fromisoformat(term(header, keyword).replace(".", ""))  # ACR-NEMA wrote dots
    except ValueError:
        return None
