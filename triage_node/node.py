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
from triage_node.housekeeping.schedule import keeping_house
from triage_node.housekeeping.upkeep import Upkeep
from triage_node.logs import configure_logging
from triage_node.loop import Loop
from triage_node.settings import Settings
from triage_node.store import Store
from triage_node.store.migrations import migrate
from triage_node.web.app import create_app
from triage_node.web.gauges import Gauges
from triage_node.web.server import serving_http
from triage_node.worker.examine import site_model
from triage_node.worker.supervisor import Supervisor

log = structlog.get_logger()


@contextmanager
def running(settings: Settings) -> Iterator[None]:
    """A node that accepts films from the start of the block to its end."""
    configure_logging(settings.log_level)
    model = site_model(settings)  # a bad model file stops the start, not every worker

    with ExitStack() as stack:
        store = stack.enter_context(closing(Store.of(settings)))
        stack.enter_context(store.folder.occupied())
        migrate(store)
        archive = Archive(store, model)

        senders = senders_for(archive, settings)
        on_result = _all([sender.hurry for sender in senders])
        workers = [
            Supervisor(store, settings, model.identity, on_result) for _ in range(settings.workers)
        ]
        on_job = _all([worker.wake for worker in workers])
        loops = [*workers, *senders, Upkeep(archive)]

        stack.enter_context(serving_dicom(store, settings, on_job, archive))
        gauges = Gauges(
            store, settings, addresses(settings), lambda: sum(not each.trouble for each in workers)
        )
        app = create_app(archive, settings, lambda: _trouble(store, workers), gauges)
        stack.enter_context(serving_http(app, settings))
        follow_moved_pacs(store, settings)
        stack.enter_context(_looping(loops))
        stack.enter_context(keeping_house(store, settings, _all([loop.wake for loop in loops])))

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


def stop_signal() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set from now on."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _all(actions: Sequence[Callable[[], None]]) -> Callable[[], None]:
    def do_all() -> None:
        for action in actions:
            action()

    return do_all


@contextmanager
def _looping(loops: Sequence[Loop]) -> Iterator[None]:
    for loop in loops:
        loop.start()
    try:
        yield
    finally:
        for loop in loops:
            loop.stop()
        for loop in loops:
            loop.join()


def _trouble(store: Store, workers: Sequence[Supervisor]) -> str | None:
    if store.folder.disk().is_low:
        return "the disk is low"
    troubles = [worker.trouble for worker in workers]
    return troubles[0] if all(troubles) else None
