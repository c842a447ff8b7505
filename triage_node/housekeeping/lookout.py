"""Notices the jobs and reports that other machines commit, and wakes whoever waits for them."""

from collections.abc import Callable
from contextlib import suppress

from triage_node.housekeeping.membership import Role
from triage_node.loop import Loop
from triage_node.store import STORAGE_ERRORS, Store, members


class Lookout(Loop):
    """It asks five times a second. Unlike LISTEN, that misses nothing across a lost connection."""

    def __init__(
        self, store: Store, role: Role, on_job: Callable[[], None], on_report: Callable[[], None]
    ) -> None:
        super().__init__("lookout", glance=0.2)
        self._store, self._role = store, role
        self._on_job, self._on_report = on_job, on_report
        self._last_message: int | None = None

    def step(self) -> bool:
        if not self._role.may_work():
            return False
        with suppress(*STORAGE_ERRORS):  # the membership tells of them
            with self._store.read() as db:
                has_job, last_message = members.news(db)
            if has_job:
                self._on_job()
            if last_message != self._last_message:
                self._last_message = last_message
                self._on_report()
        return False
