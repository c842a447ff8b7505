"""The search for similar cases, as the command line, Python and C-FIND all call it."""

from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import Connection

from triage_node.archive.feed import Feed
from triage_node.archive.index import Entry, Index, Probe
from triage_node.archive.match import Basis, Match, findings_of
from triage_node.archive.query import NoQueryFilmError, from_files, from_store
from triage_node.archive.region import Region
from triage_node.errors import TriageError
from triage_node.model.assessment import Priority
from triage_node.model.model import Model
from triage_node.store import Store, cases, results
from triage_node.store.cases import Case, Selection
from triage_node.store.matching import BadQueryError

__all__ = ["Archive", "Basis", "Match", "NoQueryFilmError", "Order", "Region"]


class Order(StrEnum):
    """`FINDINGS` adds to the L1 distance for each finding that a case shows less than the query."""

    FINDINGS = "findings"
    L1 = "l1"


class Archive:
    """A store's cases, as one model sees them. Threads may share it."""

    def __init__(self, store: Store, model: Model) -> None:
        self.store, self.model = store, model
        self.feed = Feed(store, model)

    def warm_up(self) -> None:
        """Load or compile the search's kernels on made-up cases, so that no query waits."""
        self.store.folder.index.mkdir(0o700, exist_ok=True)
        histogram = np.array([0.25, 0.75], np.float32)
        with TemporaryDirectory(prefix=".", dir=self.store.folder.index) as folder:
            index = Index(Path(folder), len(histogram), scored=())
            # Two, since a field of one row is contiguous, which to numba is another type.
            index.add([Entry(key, histogram, category="", patient="") for key in (1, 2)])
            index.nearest([Probe(histogram), Probe(histogram, weights=histogram)], 1, category="")

    def similar(
        self,
        query: Selection | Sequence[str | Path],
        *,
        top: int = 10,
        region: Region | None = None,
        finding: str | None = None,
        order: Order = Order.FINDINGS,
    ) -> list[Match]:
        """Other patients' studies of the query's category, nearest first.

        The query is films in the store, or files. With several films, a case's distance is its
        smallest. For a selection, the message of a `TriageError` fits a DICOM Error Comment.
        """
        if top < 1:
            raise TriageError("Ask for at least one case")
        if isinstance(query, Selection):
            films = from_store(self.store, self.model, query)
        else:
            films = from_files(self.store, self.model, [Path(path) for path in query])
        probes = [
            Probe(
                film.histogram,
                film.scores if Order(order) is Order.FINDINGS else {},
                film.weights(self.model.encoder, region) if region else None,
            )
            for film in films
        ]
        patients = films[0].patients
        if not (index := self.feed.advance()):
            raise NoQueryFilmError("The index is being built; ask again shortly")
        with self.store.read() as db:
            if cases.are_mostly_foreign(db, self.model.encoder.identity):
                raise NoQueryFilmError("The model is being changed; ask again later")
            nearest = _nearest(db, index, probes, top, films[0].category, patients, finding)
            if finding and not nearest and finding not in self.model.finding_names:
                raise BadQueryError("Neither the model nor a comparable case has that finding")
            return _matches(db, nearest)


def _nearest(
    db: Connection,
    index: Index,
    probes: Sequence[Probe],
    top: int,
    category: str,
    patients: Collection[str],
    finding: str | None,
) -> list[tuple[float, Case]]:
    """Ask the index for ever more, until enough are left when the database has had its say."""
    count = 2 * top
    while True:
        found = index.nearest(probes, count, category, patients, finding)
        kept = list(islice(_standing(db, found, finding, page=max(top, 10)), top))
        if len(kept) == top or len(found) < count:
            return kept
        count *= 4


def _standing(
    db: Connection, found: Sequence[tuple[int, float]], finding: str | None, page: int
) -> Iterator[tuple[float, Case]]:
    """Without the keys that are stale, and the second films of a study."""
    listed = set()
    for start in range(0, len(found), page):
        distances = dict(found[start : start + page])
        current = cases.with_keys(db, list(distances))
        for key, distance in distances.items():
            case = current.get(key)
            if not case or case.film.study_id in listed:
                continue
            if not finding or finding in findings_of(case):
                listed.add(case.film.study_id)
                yield distance, case


def _matches(db: Connection, nearest: Sequence[tuple[float, Case]]) -> list[Match]:
    studies = results.by_study(db, [case.film.study_id for _, case in nearest])
    matches = []
    for rank, (distance, case) in enumerate(nearest, start=1):
        study = {result.film.id: result for result in studies[case.film.study_id]}
        priorities = (result.assessment.priority for result in study.values())
        highest = min(priorities, key=list(Priority).index)
        matches.append(Match(rank, distance, study[case.film.id], highest, findings_of(case)))
    return matches
