"""The identifier of a C-FIND or C-MOVE, and that of an answer (PS3.4 C.4.1.1.3 and C.6)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from pydicom import DataElement, Dataset
from pydicom.charset import python_encoding
from pydicom.config import IGNORE
from pydicom.datadict import dictionary_VR
from pydicom.multival import MultiValue
from pydicom.uid import UID
from pynetdicom.events import Event

from triage_node.dicom.pacs import FIND, MOVE
from triage_node.store.catalogue import Level
from triage_node.store.identity import KEYWORDS, Identity
from triage_node.store.matching import BadQueryError, is_universal

FIND_MODELS = (FIND, UID("1.2.840.10008.5.1.4.1.2.1.1"))  # Study Root, Patient Root
MOVE_MODELS = (MOVE, UID("1.2.840.10008.5.1.4.1.2.1.2"))

# The attributes that the node keeps. The first of each level is its unique key.
KEYS = {
    Level.PATIENT: (
        "PatientID",
        "IssuerOfPatientID",
        "PatientName",
        "PatientBirthDate",
        "PatientSex",
    ),
    Level.STUDY: (
        "StudyInstanceUID",
        "AccessionNumber",
        "StudyID",
        "StudyDate",
        "StudyTime",
        "StudyDescription",
    ),
    Level.SERIES: ("SeriesInstanceUID", "Modality", "SeriesNumber", "SeriesDescription"),
    Level.IMAGE: ("SOPInstanceUID", "SOPClassUID", "InstanceNumber"),
}

MAX_UIDS = 1000
MAX_CHARACTERS = 256  # a name's three groups of 64 are the longest that the standard allows

_NO_KEYS = ("QueryRetrieveLevel", "SpecificCharacterSet", "TimezoneOffsetFromUTC")


@dataclass(frozen=True)
class Query:
    """`asked` are all its standard keys, and `given` the values of those that are not universal."""

    level: Level
    root: Level
    asked: Sequence[DataElement]
    given: Mapping[str, str]

    @classmethod
    def of(cls, event: Event) -> Self:
        try:
            elements = {element.keyword: element for element in event.identifier if element.keyword}
            values = {keyword: _text(element) for keyword, element in elements.items()}
        except Exception:  # pydicom parses on first use, and fails in many ways
            raise BadQueryError("The identifier cannot be decoded") from None
        if not set(values.get("SpecificCharacterSet", "").split("\\")) <= python_encoding.keys():
            raise BadQueryError("The Specific Character Set is unknown")

        root = Level.STUDY if event.context.abstract_syntax in (FIND, MOVE) else Level.PATIENT
        levels = [level.name for level in Level if level >= root]
        if (level := values.get("QueryRetrieveLevel")) not in levels:
            names = f"{', '.join(levels[:-1])} or {levels[-1]}"
            raise BadQueryError(f"The Query/Retrieve Level must be {names}")

        asked = [element for keyword, element in elements.items() if keyword not in _NO_KEYS]
        given = {k.keyword: values[k.keyword] for k in asked if not is_universal(values[k.keyword])}
        for keyword, value in given.items():
            _check_size(keyword, value)
        return cls(Level[level], root, asked, given)

    @property
    def kept_keys(self) -> list[str]:
        """Those of its level and of all above."""
        return [keyword for level in Level if level <= self.level for keyword in KEYS[level]]

    def answer(self, known: Mapping[str, object], **always: object) -> Dataset:
        """Every key that was asked for, empty if unknown, and the unique keys in any case."""
        answer = Dataset()
        for key in self.asked:
            answer.add_new(key.tag, key.VR, None)
        unique = [KEYS[level][0] for level in Level if self.root <= level <= self.level]
        values = {k: value for k, value in known.items() if k in answer or k in unique} | always
        values |= {"SpecificCharacterSet": "ISO_IR 192", "QueryRetrieveLevel": self.level.name}
        for keyword, value in values.items():
            answer.add(_element(keyword, value))
        return answer

    def attributes(self, identity: Identity) -> dict[str, object]:
        """What an instance says of its entities, down to the level of the query."""
        kept = self.kept_keys
        return {keyword: getattr(identity, n) for n, keyword in KEYWORDS.items() if keyword in kept}


def _text(element: DataElement) -> str:
    if element.VR == "SQ":
        inner = (leaf for item in element.value for leaf in item.iterall() if leaf.VR != "SQ")
        return "\\".join(filter(None, map(_text, inner)))
    if element.is_empty:
        return ""
    values = element.value if isinstance(element.value, MultiValue) else [element.value]
    return "\\".join(map(str, values)).replace("\0", "").strip()


def _check_size(keyword: str, value: str) -> None:
    if dictionary_VR(keyword) != "UI":
        if len(value) > MAX_CHARACTERS:
            raise BadQueryError(f"{keyword} has over {MAX_CHARACTERS} characters")
    elif value.count("\\") >= MAX_UIDS:
        raise BadQueryError(f"{keyword} lists over {MAX_UIDS} UIDs")


def _element(keyword: str, value: object) -> DataElement:
    """A malformed value goes back as it came, since that is how the PACS knows it."""
    try:
        return DataElement(keyword, dictionary_VR(keyword), value, validation_mode=IGNORE)
    except (ValueError, OverflowError):  # but pydicom takes no number that is none
        return DataElement(keyword, dictionary_VR(keyword), None)
