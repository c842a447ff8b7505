"""C-FIND for similar cases. It uses standard keys only, as findscu and Orthanc pass no others."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Self

from pynetdicom.events import Event

from triage_node.archive.search import Archive, Basis, Match, Order, Region
from triage_node.dicom.audited import Outcome, Response, audited, disclosures, respond
from triage_node.dicom.find import Finder
from triage_node.dicom.identifier import Query
from triage_node.dicom.status import Status
from triage_node.errors import TriageError
from triage_node.store.cases import Selection
from triage_node.store.catalogue import Instance, Level
from triage_node.store.identity import KEYWORDS
from triage_node.store.matching import BadQueryError
from triage_node.training.labels import as_name

MAX_TOP = 100

_NAMING_KEYS = ("study_uid", "accession_number", "series_uid", "instance_uid")
_OPTION = re.compile(r"(?:^|\s+)([a-z]+)=", re.IGNORECASE)


@dataclass(frozen=True)
class Options:
    top: int = 10
    region: Region | None = None
    finding: str | None = None
    order: Order = Order.FINDINGS

    @classmethod
    def parse(cls, text: str) -> Self:
        """As in `finding=effusion roi=0,.5,1,.5`. Text that does not begin so is a description.

        Viewers put wildcards around what is typed.
        """
        before, *parts = _OPTION.split(text.strip("* "))
        if before:
            return cls()
        given = dict(zip(map(str.lower, parts[::2]), parts[1::2], strict=True))
        if given.keys() - {"finding", "roi", "order", "top"}:
            raise BadQueryError("The options are finding=, roi=, order= and top=")
        if 2 * len(given) < len(parts) or not all(given.values()):
            raise BadQueryError("Give each option once, and with a value")
        top, order = given.get("top", str(cls.top)), given.get("order", cls.order).lower()
        if not (top.isdecimal() and 1 <= int(top) <= MAX_TOP):
            raise BadQueryError(f"top must be a number from 1 to {MAX_TOP}")
        if order not in list(Order):
            raise BadQueryError(f"order must be {' or '.join(Order)}")
        try:
            region = Region.parse(given["roi"]) if "roi" in given else None
        except TriageError as error:
            raise BadQueryError(str(error)) from None
        finding = as_name(given["finding"]) if "finding" in given else None
        if finding == "":
            raise BadQueryError("finding must be a name, such as effusion")
        return cls(int(top), region, finding, Order(order))


@dataclass(frozen=True)
class SimilarCases:
    archive: Archive
    finder: Finder

    def handle(self, event: Event) -> Iterator[Response]:
        return respond(event, self._responses(event))

    def _responses(self, event: Event) -> Iterator[Response]:
        query, (matches, options) = audited(self.archive.store, event, "similar", self._search)
        answers = self.finder.answers(query, [Instance.of(match.result.film) for match in matches])
        for match, answer in zip(matches, answers, strict=True):
            setattr(answer, _free_text(query), describe(match, first=options.finding))
            yield Status.PENDING, answer

    def _search(self, query: Query) -> Outcome[tuple[Sequence[Match], Options]]:
        options = Options.parse(query.given.get(_free_text(query), ""))
        matches = self.archive.similar(_selection(query), **vars(options))
        if query.level is Level.PATIENT:
            nearest: dict[object, Match] = {}
            for match in matches:
                nearest.setdefault(Instance.of(match.result.film).entity(Level.PATIENT), match)
            matches = list(nearest.values())
        shown = disclosures(match.result.film.identity for match in matches)
        return Outcome((matches, options), shown)


def describe(match: Match, first: str | None = None) -> str:
    """As in `#01 d=0.412 confirmed: effusion; model: HIGH edema`, in the 64 characters of an LO.

    What does not fit gives way to a `+`, and the finding `first` is the last of its kind to go.
    """
    names = sorted(match.findings, key=lambda name: (name != first, name == "abnormal"))
    confirmed, flagged = (
        ", ".join(name for name in names if match.findings[name] is basis)
        for basis in (Basis.CONFIRMED, Basis.MODEL)
    )
    model = f"model: {match.study_priority.upper().replace('_', ' ')} {flagged}"
    said = f"confirmed: {confirmed}; {model}" if confirmed else model
    text = f"#{match.rank:02} d={match.distance:.3f} {said}".replace("\\", "/")
    return shorten(text, 64, placeholder=" +", break_on_hyphens=False)


def _free_text(query: Query) -> str:
    """The key that brings the options, and takes back the rank and the findings."""
    return "PatientComments" if query.level is Level.PATIENT else "StudyDescription"


def _selection(query: Query) -> Selection:
    def values(name: str) -> list[str]:
        text = query.given.get(KEYWORDS[name], "")
        return [value for value in (text.split("\\") if name.endswith("_uid") else [text]) if value]

    named = {name: values(name) for name in _NAMING_KEYS}
    if not any(named.values()):
        raise BadQueryError("Give a study, series or instance UID, or an Accession Number")
    return Selection(patient_id=values("patient_id"), **named)
