"""A machine's role among those that share a database.

The node that has served longest leads: it alone sends, and does the chores. Its lease is renewed
like any other, and when it runs out or the node leaves, the next in line leads.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import structlog

from triage_node.delivery.routing import terms_of
from triage_node.errors import TriageError
from triage_node.logs import cause
from triage_node.loop import Loop, looping
from triage_node.settings import Settings
from triage_node.store import STORAGE_ERRORS, Store, members
from triage_node.store.members import Member, Roll

log = structlog.get_logger()


class Role:
    """That of a node on SQLite, which the folder's lock has made the only one."""

    #: Why it must assess nothing just now, if so.
    trouble: str | None = None
    #: Whether every machine has this one's model.
    is_unanimous = True
    hosts: frozenset[str] = frozenset()
    clock_offset = 0.0

    def leads(self) -> bool:
        return True

    def may_work(self) -> bool:
        return self.trouble is None


class Membership(Role, Loop):
    def __init__(self, store: Store, settings: Settings, model: str, *, serves: bool) -> None:
        super().__init__("membership", glance=min(1, settings.lease_seconds / 6))
        self._store, self._lease = store, settings.lease_seconds
        self._folder = store.folder.identity(make=True) or ""
        terms = {"data folder": self._folder} | terms_of(settings)
        self._me = Member(uuid4().hex, socket.gethostname(), serves, model, terms)
        self._renew_at = self._leads_until = 0.0
        self._led = False

    def leads(self) -> bool:
        """It counts from before the renewal, so it ends before another can find the lease over."""
        return time.monotonic() < self._leads_until

    def enrol(self, stop: threading.Event) -> None:
        """A node with other terms is refused if it is running, and struck off if it is dead."""
        with self._store.read() as db:
            first = members.roll(db)
        # After an outage of the database every lease is over, so only silence shows who is dead.
        while self._me.serves:
            with self._store.write() as db:
                roll = members.roll(db)
                rivals = self._rivals(roll)
                ends = [max(first.now + self._lease, roll.leases[each.name]) for each in rivals]
                if all(end < roll.now for end in ends):
                    members.remove(db, rivals)
                    members.renew(db, self._me, self._lease)
                    break
            renewed = any(roll.leases[each.name] != first.leases.get(each.name) for each in rivals)
            if renewed or stop.wait(0.5):
                raise TriageError(
                    f"{self._objection(roll)}; give this one the same, or stop every node first"
                )
        self.step()

    def leave(self) -> None:
        self._leads_until = 0
        with suppress(*STORAGE_ERRORS), self._store.write() as db:  # or the lease runs out
            members.remove(db, [self._me])

    def step(self) -> bool:
        try:
            trouble, why = self._look(), None
        except STORAGE_ERRORS as error:
            trouble, why = "the database cannot be used", cause(error)
        if trouble and trouble != self.trouble:
            log.error("standing aside", reason=trouble, cause=why)
        elif self.trouble and not trouble:
            log.info("back at work")
        self.trouble = trouble
        if self._led != (leads := self.leads()):
            log.info("lead taken" if leads else "lead lost")
            self._led = leads
        return False

    def _look(self) -> str | None:
        if self._store.folder.identity() != self._folder:
            return "the data folder cannot be read"
        with self._store.read() as db:
            roll = members.roll(db)
        self.clock_offset = time.time() - roll.now
        # Only a write can take the lead, as a read misses a renewal that is being committed.
        is_heir = roll.leader == self._me and not self.leads()
        if (is_heir or time.monotonic() > self._renew_at) and not self._objection(roll):
            roll = self._renew()
        if roll.leader != self._me:
            self._leads_until = 0
        self.is_unanimous = all(member.model == self._me.model for member in roll.alive)
        self.hosts = frozenset(member.host for member in roll.members)
        return self._objection(roll)

    def _renew(self) -> Roll:
        began = time.monotonic()
        with self._store.write() as db:
            if not self._objection(members.roll(db)):
                members.renew(db, self._me, self._lease)
            roll = members.roll(db)
        self._renew_at = began + self._lease / 3
        self._leads_until = began + self._lease if roll.leader == self._me else 0
        return roll

    def _rivals(self, roll: Roll) -> list[Member]:
        return [each for each in roll.members if each.serves and each.terms != self._me.terms]

    def _objection(self, roll: Roll) -> str | None:
        """A worker with other terms would address its reports wrongly, or find no film."""
        for rival in self._rivals(roll):
            mine, theirs = self._me.terms, rival.terms
            differing = sorted(key for key in {*mine, *theirs} if mine.get(key) != theirs.get(key))
            return f"the node on {rival.host} differs in: {', '.join(differing)}"
        if not any(member.serves for member in (self._me, *roll.members)):
            return "no node is running"
        return None


@contextmanager
def taking_part(
    store: Store, settings: Settings, model: str, stop: threading.Event, *, serves: bool
) -> Iterator[Role]:
    if not store.is_shared:
        yield Role()
        return
    try:
        membership = Membership(store, settings, model, serves=serves)
        membership.enrol(stop)
    except STORAGE_ERRORS as error:
        raise TriageError(f"cannot join the other nodes: {cause(error)}") from None
    try:
        with looping([membership]):
            yield membership
    finally:
        membership.leave()
