"""Cases for another model, made from the films' reduced copies."""

from dataclasses import replace

import structlog

from triage_node.imaging import UnreadableFilmError, from_jpeg
from triage_node.model.assessment import Priority
from triage_node.model.model import Model
from triage_node.store import Store, cases, results
from triage_node.store.cases import Case

log = structlog.get_logger()


def encoded_again(store: Store, model: Model, case: Case) -> Case | None:
    """None if the reduced copy is lost. A film that never had scores, as a child's, gets none."""
    try:
        image = from_jpeg(store.folder.reduced(case.film.digest).read_bytes())
    except (OSError, UnreadableFilmError):
        log.warning("reduced copy unreadable", film=case.film.id)
        return None
    fresh = Case.of(case.film, model.encoder.identity, model.assess(image), case.frame)
    assert fresh
    with store.read() as db:  # a model in between may have declined it
        was_scored = case.scores or results.priority_of(db, case.film.id) != Priority.NOT_ASSESSED
    scores = fresh.scores if was_scored else {}
    return replace(fresh, scores=scores, confirmed=case.confirmed, model=model.identity)


class Reencoding:
    """Goes once through the cases of every other model. Results and reports stay as made."""

    def __init__(self, store: Store, model: Model) -> None:
        self._store, self._model = store, model
        self._reached = 0

    def step(self) -> bool:
        """Deal with one case. False if none is left."""
        if not (found := self._next()):
            return False
        key, case = found
        if fresh := encoded_again(self._store, self._model, case):
            with self._store.write() as db:
                if cases.with_keys(db, [key]):  # or it was erased, corrected or labelled meanwhile
                    cases.put(db, fresh)
        self._reached = key
        return True

    def _next(self) -> tuple[int, Case] | None:
        with self._store.read() as db:
            if (last := cases.last_key(db)) == self._reached:
                return None
            own = self._model.encoder.identity, self._model.identity
            if key := cases.next_foreign(db, *own, after=self._reached):
                return cases.with_keys(db, [key]).popitem()
        self._reached = last
        return None
