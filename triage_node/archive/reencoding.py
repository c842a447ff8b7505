"""Cases for a model with other dictionaries, made from the films' reduced copies."""

from dataclasses import replace

import structlog

from triage_node.imaging import UnreadableFilmError, from_jpeg
from triage_node.model.model import Model
from triage_node.store import Store, cases
from triage_node.store.cases import Case

log = structlog.get_logger()


def encoded_again(store: Store, model: Model, case: Case) -> Case | None:
    """None if the reduced copy is lost. A film that had no scores, as a child's, gets none."""
    try:
        image = from_jpeg(store.folder.reduced(case.film.digest).read_bytes())
    except (OSError, UnreadableFilmError):
        log.warning("reduced copy unreadable", film=case.film.id)
        return None
    fresh = Case.of(case.film, model.encoder.identity, model.assess(image), case.frame)
    assert fresh
    return replace(fresh, scores=fresh.scores if case.scores else {}, confirmed=case.confirmed)


class Reencoding:
    """Goes once through the cases of every other dictionary. Results and reports stay as made."""

    def __init__(self, store: Store, model: Model) -> None:
        self._store, self._model = store, model
        self._reached: dict[str, int] = {}

    def step(self) -> bool:
        """Deal with one case. False if none is left."""
        if not (found := self._next()):
            return False
        key, case = found
        if fresh := encoded_again(self._store, self._model, case):
            with self._store.write() as db:
                if cases.with_keys(db, [key]):  # or it was erased, corrected or labelled meanwhile
                    cases.put(db, fresh)
        self._reached[case.dictionary] = key
        return True

    def _next(self) -> tuple[int, Case] | None:
        with self._store.read() as db:
            for name in set(cases.dictionaries(db)) - {self._model.encoder.identity}:
                if keys := cases.keys(db, name, after=self._reached.get(name, 0), limit=1):
                    return cases.with_keys(db, keys).popitem()
        return None
