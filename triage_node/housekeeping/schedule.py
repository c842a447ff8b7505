"""When each chore is done. Among several nodes, only the one that leads does them."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from triage_node.housekeeping.catchup import CatchUp
from triage_node.housekeeping.membership import Role
from triage_node.housekeeping.notices import close_quiet_studies
from triage_node.housekeeping.retention import Retention
from triage_node.line import Line
from triage_node.settings import Settings
from triage_node.store import Store


@contextmanager
def keeping_house(
    store: Store, settings: Settings, role: Role, wake_all: Callable[[], None]
) -> Iterator[None]:
    """New work wakes its thread at once. `wake_all` is for leases and retries."""
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})

    def every(seconds: float, chore: Callable[[], object]) -> None:
        def if_leading() -> None:
            if role.leads() and role.may_work():
                chore()

        scheduler.add_job(if_leading, "interval", seconds=seconds, next_run_time=datetime.now(UTC))

    def wake() -> None:
        if role.may_work():
            wake_all()

    def tick() -> None:
        if close_quiet_studies(store, settings, time.time()):
            wake_all()

    with ExitStack() as stack:
        scheduler.start()
        stack.callback(scheduler.shutdown)
        scheduler.add_job(wake, "interval", seconds=1)
        every(1, tick)
        every(300, store.folder.sweep_spool)

        retention = Retention(store, settings)
        stack.callback(retention.stop)
        every(600, lambda: retention.run(time.time()))

        if settings.archive and settings.catch_up_hours:
            line = Line(settings, settings.archive)
            stack.callback(line.cut)
            catch_up = CatchUp(store, line, settings.catch_up_hours)
            every(60, lambda: catch_up.run(time.time()))
        yield
