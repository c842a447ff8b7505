"""Ordinary C-FIND over the node's films and reports (PS3.4 C.4.1)."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pydicom import Dataset
from pynetdicom.events import Event

from triage_node.dicom.audited import (
    FailureError,
    Outcome,
    Response,
    audited,
    disclosures,
    respond,
)
from triage_node.dicom.identifier import Query
from triage_node.dicom.status import Status
from triage_node.settings import Settings
from triage_node.store import Store
from triage_node.store.catalogue import Catalogue, Holder, Instance, Level

PAGE = 50  # answers that are made at a time
MAX_ANSWERS = 1000

Summary = Callable[[Sequence[Instance]], object]


def _count(level: Level) -> Summary:
    return lambda instances: len({instance.entity(level) for instance in instances})


def _all(attribute: str) -> Summary:
    return lambda instances: sorted({getattr(i.identity, attribute) for i in instances} - {""})


# PS3.4 table C.3-1: what is computed from all the instances of an entity.
_COMPUTED: Mapping[Level, Mapping[str, Summary]] = {
    Level.PATIENT: {
        "NumberOfPatientRelatedStudies": _count(Level.STUDY),
        "NumberOfPatientRelatedSeries": _count(Level.SERIES),
        "NumberOfPatientRelatedInstances": len,
    },
    Level.STUDY: {
        "ModalitiesInStudy": _all("modality"),
        "SOPClassesInStudy": _all("sop_class"),
        "NumberOfStudyRelatedSeries": _count(Level.SERIES),
        "NumberOfStudyRelatedInstances": len,
    },
    Level.SERIES: {"NumberOfSeriesRelatedInstances": len},
    Level.IMAGE: {},
}


@dataclass(frozen=True)
class Finder:
    store: Store
    settings: Settings
    catalogue: Catalogue

    def handle(self, event: Event) -> Iterator[Response]:
        return respond(event, self._responses(event))

    def answers(self, query: Query, found: Sequence[Instance]) -> Iterator[Dataset]:
        """One for each instance, on its entity at the level of the query."""
        asked = {key.keyword for key in query.asked}
        above = [level for level in Level if level < query.level and asked & {*_COMPUTED[level]}]
        with self.store.read() as db:
            related = {
                level: self.catalogue.related(db, level, found) for level in (*above, query.level)
            }
        for instance in found:
            known = query.attributes(instance.identity)
            members = {
                level: entities.get(instance.entity(level), [instance])
                for level, entities in related.items()
            }
            for level, instances in members.items():
                known |= {key: summary(instances) for key, summary in _COMPUTED[level].items()}
            source = self._source(members[query.level])
            known["InstanceAvailability"] = "ONLINE" if source else "UNAVAILABLE"
            yield query.answer(known, RetrieveAETitle=source)

    def _responses(self, event: Event) -> Iterator[Response]:
        query, found = audited(self.store, event, "find", self._search)
        ignores_keys = query.given.keys() - _matching_keys(query).keys()
        status = Status.PENDING_WITH_KEYS_IGNORED if ignores_keys else Status.PENDING
        listed = found[:MAX_ANSWERS]
        for start in range(0, len(listed), PAGE):
            for answer in self.answers(query, listed[start : start + PAGE]):
                yield status, answer
        if len(found) > MAX_ANSWERS:
            comment = f"Only the newest {MAX_ANSWERS} matches were sent; narrow the query"
            raise FailureError(Status.OUT_OF_RESOURCES, comment)

    def _search(self, query: Query) -> Outcome[Sequence[Instance]]:
        with self.store.read() as db:
            found = self.catalogue.find(db, query.level, _matching_keys(query), MAX_ANSWERS + 1)
        shown = disclosures(instance.identity for instance in found[:MAX_ANSWERS])
        if query.level is Level.PATIENT:
            shown = [replace(disclosure, study_uid="") for disclosure in shown]
        return Outcome(found, shown)

    def _source(self, instances: Sequence[Instance]) -> str:
        """The AE title from which all of them can be retrieved, if there is one."""
        holders, pacs = {instance.holder for instance in instances}, self.settings.archive
        if holders == {Holder.NODE}:
            return self.settings.ae_title
        return pacs.ae_title if pacs and Holder.PACS in holders else ""


def _matching_keys(query: Query) -> dict[str, str]:
    supported = query.kept_keys
    if query.level is Level.STUDY:
        supported += ["ModalitiesInStudy", "SOPClassesInStudy"]
    return {keyword: value for keyword, value in query.given.items() if keyword in supported}
