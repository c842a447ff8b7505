"""The structured report, by C-STORE to each PACS."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

from pydicom import Dataset, dcmread
from pydicom.uid import ComprehensiveSRStorage, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from triage_node.archive.search import Archive
from triage_node.delivery.channel import Channel, RefusedError, Send, UnansweredError
from triage_node.line import Line
from triage_node.model.assessment import Priority
from triage_node.peers import Destination
from triage_node.settings import Settings
from triage_node.store.results import Result

# Offered apart, so that a report goes as it is stored where it may. To convert it costs far more.
REPORTS = [
    build_context(ComprehensiveSRStorage, syntax)
    for syntax in (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
]

_ALERTS = {"stat": {Priority.STAT}, "high": {Priority.STAT, Priority.HIGH}}


class ReportChannel:
    def __init__(self, settings: Settings, pacs: Destination) -> None:
        self.address = str(pacs)
        self._line = Line(settings, pacs)
        self._lowest = settings.lowest_priority.get(pacs.ae_title, "routine")

    def wants(self, result: Result, told: bool) -> bool:
        if told or self._lowest == "routine":
            return True
        # Whoever takes urgent reports alone takes them as alerts, and a prior alerts nobody.
        return result.assessment.priority in _ALERTS[self._lowest] and not result.film.is_prior

    @contextmanager
    def call(self, archive: Archive) -> Iterator[Send]:
        with self._line.call(REPORTS) as association:
            yield lambda message: c_store(association, dcmread(BytesIO(message.content)))

    def cut(self) -> None:
        self._line.cut()

    def check(self) -> str:
        with self._line.call(REPORTS):
            return "it accepts Comprehensive SR"


def channels(settings: Settings) -> list[Channel]:
    return [ReportChannel(settings, pacs) for pacs in settings.pacs]


def c_store(association: Association, instance: Dataset) -> None:
    """Raises RefusedError."""
    try:
        status = association.send_c_store(instance).get("Status")
    except RuntimeError:  # the association has ended
        status = None
    if status is None:
        raise UnansweredError("no answer")
    if code_to_category(status) not in (STATUS_SUCCESS, STATUS_WARNING):
        raise RefusedError(f"status 0x{status:04X}")
