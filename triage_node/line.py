"""A thread's calls to one destination, which another thread can cut short."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from triage_node.network import UnavailableError, associate, hang_up
from triage_node.peers import Destination
from triage_node.settings.access import Access


class Line:
    def __init__(self, access: Access, to: Destination) -> None:
        self.to = to
        self._access = access
        self._association: Association | None = None
        self._is_cut = False

    @contextmanager
    def call(self, contexts: Sequence[PresentationContext]) -> Iterator[Association]:
        """Raises UnavailableError."""
        handlers = [(evt.EVT_CONN_OPEN, self._connected)]
        with associate(self._access, self.to, contexts, handlers) as association:
            if self._is_cut:  # while it was still connecting
                raise UnavailableError("the node is stopping")
            yield association

    def cut(self) -> None:
        """End the present call, and any later one."""
        self._is_cut = True
        if self._association:
            hang_up(self._association)

    def _connected(self, event: evt.Event) -> None:
        self._association = event.assoc
