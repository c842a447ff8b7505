"""Who may use the pages and the API: a person has a password, and a program has a token."""

import re
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from triage_node.errors import TriageError
from triage_node.store import sessions
from triage_node.store.credentials import digest, new_token
from triage_node.store.schema import users

LOCAL = "local"  # whoever uses a node that asks for no login
_NAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,63}")


@dataclass(frozen=True)
class User:
    name: str
    password_hash: str | None
    token_digest: str | None


def add(db: Connection, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise TriageError(
            f"{name!r} cannot be a name; use up to 64 of a-z, 0-9 and ._@-, "
            "and begin with a letter or digit"
        )
    if name == LOCAL:
        raise TriageError(f"the audit record keeps the name {LOCAL} for use without a login")
    if find(db, name):
        raise TriageError(f"there is a user {name} already")
    db.execute(insert(users).values(name=name))


def remove(db: Connection, name: str) -> None:
    _require(db, name)
    db.execute(delete(users).filter_by(name=name))


def set_password(db: Connection, name: str, password_hash: str) -> None:
    _require(db, name)
    db.execute(update(users).filter_by(name=name).values(password_hash=password_hash))
    sessions.end_all(db, name)


def issue_token(db: Connection, name: str) -> str:
    """It takes the place of any earlier one."""
    _require(db, name)
    token = new_token()
    db.execute(update(users).filter_by(name=name).values(token_digest=digest(token)))
    return token


def find(db: Connection, name: str) -> User | None:
    if not _NAME.fullmatch(name):
        return None
    row = db.execute(select(users).filter_by(name=name)).first()
    return User(*row) if row else None


def bearer_of(db: Connection, token: str) -> str | None:
    return db.scalars(select(users.c.name).filter_by(token_digest=digest(token))).first()


def everyone(db: Connection) -> list[User]:
    return [User(*row) for row in db.execute(select(users).order_by(users.c.name))]


def exist(db: Connection) -> bool:
    return db.scalar(select(users.c.name).limit(1)) is not None


def _require(db: Connection, name: str) -> None:
    if not find(db, name):
        raise TriageError(f"there is no user {name!r}; `triage-node user list` shows them all")
