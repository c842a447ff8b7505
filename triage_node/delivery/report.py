"""A film's assessment as a Comprehensive SR, and what can be read back from one."""

from datetime import datetime

from pydicom import Dataset
from pydicom.uid import ComprehensiveSRStorage

from triage_node.delivery import codes, content
from triage_node.delivery.content import Item, dataset, find, item
from triage_node.delivery.instance import PRODUCT, SERIES_NUMBER, VERSION, as_file, derived_uid
from triage_node.delivery.subject import can_be_referenced, patient_and_study
from triage_node.delivery.template import content_tree
from triage_node.delivery.wording import headline_of
from triage_node.imaging.header import text
from triage_node.model.assessment import Assessment, Priority


def build_report(
    header: Dataset,
    assessment: Assessment,
    model: str,
    *,
    uid: str,
    replaces: Dataset | None = None,
    study_priority: Priority = Priority.NOT_ASSESSED,
) -> Dataset:
    """The report with SOP Instance UID `uid` on the film whose header is given.

    `model` is the identity of the model, and `replaces` an earlier report that this one corrects.
    `study_priority` is that of the study's other films, which this report must not seem to lower.
    """
    priority = min(assessment.priority, study_priority, key=list(Priority).index)
    now = datetime.now()
    subject = patient_and_study(header)
    subject["StudyInstanceUID"] = subject["StudyInstanceUID"] or derived_uid(uid, "study")
    film = header if can_be_referenced(header) else None
    cited = {"CurrentRequestedProcedureEvidenceSequence": film}
    cited["PredecessorDocumentsSequence"] = replaces
    report = dataset(
        **subject,
        **{key: [_citation(instance)] for key, instance in cited.items() if instance is not None},
        SpecificCharacterSet=content.UTF_8,
        SOPClassUID=ComprehensiveSRStorage,
        SOPInstanceUID=uid,
        CodingSchemeIdentificationSequence=[
            item(CodingSchemeDesignator=designator, CodingSchemeName=name)
            for designator, name in codes.PRIVATE_SCHEMES.items()
        ],
        Modality="SR",
        SeriesInstanceUID=derived_uid(uid, "series"),
        SeriesNumber=SERIES_NUMBER,
        SeriesDescription=headline_of(assessment, priority),
        ReferencedPerformedProcedureStepSequence=[],
        Manufacturer=PRODUCT,
        ManufacturerModelName=PRODUCT,
        SoftwareVersions=VERSION,
        InstanceNumber=1,
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S.%f}",
        PreliminaryFlag="PRELIMINARY",
        CompletionFlag="COMPLETE",
        VerificationFlag="UNVERIFIED",
        PerformedProcedureCodeSequence=[],
        ValueType="CONTAINER",
        ConceptNameCodeSequence=codes.REPORT,
        ContinuityOfContent="SEPARATE",
        ContentTemplateSequence=[item(MappingResource="DCMR", TemplateIdentifier="1500")],
        ContentSequence=content_tree(header, assessment, priority, model, uid),
    )
    return as_file(report)


def priority_of(report: Dataset) -> Priority:
    """The study's, as it was when the report was written."""
    said = _meaning(next(find(report, codes.PRIORITY)))
    return next(priority for priority, code in codes.PRIORITIES.items() if code.meaning == said)


def describe_report(report: Dataset) -> str:
    """What a report says, read back from its content."""
    priority = _meaning(next(find(report, codes.PRIORITY)))
    lines = [f"Priority: {priority.upper()}"]
    lines += [f"Reason: {item.TextValue}" for item in find(report, codes.REASON)]
    lines += [_describe_finding(group) for group in find(report, codes.MEASUREMENT_GROUP)]
    lines += [f"Model: {item.TextValue}" for item in find(report, codes.ALGORITHM_VERSION)]
    lines += [item.TextValue for item in find(report, codes.COMMENT)]
    return "\n".join(lines)


def _describe_finding(group: Dataset) -> str:
    result = group.ContentSequence[-1]
    sides = [_meaning(item).lower() for item in find(group, codes.LATERALITY)]
    name = ", ".join([result.ConceptNameCodeSequence[0].CodeMeaning, *sides])
    score, threshold = (
        next(find(group, concept)).MeasuredValueSequence[0].NumericValue
        for concept in (codes.PROBABILITY, codes.THRESHOLD)
    )
    return f"  {name:<24} {_meaning(result).lower():<12} {score:.2f} (threshold {threshold:.2f})"


def _meaning(item: Dataset) -> str:
    return str(item.ConceptCodeSequence[0].CodeMeaning)


def _citation(instance: Dataset) -> Item:
    """PS3.3 table C.17-3"""
    series = item(
        SeriesInstanceUID=text(instance, "SeriesInstanceUID"),
        ReferencedSOPSequence=[content.reference(instance)],
    )
    return item(
        StudyInstanceUID=text(instance, "StudyInstanceUID"), ReferencedSeriesSequence=[series]
    )
