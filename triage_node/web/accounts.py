"""Checks passwords, sessions and tokens against the store, and audits the attempts."""

import time
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, Lock, to_thread
from sqlalchemy import Connection

from triage_node.store import Store, audit, sessions, users
from triage_node.store.credentials import is_password
from triage_node.web.throttle import Attempt, Throttle

_UNKNOWN = "(unknown)"  # not the name as it was typed, which may be a password in the wrong field


class ThrottledError(Exception):
    """The password was not looked at."""


class Accounts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._throttle = Throttle()
        self._hashing = CapacityLimiter(1)  # Argon2 takes 64 MiB, and cores that films need
        self._turns: WeakValueDictionary[str, Lock] = WeakValueDictionary()

    async def sign_in(self, name: str, password: str, address: str) -> str | None:
        """The token of a new session, if the password is right."""
        name = name.strip().lower()[:100]
        attempt = Attempt(time.monotonic(), address, name)
        if not self._throttle.admits(attempt):
            raise ThrottledError
        # An address has one place in the queue, so that its guesses keep no reader waiting.
        async with self._turns.setdefault(address, Lock()):
            token = await to_thread.run_sync(
                self._try, name, password, address, limiter=self._hashing
            )
        if token:
            self._throttle.forgive(attempt)
        return token

    def sign_out(self, token: str, address: str) -> None:
        if name := self.holder_of(token):
            with self._store.write() as db:
                sessions.end(db, token)
                _record(db, name, address, "logout")

    def holder_of(self, token: str) -> str | None:
        with self._store.read() as db:
            return sessions.holder_of(db, token, time.time())

    def bearer_of(self, token: str, address: str) -> str | None:
        """A token cannot be guessed. The throttle only keeps wrong ones from filling the disk."""
        with self._store.read() as db:
            name = users.bearer_of(db, token)
        if not name and self._throttle.admits(Attempt(time.monotonic(), address, _UNKNOWN)):
            with self._store.write() as db:
                _record(db, _UNKNOWN, address, "login", "wrong token")
        return name

    def exist(self) -> bool:
        with self._store.read() as db:
            return users.exist(db)

    def _try(self, name: str, password: str, address: str) -> str | None:
        with self._store.read() as db:
            user = users.find(db, name)
        is_right = is_password(password, user.password_hash if user else None)
        with self._store.write() as db:
            if is_right and users.find(db, name) == user:  # it may have been changed meanwhile
                _record(db, name, address, "login")
                return sessions.begin(db, name, time.time())
            _record(db, name if user else _UNKNOWN, address, "login", "wrong name or password")
        return None


def _record(db: Connection, who: str, address: str, action: str, fault: str | None = None) -> None:
    audit.add(db, audit.Inquiry(time.time(), who, address, action, {}, fault=fault))
