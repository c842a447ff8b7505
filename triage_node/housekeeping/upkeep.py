"""Keeps the cases searchable: feeds the index, and encodes again after a change of model."""

from triage_node.archive.reencoding import Reencoding
from triage_node.archive.search import Archive
from triage_node.housekeeping.membership import Role
from triage_node.loop import Loop
from triage_node.store import cases, jobs


class Upkeep(Loop):
    """Make it before any case can be added, which could hide that the database was restored."""

    def __init__(self, archive: Archive, role: Role | None = None) -> None:
        super().__init__("upkeep")
        self._archive, self._role = archive, role or Role()
        self._reencoding = Reencoding(archive.store, archive.model)
        self._is_warm = self._is_adopted = False
        archive.feed.open()
        self._adopt()

    def step(self) -> bool:
        if not self._is_warm:
            self._is_warm = True  # a failure is not to hold up the rest
            self._archive.warm_up()
        self._adopt()
        with self._archive.store.read() as db:
            films_wait = jobs.any_at_all(db)
        if not self._archive.feed.advance():
            return not films_wait
        return (
            not films_wait and self._is_adopted and self._role.leads() and self._reencoding.step()
        )

    def _adopt(self) -> None:
        """A model is the archive's once every machine has it, so none undoes another's work."""
        is_unanimous = self._role.is_unanimous
        if is_unanimous and not self._is_adopted:
            with self._archive.store.write() as db:
                cases.adopt(db, self._archive.model.encoder.identity)
            self._archive.feed.drop_others(self._role.hosts)
        self._is_adopted = is_unanimous
