"""An assessment as the content tree of TID 1500 (PS3.16)."""

from pydicom import Dataset

from triage_node.delivery import codes, content
from triage_node.delivery.content import CONTEXT, MODIFIER, Item
from triage_node.delivery.instance import PRODUCT, derived_uid
from triage_node.delivery.subject import can_be_referenced
from triage_node.delivery.wording import CAUTION, OUTRANKED, scope_of
from triage_node.imaging.header import text
from triage_node.model.assessment import Assessment, Finding, Priority


def content_tree(
    header: Dataset, assessment: Assessment, priority: Priority, model: str, uid: str
) -> list[Item]:
    """The items under the root of the report `uid`. `priority` is the study's."""
    source = content.image(codes.SOURCE, header) if can_be_referenced(header) else None
    return [
        *_context(),
        _evaluations(assessment, priority, model),
        *_measurements(assessment, source, uid),
        _image_library(source) if source else _unreferenced(header),
    ]


def _context() -> list[Item]:
    return [
        content.code(codes.LANGUAGE, codes.ENGLISH, MODIFIER),
        content.code(codes.OBSERVER_TYPE, codes.DEVICE, CONTEXT),
        content.uid(codes.DEVICE_UID, derived_uid(PRODUCT, "device"), CONTEXT),
        content.text(codes.DEVICE_NAME, PRODUCT, CONTEXT),
        content.code(codes.PROCEDURE, codes.CHEST_RADIOGRAPH, MODIFIER),
    ]


def _evaluations(assessment: Assessment, priority: Priority, model: str) -> Item:
    declined = assessment.priority is Priority.NOT_ASSESSED
    reasons = [content.text(codes.REASON, assessment.reason or "")] if declined else []
    scope = scope_of(assessment)
    if priority != assessment.priority:
        scope = f"{OUTRANKED.format(priority, assessment.priority)} {scope}"
    return content.container(
        codes.EVALUATIONS,
        content.text(codes.ALGORITHM_NAME, PRODUCT, MODIFIER),
        content.text(codes.ALGORITHM_VERSION, model, MODIFIER),
        content.code(codes.PRIORITY, codes.PRIORITIES[priority]),
        *reasons,
        content.text(codes.COMMENT, scope),
        content.text(codes.COMMENT, CAUTION),
    )


def _measurements(assessment: Assessment, source: Item | None, uid: str) -> list[Item]:
    findings = sorted(assessment.findings.items(), key=lambda item: not item[1].flagged)
    groups = [_measurement_group(name, finding, source, uid) for name, finding in findings]
    return [content.container(codes.MEASUREMENTS, *groups)] if groups else []


def _measurement_group(name: str, finding: Finding, source: Item | None, uid: str) -> Item:
    """TID 1501. It has a Finding item only if flagged, as readers take one for an assertion."""
    concept, side = codes.code_of_finding(name)
    items = [
        content.text(codes.TRACKING_ID, name, CONTEXT),
        content.uid(codes.TRACKING_UID, derived_uid(uid, f"finding {name}"), CONTEXT),
    ]
    if finding.flagged:
        items.append(content.code(codes.FINDING, concept))
        side = side or finding.side
    if side:
        laterality = content.code(codes.LATERALITY, codes.SIDES[side], MODIFIER)
        items.append(content.code(codes.FINDING_SITE, codes.CHEST, MODIFIER, laterality))
    if source:
        items.append(source)
    return content.container(
        codes.MEASUREMENT_GROUP,
        *items,
        content.number(codes.PROBABILITY, finding.score),
        content.number(codes.THRESHOLD, finding.threshold),
        content.code(concept, codes.FLAGGED if finding.flagged else codes.NOT_FLAGGED),
    )


def _image_library(source: Item) -> Item:
    group = content.container(codes.IMAGE_LIBRARY_GROUP, source)
    return content.container(codes.IMAGE_LIBRARY, group)


def _unreferenced(header: Dataset) -> Item:
    return content.text(codes.UNREFERENCED_FILM, text(header, "SOPInstanceUID"))
