"""The items of a structured report's content tree (PS3.3 C.17.3).

A report has hundreds of elements in its sequences, all of them text. They are encoded as they are
made, in Explicit VR Little Endian and UTF-8, which takes a fraction of pydicom's time.
"""

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NewType

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import BaseTag, ItemTag, Tag
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, EXPLICIT_VR_LENGTH_32

from triage_node.delivery.codes import NO_UNITS, Code
from triage_node.imaging import header

CONTAINS = "CONTAINS"
CONTEXT = "HAS OBS CONTEXT"
MODIFIER = "HAS CONCEPT MOD"
UTF_8 = "ISO_IR 192"

Item = NewType("Item", bytes)
"""An encoded item of a sequence."""

Value = str | Code | list[Item]
"""A `Code` stands for its code sequence."""


def dataset(**attributes: Any) -> Dataset:
    """A data set of the given attributes. A sequence is a `Code` or a list of `Item`.

    pydicom does not judge the values, as its warnings would quote them into the log.
    """
    elements = [_element(keyword, value) for keyword, value in attributes.items()]
    made = Dataset({element.tag: element for element in elements}, parent_encoding=["UTF8"])
    made.set_original_encoding(False, True, ["UTF8"])  # lets encoded elements be written as is
    return made


def item(**attributes: Value) -> Item:
    """PS3.5 7.1.2 and 7.5"""
    body = b""
    for keyword in sorted(attributes, key=_number):
        tag, vr = _tag_and_vr(keyword)
        value = _encoded(attributes[keyword], vr)
        if len(value) > 0xFFFF and vr not in EXPLICIT_VR_LENGTH_32:
            vr = "UN"  # PS3.5 6.2.2
        layout = "<HH2s2xI" if vr in EXPLICIT_VR_LENGTH_32 else "<HH2sH"
        body += struct.pack(layout, tag >> 16, tag & 0xFFFF, vr.encode(), len(value)) + value
    return Item(struct.pack("<HHI", ItemTag.group, ItemTag.element, len(body)) + body)


def _element(keyword: str, value: Any) -> DataElement | RawDataElement:
    tag, vr = _tag_and_vr(keyword)
    if vr != "SQ":
        return DataElement(tag, vr, value, validation_mode=config.IGNORE)
    items = _encoded(value, vr)
    return RawDataElement(tag, vr, len(items), items, 0, False, True)


def _encoded(value: Value, vr: str) -> bytes:
    if isinstance(value, Code):
        return _code_item(value)
    if isinstance(value, list):
        return b"".join(value)
    encoded = value.encode("utf-8" if vr in CUSTOMIZABLE_CHARSET_VR else "latin-1", "replace")
    return encoded + (b"\0" if vr == "UI" else b" ") * (len(encoded) % 2)


@lru_cache(maxsize=256)
def _tag_and_vr(keyword: str) -> tuple[BaseTag, str]:
    return Tag(keyword), dictionary_VR(keyword)


def _number(keyword: str) -> int:
    return int(_tag_and_vr(keyword)[0])


@lru_cache(maxsize=1024)
def _code_item(code: Code) -> Item:
    value = {"CodeValue" if len(code.value) <= 16 else "LongCodeValue": code.value}
    return item(**value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)


def container(name: Code, *children: Item) -> Item:
    return _named("CONTAINER", name, CONTAINS, children, ContinuityOfContent="SEPARATE")


def code(name: Code, value: Code, relation: str = CONTAINS, *children: Item) -> Item:
    return _named("CODE", name, relation, children, ConceptCodeSequence=value)


def text(name: Code, value: str, relation: str = CONTAINS) -> Item:
    printable = "".join(c if c.isprintable() else " " for c in value)
    return _named("TEXT", name, relation, (), TextValue=printable.strip() or "not given")


def uid(name: Code, value: str, relation: str = CONTAINS) -> Item:
    return _named("UIDREF", name, relation, (), UID=value)


def number(name: Code, value: float) -> Item:
    measured = item(NumericValue=f"{value:.6g}", MeasurementUnitsCodeSequence=NO_UNITS)
    return _named("NUM", name, CONTAINS, (), MeasuredValueSequence=[measured])


def image(name: Code, film: Dataset) -> Item:
    return _named("IMAGE", name, CONTAINS, (), ReferencedSOPSequence=[reference(film)])


def reference(instance: Dataset) -> Item:
    return item(
        ReferencedSOPClassUID=header.text(instance, "SOPClassUID"),
        ReferencedSOPInstanceUID=header.text(instance, "SOPInstanceUID"),
    )


def _named(
    kind: str, name: Code, relation: str, children: tuple[Item, ...], **value: Value
) -> Item:
    if children:
        value["ContentSequence"] = list(children)
    return item(RelationshipType=relation, ValueType=kind, ConceptNameCodeSequence=name, **value)


def find(parent: Dataset, name: Code) -> Iterator[Dataset]:
    """The items of this name at any depth below `parent`, in the order of the document."""
    for child in parent.get("ContentSequence", []):
        concept = child.ConceptNameCodeSequence[0]
        if (concept.get("CodeValue"), concept.CodingSchemeDesignator) == name[:2]:
            yield child
        yield from find(child, name)
