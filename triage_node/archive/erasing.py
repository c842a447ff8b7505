"""Erasing films from the files, the database and the index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from triage_node.archive.search import Archive
from triage_node.store import erasure
from triage_node.store.films import StoredFilm


@dataclass(frozen=True)
class Erased:
    """Unless it is `traceless`, the database's file may keep a stray copy of an identifier."""

    films: int
    traceless: bool


def erase(archive: Archive, chosen: Callable[[Connection], Sequence[StoredFilm]]) -> Erased:
    """A second call completes one that was cut short."""
    store = archive.store
    with store.write() as db:
        doomed = chosen(db)
        erasure.check_settled(db, doomed)
        erasure.delete_rows(db, doomed)
        for film in doomed:  # before the commit, after which nothing would name the files
            store.folder.discard(film.digest)
            db.execute(select(1))  # PostgreSQL ends a writer that stays silent
    archive.feed.purge()
    return Erased(len(doomed), store.scrub())
