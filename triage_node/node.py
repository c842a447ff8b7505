"""Wires the parts together, starts them, and stops them in the reverse order."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import structlog

from triage_node.archive.search import Archive
from triage_node.delivery.routing import addresses, follow_moved_pacs
from triage_node.delivery.sender import senders_for
from triage_node.dicom.server import serving_dicom
from triage_node.errors import TriageError
from triage_node.housekeeping.lookout import Lookout
from triage_node.housekeeping.membership import Role, taking_part
from triage_node.housekeeping.schedule import keeping_house
from triage_node.housekeeping.upkeep import Upkeep
from triage_node.logs import configure_logging
from triage_node.loop import looping
from triage_node.model.model import Model
from triage_node.model.site import site_model
from triage_node.settings import Settings
from triage_node.store import Store
from triage_node.store.migrations import migrate
from triage_node.store.waiting import await_database
from triage_node.web.app import create_app
from triage_node.web.gauges import Gauges, Pulse
from triage_node.web.monitoring import monitoring_app
from triage_node.web.server import serving_http
from triage_node.worker.supervisor import Supervisor

log = structlog.get_logger()


@contextmanager
def running(settings: Settings, stop: threading.Event | None = None) -> Iterator[None]:
    """A node that accepts films from the start of the block to its end. `stop` ends a start."""
    if not (settings.workers or settings.database_url):
        raise TriageError("setting workers: 0 needs database_url, and workers on another machine")
    with ExitStack() as stack:
        store, model, role = stack.enter_context(_opened(settings, stop, serves=True))
        archive = Archive(store, model)

        senders = senders_for(archive, settings, role.leads)
        on_result = _all([sender.hurry for sender in senders])
        crew = _Crew(store, settings, model, role, on_result)
        loops = [*crew.workers, *senders, Upkeep(archive, role)]
        if store.is_shared:
            loops.append(Lookout(store, role, crew.wake, on_result))

        stack.enter_context(serving_dicom(store, settings, crew.wake, archive))
        gauges = Gauges(store, settings, addresses(settings), crew.ready, crew.pulse)
        app = create_app(archive, settings, crew.trouble, gauges)
        stack.enter_context(serving_http(app, settings))
        follow_moved_pacs(store, settings)
        stack.enter_context(looping(loops))
        wake_all = _all([loop.wake for loop in loops])
        stack.enter_context(keeping_house(store, settings, role, wake_all))

        log.info(
            "node started",
            host=str(settings.host),
            port=settings.port,
            http_port=settings.http_port,
            data_dir=str(settings.data_dir),
            model=model.identity,
        )
        if not senders:
            why = "the node is silent" if settings.silent else "no pacs is set"
            log.warning(f"{why}, so reports are kept and not sent")
        yield
    log.info("node stopped")


@contextmanager
def working(settings: Settings, stop: threading.Event | None = None) -> Iterator[None]:
    """A machine that assesses the films of nodes elsewhere, and serves only its health."""
    if not settings.database_url:
        raise TriageError("workers on their own need the nodes' database_url and data_dir")
    if not settings.workers:
        raise TriageError("setting workers: this command needs at least 1")
    with _opened(settings, stop, serves=False) as (store, model, role):
        crew = _Crew(store, settings, model, role, on_result=_all([]))
        gauges = Gauges(store, settings, None, crew.ready, crew.pulse)
        lookout = Lookout(store, role, crew.wake, on_report=_all([]))
        with (
            serving_http(monitoring_app(crew.trouble, gauges), settings),
            looping([*crew.workers, lookout]),
        ):
            log.info("workers started", http_port=settings.http_port, model=model.identity)
            yield
    log.info("workers stopped")


def stop_signal() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set from now on."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


class _Crew:
    """This machine's workers, and its health."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        model: Model,
        role: Role,
        on_result: Callable[[], None],
    ) -> None:
        self._store, self._model, self._role = store, model, role
        self.workers = [
            Supervisor(store, settings, model, on_result, role.may_work)
            for _ in range(settings.workers)
        ]
        self.wake = _all([worker.wake for worker in self.workers])

    def ready(self) -> int:
        return sum(not worker.trouble for worker in self.workers) if self._role.may_work() else 0

    def pulse(self) -> Pulse:
        return Pulse(self._model.identity, self._role.leads(), self._role.clock_offset)

    def trouble(self) -> str | None:
        if self._role.trouble:
            return self._role.trouble
        if self._store.folder.disk().is_low:
            return "the disk is low"
        troubles = [worker.trouble for worker in self.workers]
        return troubles[0] if troubles and all(troubles) else None


@contextmanager
def _opened(
    settings: Settings, stop: threading.Event | None, *, serves: bool
) -> Iterator[tuple[Store, Model, Role]]:
    configure_logging(settings.log_level)
    model, stop = site_model(settings), stop or threading.Event()
    with closing(Store.of(settings)) as store, store.folder.occupied(shared=store.is_shared):
        if store.is_shared:
            await_database(store, stop)
        migrate(store)
        with taking_part(store, settings, model.identity, stop, serves=serves) as role:
            yield store, model, role


def _all(actions: Sequence[Callable[[], None]]) -> Callable[[], None]:
    def do_all() -> None:
        for action in actions:
            action()

    return do_all
