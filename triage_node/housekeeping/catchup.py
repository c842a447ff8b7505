"""Fetches the chest films that reached the PACS and not the node, as when it was down."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import structlog
from pydicom import Dataset

from triage_node import metrics
from triage_node.dicom.pacs import FIND, MOVE, Pacs, RefusedError, asking, names_one
from triage_node.errors import TriageError
from triage_node.line import Line
from triage_node.store import Store, films
from triage_node.store.identity import called_chest, is_described, text_of
from triage_node.store.overview import HOUR

_MODALITIES = ("CR", "DX")

log = structlog.get_logger()


@dataclass(frozen=True)
class Study:
    """As the PACS lists it. When its count of instances changes, it is another Study."""

    uid: str
    instances: str
    called_chest: bool
    described: bool


class CatchUp:
    def __init__(self, store: Store, line: Line, hours: float) -> None:
        self._store = store
        self._line = line
        self._hours = hours
        self._complete: set[Study] = set()

    def run(self, now: float) -> None:
        if self._store.folder.disk().is_low:
            return
        with self._store.read() as db:
            since = max(now - self._hours * HOUR, films.first_start(db))
        try:
            with asking(self._line, FIND, MOVE) as pacs:
                listed = dict.fromkeys(_studies(pacs, datetime.fromtimestamp(since)))
                self._complete &= listed.keys()
                for study in listed:
                    if study not in self._complete and self._fetch(pacs, study):
                        self._complete.add(study)
        except TriageError as error:
            log.warning("cannot catch up", pacs=str(self._line.to), cause=str(error))
            metrics.CATCH_UPS.labels("failed").inc()
        else:
            complete = len(self._complete) == len(listed)
            metrics.CATCH_UPS.labels("complete" if complete else "failed").inc()

    def _fetch(self, pacs: Pacs, study: Study) -> bool:
        """False if the study has to be tried again. One refused film holds up no other."""
        refusals = []
        try:
            for keys in self._missed(pacs, study):
                try:
                    pacs.move("IMAGE", **keys)
                    log.info("missed film fetched")
                except RefusedError as error:
                    refusals.append(error)
        except RefusedError as error:
            refusals.append(error)
        for refusal in refusals:
            log.warning("film not fetched", pacs=str(self._line.to), cause=str(refusal))
        return not refusals

    def _missed(self, pacs: Pacs, study: Study) -> Iterator[dict[str, str]]:
        """The keys that name each chest film that the node lacks."""
        for series in _chest_series(pacs, study):
            keys = {"StudyInstanceUID": study.uid, "SeriesInstanceUID": series}
            for answer in pacs.find("IMAGE", SOPInstanceUID="", **keys):
                uid = text_of(answer, "SOPInstanceUID")
                with self._store.read() as db:
                    is_held = films.has_instance(db, uid)
                if names_one(uid) and not is_held:
                    yield keys | {"SOPInstanceUID": uid}


def _studies(pacs: Pacs, since: datetime) -> Iterator[Study]:
    # Not every PACS matches a list of modalities, or a time together with its date.
    for modality in _MODALITIES:
        for answer in pacs.find(
            "STUDY",
            StudyDate=f"{since:%Y%m%d}-",
            ModalitiesInStudy=modality,
            StudyInstanceUID="",
            StudyTime="",
            StudyDescription="",
            NumberOfStudyRelatedInstances="",
        ):
            uid = text_of(answer, "StudyInstanceUID")
            if names_one(uid) and _latest_start(answer) >= f"{since:%Y%m%d%H%M%S}":
                count = text_of(answer, "NumberOfStudyRelatedInstances")
                yield Study(uid, count, called_chest(answer), is_described(answer))


def _latest_start(study: Dataset) -> str:
    """YYYYMMDDHHMMSS, with the part of the time that is left out as late as it could be."""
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
