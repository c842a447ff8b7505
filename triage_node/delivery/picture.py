"""A Secondary Capture of the flags and their evidence, for viewers that hide reports."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from io import BytesIO

from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, SecondaryCaptureImageStorage
from pynetdicom import build_context

from triage_node.archive.search import Archive
from triage_node.delivery import content
from triage_node.delivery.channel import Channel, Send, WithheldError
from triage_node.delivery.drawing import Legend, Rgb, draw
from triage_node.delivery.instance import PRODUCT, SERIES_NUMBER, VERSION, as_file, derived_uid
from triage_node.delivery.report import priority_of
from triage_node.delivery.sr import ReportChannel, c_store
from triage_node.delivery.subject import patient_and_study
from triage_node.delivery.wording import CAUTION, flags_of
from triage_node.errors import TriageError
from triage_node.imaging import from_jpeg
from triage_node.line import Line
from triage_node.peers import Destination
from triage_node.settings import Settings
from triage_node.store import results
from triage_node.store.outbox import Message
from triage_node.store.results import Result

PICTURES = [
    build_context(SecondaryCaptureImageStorage, syntax)
    for syntax in (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
]


class PictureChannel:
    def __init__(self, settings: Settings, pacs: Destination) -> None:
        self.address = f"picture://{pacs}"
        self._line = Line(settings, pacs)
        self._reports = ReportChannel(settings, pacs)
        self._picture = lru_cache(maxsize=1)(picture_of)  # an outage tries the same one many times

    def wants(self, result: Result, told: bool) -> bool:
        """A picture cannot be taken back, so its correction gets one even with nothing flagged."""
        is_news = bool(flags_of(result.assessment)) and not result.film.is_prior
        return told or (is_news and self._reports.wants(result, told))

    @contextmanager
    def call(self, archive: Archive) -> Iterator[Send]:
        yield partial(self._send, archive)

    def cut(self) -> None:
        self._line.cut()

    def check(self) -> str:
        with self._line.call(PICTURES):
            return "it accepts Secondary Capture"

    def _send(self, archive: Archive, message: Message) -> None:
        with archive.store.read() as db:
            if not results.if_standing(db, message.film_id):
                raise WithheldError("the film was corrected while its picture waited")
        # Drawn before the call, as a PACS may serve one association at a time and reports wait.
        picture = self._picture(archive, message.film_id, message.content)
        with self._line.call(PICTURES) as association:
            c_store(association, picture)


def channels(settings: Settings) -> list[Channel]:
    named = [pacs for pacs in settings.pacs if pacs.ae_title in settings.pictures]
    return [PictureChannel(settings, pacs) for pacs in named]


def picture_of(archive: Archive, film_id: int, report_file: bytes) -> Dataset:
    """It says what the report says, and needs only the film's reduced copy."""
    with archive.store.read() as db:
        result = results.of_film(db, film_id)
    report, model = dcmread(BytesIO(report_file)), archive.model
    image = from_jpeg(archive.store.folder.reduced(result.film.digest).read_bytes())
    evidence = None
    if model.identity == result.model:
        with suppress(TriageError):  # not every kind of model has any
            evidence = model.evidence(image)
    is_correction = "PredecessorDocumentsSequence" in report
    legend = Legend(
        result.assessment, priority_of(report), result.model, model.urgent, is_correction
    )
    return _capture(report, draw(image, evidence, legend))


def _capture(report: Dataset, pixels: Rgb) -> Dataset:
    """PS3.3 A.8.1. Burned In Annotation is left out: the film itself may have some."""
    data = pixels.tobytes()
    # If another model or release draws a retry differently, that is another instance.
    uid = derived_uid(report.SOPInstanceUID, f"{VERSION} {hashlib.sha256(data).hexdigest()}")
    cited = report.get("CurrentRequestedProcedureEvidenceSequence", [])
    sources = [
        content.item(**{element.keyword: element.value for element in film})
        for study in cited
        for film in study.ReferencedSeriesSequence[0].ReferencedSOPSequence
    ]
    picture = content.dataset(
        **patient_and_study(report),
        **({"SourceImageSequence": sources} if sources else {}),
        SpecificCharacterSet=content.UTF_8,
        SOPClassUID=SecondaryCaptureImageStorage,
        SOPInstanceUID=uid,
        Modality="DOC",  # so that no router, hanging protocol or `index` takes it for a film
        BodyPartExamined="CHEST",
        SeriesInstanceUID=derived_uid(report.SOPInstanceUID, "picture series"),
        SeriesNumber=SERIES_NUMBER + 1,
        SeriesDescription=report.SeriesDescription,
        Manufacturer=PRODUCT,
        ManufacturerModelName=PRODUCT,
        SoftwareVersions=VERSION,
        ConversionType="WSD",
        ImageType=["DERIVED", "SECONDARY"],
        ImageComments=CAUTION,
        InstanceNumber=1,
        PatientOrientation="",
        ContentDate=report.ContentDate,
        ContentTime=report.ContentTime,
        LossyImageCompression="01",
        SamplesPerPixel=3,
        PhotometricInterpretation="RGB",
        PlanarConfiguration=0,
        Rows=pixels.shape[0],
        Columns=pixels.shape[1],
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
    )
    picture.add_new("PixelData", "OB", data)
    return as_file(picture)
