"""Keeps the cases searchable: feeds the index, and encodes again after a change of model."""

from triage_node.archive.reencoding import Reencoding
from triage_node.archive.search import Archive
from triage_node.loop import Loop
from triage_node.store import cases, jobs


class Upkeep(Loop):
    """Make it before any case can be added, which could hide that the database was restored."""

    def __init__(self, archive: Archive) -> None:
        super().__init__("upkeep")
        self._archive = archive
        self._reencoding = Reencoding(archive.store, archive.model)
        self._is_warm = False
        with archive.store.write() as db:
            cases.adopt(db, archive.model.encoder.identity)
        archive.feed.drop_others()

    def step(self) -> bool:
        if not self._is_warm:
            self._is_warm = True  # a failure is not to hold up the rest
            self._archive.warm_up()
        with self._archive.store.read() as db:
            films_wait = jobs.any_at_all(db)
        if not self._archive.feed.advance():
            return not films_wait
        return not films_wait and self._reencoding.step()
