"""C-FIND for similar cases. It uses standard keys only, as findscu and Orthanc pass no others."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import structlog
from pydicom import DataElement, Dataset
from pydicom.config import IGNORE
from pydicom.datadict import dictionary_VR
from pynetdicom.events import Event

from triage_node.archive.search import Archive, Match, NoQueryFilmError
from triage_node.dicom.status import Status
from triage_node.errors import TriageError
from triage_node.logs import cause
from triage_node.store import STORAGE_ERRORS, Store, audit
from triage_node.store.audit import Disclosure, Inquiry
from triage_node.store.cases import Selection
from triage_node.store.identity import KEYWORDS, text_of

_NAMING_KEYS = ("study_uid", "accession_number", "series_uid", "instance_uid")
_UNIQUE_KEYS = {
    "STUDY": ("StudyInstanceUID",),
    "SERIES": ("StudyInstanceUID", "SeriesInstanceUID"),
    "IMAGE": ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"),
}

log = structlog.get_logger()


class BadQueryError(TriageError):
    pass


@dataclass(frozen=True)
class SimilarCases:
    store: Store
    archive: Archive

    def handle(self, event: Event) -> Iterator[tuple[Status | Dataset, Dataset | None]]:
        """Every query is audited, and no answer leaves before its record is on disk."""
        caller = event.assoc.requestor
        inquiry = Inquiry(time.time(), caller.ae_title, caller.address, "similar", terms={})
        answers, failure = [], None
        try:
            query = event.identifier
            inquiry = replace(inquiry, terms=_terms(query))
            level = _level(query)
            matches = self.archive.similar(_selection(query))
            answers = [_answer(query, level, match) for match in matches]
            inquiry = replace(inquiry, shown=[_disclosure(match) for match in matches])
        except Exception as error:
            if not isinstance(error, BadQueryError | NoQueryFilmError):
                log.exception("query failed", peer=caller.ae_title)
            bad = isinstance(error, BadQueryError)
            failure = (Status.BAD_IDENTIFIER if bad else Status.CANNOT_PROCESS).because(
                cause(error)
            )
            inquiry = replace(inquiry, fault=cause(error))

        if failure := self._audit(inquiry) or failure:
            yield failure, None
            return
        log.info("similar cases found", peer=caller.ae_title, count=len(answers))
        for answer in answers:
            if event.is_cancelled:
                yield Status.CANCELLED, None
                return
            yield Status.PENDING, answer

    def _audit(self, inquiry: Inquiry) -> Dataset | None:
        """The failure to answer with, if the record cannot be kept."""
        try:
            with self.store.write() as db:
                audit.add(db, inquiry)
        except STORAGE_ERRORS as error:
            log.exception("query not audited", peer=inquiry.who)
            return Status.OUT_OF_RESOURCES.because(f"Cannot be audited: {cause(error)}")
        return None


def _terms(query: Dataset) -> dict[str, str]:
    """The keys that can choose the query film, as far as they were given."""
    keywords = [KEYWORDS[name] for name in (*_NAMING_KEYS, "patient_id")]
    return {keyword: text for keyword in keywords if (text := text_of(query, keyword))}


def _level(query: Dataset) -> str:
    level = text_of(query, "QueryRetrieveLevel")
    if level not in _UNIQUE_KEYS:
        raise BadQueryError("The Query/Retrieve Level must be STUDY, SERIES or IMAGE")
    return level


def _disclosure(match: Match) -> Disclosure:
    identity = match.result.film.identity
    return Disclosure(identity.patient_id, identity.issuer, identity.study_uid)


def _selection(query: Dataset) -> Selection:
    def values(name: str) -> list[str]:
        text = text_of(query, KEYWORDS[name])
        if text in ("", "*"):  # universal matching, PS3.4 C.2.2.2.3
            return []
        return text.split("\\") if name.endswith("_uid") else [text]

    named = {name: values(name) for name in _NAMING_KEYS}
    if not any(named.values()):
        raise BadQueryError("Give a study, series or instance UID, or an Accession Number")
    return Selection(patient_id=values("patient_id"), **named)


def _answer(query: Dataset, level: str, match: Match) -> Dataset:
    """Every key that was asked for, empty if unknown, with the case's UIDs and its rank."""
    identity = match.result.film.identity
    known = {keyword: getattr(identity, name) for name, keyword in KEYWORDS.items()} | {
        "SpecificCharacterSet": "ISO_IR 192",
        "QueryRetrieveLevel": level,
        "ModalitiesInStudy": identity.modality,
        "StudyDescription": _describe(match),
    }
    answer = Dataset()
    for key in query:
        if key.keyword:
            answer.add_new(key.tag, key.VR, None)
    always = {"SpecificCharacterSet", "QueryRetrieveLevel", "StudyDescription"}
    for keyword, value in known.items():
        if keyword in query or keyword in always or keyword in _UNIQUE_KEYS[level]:
            # A malformed value goes back as it came, since that is how the PACS knows it.
            answer.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=IGNORE))
    return answer


def _describe(match: Match) -> str:
    """As in `#01 d=0.412 model: HIGH effusion, edema`, within the 64 characters of an LO."""
    findings = match.result.assessment.findings
    flagged = ", ".join(name for name, finding in findings.items() if finding.flagged)
    priority = match.study_priority.upper().replace("_", " ")
    text = f"#{match.rank:02} d={match.distance:.3f} model: {priority} {flagged}".strip()
    return text if len(text) <= 64 else f"{text[:61]}..."
