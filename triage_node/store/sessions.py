"""The browsers that are signed in. Use does not prolong a session, so checking one only reads."""

from sqlalchemy import Connection, delete, insert, select

from triage_node.store.credentials import digest, new_token
from triage_node.store.schema import sessions

SECONDS = 12 * 3600  # a shift


def begin(db: Connection, name: str, now: float) -> str:
    """Returns the token for the browser to keep."""
    db.execute(delete(sessions).where(sessions.c.expires_at <= now))
    token = new_token()
    row = {"digest": digest(token), "user_name": name, "expires_at": now + SECONDS}
    db.execute(insert(sessions).values(row))
    return token


def holder_of(db: Connection, token: str, now: float) -> str | None:
    holder = select(sessions.c.user_name).filter_by(digest=digest(token))
    return db.scalars(holder.where(sessions.c.expires_at > now)).first()


def end(db: Connection, token: str) -> None:
    db.execute(delete(sessions).filter_by(digest=digest(token)))


def end_all(db: Connection, name: str) -> None:
    db.execute(delete(sessions).filter_by(user_name=name))
