"""The items of a structured report's content tree (PS3.3 C.17.3)."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence
from pydicom.tag import Tag

from triage_node.delivery.codes import NO_UNITS, Code

CONTAINS = "CONTAINS"
CONTEXT = "HAS OBS CONTEXT"
MODIFIER = "HAS CONCEPT MOD"
UTF_8 = "ISO_IR 192"


def dataset(**attributes: Any) -> Dataset:
    """A data set of the given attributes, in which a `Code` stands for its code sequence.

    pydicom does not judge the values, as its warnings would quote them into the log.
    """
    elements = [_element(keyword, value) for keyword, value in attributes.items()]
    made = Dataset({element.tag: element for element in elements}, parent_encoding=["UTF8"])
    made.set_original_encoding(False, True, ["UTF8"])  # lets encoded elements be written as is
    return made


def _element(keyword: str, value: Any) -> DataElement | RawDataElement:
    if isinstance(value, Code):
        return _code_sequence(keyword, value)
    tag, vr = _tag_and_vr(keyword)
    return DataElement(tag, vr, value, validation_mode=config.IGNORE)


@lru_cache
def _tag_and_vr(keyword: str) -> tuple[int, str]:
    return Tag(keyword), dictionary_VR(keyword)


@lru_cache(maxsize=1024)
def _code_sequence(keyword: str, code: Code) -> RawDataElement:
    """Codes are most of a report and the same in every one, so each is encoded once."""
    value = {"CodeValue" if len(code.value) <= 16 else "LongCodeValue": code.value}
    entry = dataset(**value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    write_sequence(buffer, DataElement(keyword, "SQ", [entry]), ["UTF8"])
    return RawDataElement(Tag(keyword), "SQ", buffer.tell(), buffer.getvalue(), 0, False, True)


def container(name: Code, *children: Dataset) -> Dataset:
    return _item("CONTAINER", name, CONTAINS, children, ContinuityOfContent="SEPARATE")


def code(name: Code, value: Code, relation: str = CONTAINS, *children: Dataset) -> Dataset:
    return _item("CODE", name, relation, children, ConceptCodeSequence=value)


def text(name: Code, value: str, relation: str = CONTAINS) -> Dataset:
    printable = "".join(c if c.isprintable() else " " for c in value)
    return _item("TEXT", name, relation, (), TextValue=printable.strip() or "not given")


def uid(name: Code, value: str, relation: str = CONTAINS) -> Dataset:
    return _item("UIDREF", name, relation, (), UID=value)


def number(name: Code, value: float) -> Dataset:
    measured = dataset(NumericValue=f"{value:.6g}", MeasurementUnitsCodeSequence=NO_UNITS)
    return _item("NUM", name, CONTAINS, (), MeasuredValueSequence=[measured])


def image(name: Code, film: Dataset) -> Dataset:
    return _item("IMAGE", name, CONTAINS, (), ReferencedSOPSequence=[reference(film)])


def reference(instance: Dataset) -> Dataset:
    return dataset(
        ReferencedSOPClassUID=instance.SOPClassUID,
        ReferencedSOPInstanceUID=instance.SOPInstanceUID,
    )


def _item(
    kind: str, name: Code, relation: str, children: tuple[Dataset, ...], **value: Any
) -> Dataset:
    if children:
        value["ContentSequence"] = list(children)
    return dataset(RelationshipType=relation, ValueType=kind, ConceptNameCodeSequence=name, **value)


def find(item: Dataset, name: Code) -> Iterator[Dataset]:
    """The items of this name at any depth below `item`, in the order of the document."""
    for child in item.get("ContentSequence", []):
        concept = child.ConceptNameCodeSequence[0]
        if (concept.get("CodeValue"), concept.CodingSchemeDesignator) == name[:2]:
            yield child
        yield from find(child, name)
