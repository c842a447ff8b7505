"""A film's assessment as a Comprehensive SR on TID 1500, and that report as plain text."""

import uuid
from datetime import datetime
from importlib.metadata import version

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ComprehensiveSRStorage, ExplicitVRLittleEndian

from triage_node.delivery import codes, content
from triage_node.delivery.content import CONTEXT, MODIFIER, dataset, find
from triage_node.delivery.subject import can_be_referenced, patient_and_study
from triage_node.imaging.header import text
from triage_node.model.assessment import Assessment, Finding, Priority

PRODUCT = "triage-node"
VERSION = version(PRODUCT)
SERIES_NUMBER = 9001  # after the films, in a viewer's list

CAUTION = "Automatic, preliminary and unverified. This is an order of reading, not a diagnosis."
SCOPE = "Looked for: {}. Nothing else was looked for. A finding that is not flagged may be present."
OUTRANKED = "The study stays {} because of another film. This film alone is {}."
NO_SCOPE = "Nothing was looked for. This says nothing of how urgent the film is."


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
            dataset(CodingSchemeDesignator=designator, CodingSchemeName=name)
            for designator, name in codes.PRIVATE_SCHEMES.items()
        ],
        Modality="SR",
        SeriesInstanceUID=derived_uid(uid, "series"),
        SeriesNumber=SERIES_NUMBER,
        SeriesDescription=_headline(assessment, priority),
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
        ContentTemplateSequence=[dataset(MappingResource="DCMR", TemplateIdentifier="1500")],
        ContentSequence=[
            *_context(),
            _evaluations(assessment, priority, model),
            *_measurements(assessment, film, uid),
            _image_library(film) if film is not None else _unreferenced(header),
        ],
    )
    return as_file(report)


def as_file(instance: Dataset) -> Dataset:
    """The instance, given what a Part 10 file has before its data set."""
    instance.preamble = bytes(128)
    instance.file_meta = FileMetaDataset(
        dataset(
            FileMetaInformationGroupLength=0,  # pydicom counts it when it writes
            FileMetaInformationVersion=b"\x00\x01",
            MediaStorageSOPClassUID=instance.SOPClassUID,
            MediaStorageSOPInstanceUID=instance.SOPInstanceUID,
            TransferSyntaxUID=ExplicitVRLittleEndian,
            ImplementationClassUID=derived_uid(PRODUCT, "implementation"),
        )
    )
    return instance


def priority_of(report: Dataset) -> Priority:
    """The study's, as it was when the report was written."""
    said = _meaning(next(find(report, codes.PRIORITY)))
    return next(priority for priority, code in codes.PRIORITIES.items() if code.meaning == said)


def flags_of(assessment: Assessment) -> list[str]:
    """The flagged findings. "abnormal" says least, so it is last."""
    flagged = [name for name, finding in assessment.findings.items() if finding.flagged]
    return sorted(flagged, key=lambda name: name == "abnormal")


def scope_of(assessment: Assessment) -> str:
    if assessment.priority is Priority.NOT_ASSESSED:
        return NO_SCOPE
    sought = (codes.code_of_finding(name)[0].meaning.lower() for name in assessment.findings)
    return SCOPE.format(", ".join(dict.fromkeys(sought)))


def describe_report(report: Dataset) -> str:
    """What a report says, read back from its content."""
    priority = _meaning(next(find(report, codes.PRIORITY)))
    lines = [f"Priority: {priority.upper()}"]
    lines += [f"Reason: {item.TextValue}" for item in find(report, codes.REASON)]
    lines += [_describe_finding(group) for group in find(report, codes.MEASUREMENT_GROUP)]
    lines += [f"Model: {item.TextValue}" for item in find(report, codes.ALGORITHM_VERSION)]
    lines += [item.TextValue for item in find(report, codes.COMMENT)]
    return "\n".join(lines)


def _headline(assessment: Assessment, priority: Priority) -> str:
    """For Series Description, which is all of a report that many viewers list."""
    headline = "TRIAGE " + codes.PRIORITIES[priority].meaning.upper()
    if priority != assessment.priority:
        headline += f" by another film; this one {assessment.priority}"
    for count, name in enumerate(flags_of(assessment)):
        longer = f"{headline}{', ' if count else ': '}{name}"
        if longer != codes.long_string(longer) or not codes.long_string(longer + " +").endswith(
            "+"
        ):
            return headline + " +"
        headline = longer
    return headline


def _context() -> list[Dataset]:
    return [
        content.code(codes.LANGUAGE, codes.ENGLISH, MODIFIER),
        content.code(codes.OBSERVER_TYPE, codes.DEVICE, CONTEXT),
        content.uid(codes.DEVICE_UID, derived_uid(PRODUCT, "device"), CONTEXT),
        content.text(codes.DEVICE_NAME, PRODUCT, CONTEXT),
        content.code(codes.PROCEDURE, codes.CHEST_RADIOGRAPH, MODIFIER),
    ]


def _evaluations(assessment: Assessment, priority: Priority, model: str) -> Dataset:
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


def _measurements(assessment: Assessment, film: Dataset | None, uid: str) -> list[Dataset]:
    findings = sorted(assessment.findings.items(), key=lambda item: not item[1].flagged)
    groups = [_measurement_group(name, finding, film, uid) for name, finding in findings]
    return [content.container(codes.MEASUREMENTS, *groups)] if groups else []


def _measurement_group(name: str, finding: Finding, film: Dataset | None, uid: str) -> Dataset:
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
    if film is not None:
        items.append(content.image(codes.SOURCE, film))
    return content.container(
        codes.MEASUREMENT_GROUP,
        *items,
        content.number(codes.PROBABILITY, finding.score),
        content.number(codes.THRESHOLD, finding.threshold),
        content.code(concept, codes.FLAGGED if finding.flagged else codes.NOT_FLAGGED),
    )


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


def _image_library(film: Dataset) -> Dataset:
    group = content.container(codes.IMAGE_LIBRARY_GROUP, content.image(codes.SOURCE, film))
    return content.container(codes.IMAGE_LIBRARY, group)


def _unreferenced(header: Dataset) -> Dataset:
    return content.text(codes.UNREFERENCED_FILM, text(header, "SOPInstanceUID"))


def _citation(instance: Dataset) -> Dataset:
    """PS3.3 table C.17-3"""
    series = dataset(
        SeriesInstanceUID=instance.SeriesInstanceUID,
        ReferencedSOPSequence=[content.reference(instance)],
    )
    return dataset(StudyInstanceUID=instance.StudyInstanceUID, ReferencedSeriesSequence=[series])


def derived_uid(source: str, purpose: str) -> str:
    """The same UID whenever a report is built again (PS3.5 B.2)."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'{source} {purpose}').int}"
