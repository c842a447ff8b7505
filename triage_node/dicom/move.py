"""C-MOVE of reports and held films, to destinations that the site has set (PS3.4 C.4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO

import structlog
from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from triage_node.dicom.association import is_unwanted
from triage_node.dicom.audited import FailureError, Outcome, audited, disclosures
from triage_node.dicom.identifier import KEYS, Query
from triage_node.dicom.progress import Progress
from triage_node.dicom.status import Status
from triage_node.errors import TriageError
from triage_node.line import Line
from triage_node.logs import cause
from triage_node.network import UnavailableError
from triage_node.peers import Destination
from triage_node.settings import Settings
from triage_node.store import Store
from triage_node.store.catalogue import Catalogue, Holder, Instance, Level, report_file
from triage_node.store.matching import BadQueryError, literally

MAX_INSTANCES = 1000

log = structlog.get_logger()


@dataclass(frozen=True)
class Mover:
    store: Store
    settings: Settings
    catalogue: Catalogue

    def handle(self, event: Event) -> None:
        title = (event.move_destination or "").strip()
        progress = Progress(event)
        try:
            search = partial(self._search, title)
            _, (to, found) = audited(self.store, event, "move", search, MoveDestination=title)
        except FailureError as failure:
            progress.refuse(failure)
            return
        progress.remaining += found
        self._deliver(event, to, found, progress)
        progress.finish()
        log.info("move ended", destination=str(to), **progress.counts)

    def _search(self, title: str, query: Query) -> Outcome[tuple[Destination, Sequence[Instance]]]:
        known = (*self.settings.move_destinations, *self.settings.pacs)
        if not (destination := next((to for to in known if to.ae_title == title), None)):
            comment = "The destination is not in the setting move_destinations or pacs"
            raise FailureError(Status.UNKNOWN_DESTINATION, comment)
        with self.store.read() as db:
            found = self.catalogue.find(db, Level.IMAGE, _keys(query), MAX_INSTANCES + 1, literally)
        _check(query, found)
        held = (instance.identity for instance in found if instance.holder is Holder.NODE)
        return Outcome((destination, found), disclosures(held))

    def _deliver(
        self, event: Event, to: Destination, found: Sequence[Instance], progress: Progress
    ) -> None:
        contexts: dict[tuple[str, str], PresentationContext] = {}
        for instance in found:
            try:
                contexts |= _contexts(self._read(instance, whole=False))
            except Exception as error:
                progress.fail([instance], cause(error))
        if not contexts:
            return
        try:
            with Line(self.settings, to).call(list(contexts.values())) as association:
                while progress.remaining and not is_unwanted(event):
                    self._send(event, association, progress.remaining[0], progress)
        except UnavailableError as error:
            log.warning("destination unavailable", destination=str(to), cause=str(error))
            progress.fail(list(progress.remaining), f"{to.ae_title}: {error}")

    def _send(
        self, event: Event, association: Association, instance: Instance, progress: Progress
    ) -> None:
        if not association.is_established:
            raise UnavailableError("it ended the association")
        try:
            status = _store(event, association, self._read(instance, whole=True))
        except Exception as error:
            progress.fail([instance], cause(error))
        else:
            progress.complete(instance, with_warning=status != Status.SUCCESS)
        progress.report()

    def _read(self, instance: Instance, *, whole: bool) -> Dataset:
        if instance.holder is not Holder.NODE:
            archive = self.settings.archive
            where = (
                f"; ask {archive.ae_title}" if archive and instance.holder is Holder.PACS else ""
            )
            raise TriageError(f"The node does not hold every film{where}")
        if instance.report_id is None:
            return dcmread(self.store.folder.film(instance.digest), stop_before_pixels=not whole)
        with self.store.read() as db:
            return dcmread(BytesIO(report_file(db, instance.report_id)))


def _keys(query: Query) -> dict[str, str]:
    """The unique keys, of which only that of the query's own level is needed."""
    own = KEYS[query.level][0]
    if own not in query.given:
        raise BadQueryError(f"A move at level {query.level.name} needs a {own}")
    unique = ["IssuerOfPatientID", *(KEYS[level][0] for level in Level if level <= query.level)]
    return {keyword: query.given[keyword] for keyword in unique if keyword in query.given}


def _check(query: Query, found: Sequence[Instance]) -> None:
    if not found:
        raise TriageError("The node has nothing that matches")
    if len(found) > MAX_INSTANCES:
        comment = f"Over {MAX_INSTANCES} instances match; ask for fewer at a time"
        raise FailureError(Status.CANNOT_COUNT, comment)
    own = KEYS[query.level][0]
    patients: dict[object, object] = {}
    for instance in found:
        name, patient = query.attributes(instance.identity)[own], instance.entity(Level.PATIENT)
        if patients.setdefault(name, patient) != patient:
            raise BadQueryError("This names several patients; give the Patient ID and its issuer")


def _contexts(instance: Dataset) -> dict[tuple[str, str], PresentationContext]:
    """Its own transfer syntax, and the others that it can take without being decoded."""
    syntaxes = [instance.file_meta.TransferSyntaxUID]
    if not syntaxes[0].is_compressed and syntaxes[0].is_little_endian:
        syntaxes += [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
    kind = instance.SOPClassUID
    return {(kind, syntax): build_context(kind, syntax) for syntax in syntaxes}


def _store(event: Event, association: Association, instance: Dataset) -> int:
    """The status, which is a success or a warning."""
    caller = event.assoc.requestor.ae_title
    try:
        answer = association.send_c_store(
            instance, originator_aet=caller, originator_id=event.message_id
        )
    except ValueError:
        syntax = instance.file_meta.TransferSyntaxUID
        raise TriageError(f"The destination does not take {syntax.name}") from None
    if "Status" not in answer:
        raise UnavailableError("The destination did not answer a C-STORE")
    if code_to_category(answer.Status) not in (STATUS_SUCCESS, STATUS_WARNING):
        raise TriageError(f"The destination answered with status 0x{answer.Status:04X}")
    return int(answer.Status)
