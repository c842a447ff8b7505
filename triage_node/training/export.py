"""A node's answers as a folder to learn from: a labels file, its films, and how complete it is."""

import csv
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

from triage_node.errors import TriageError
from triage_node.store import Store, answers, audit
from triage_node.store.answers import Answered, Shown, Source
from triage_node.store.pseudonyms import Pseudonyms
from triage_node.training.completeness import Completeness, measure
from triage_node.training.copies import marked
from triage_node.training.labels import as_name, weight_column

LABELS, COMPLETENESS = "labels.csv", "completeness.csv"


@dataclass(frozen=True)
class Export:
    """`films` were written, and `lost` had no reduced copy. The rest is of the live films."""

    films: Mapping[Source, int]
    lost: int
    whole: Completeness
    findings: Sequence[Completeness]


def export(store: Store, folder: Path, who: str, since: datetime | None = None) -> Export:
    with _whole_or_not_at_all(folder) as draft:
        census, answered = _gather(store, since)
        pseudonyms = Pseudonyms(store.folder)
        _audit(store, answered, who, folder, since)
        (draft / "films").mkdir(0o700)
        copied = [f for f in answered if _copy(store, f, draft / _file(f, pseudonyms))]
        if not copied:
            raise TriageError(f"the films' reduced copies are missing from {store.folder.root}")

        live = [film for film in copied if film.source == Source.LIVE]
        names = {name for film in copied for name in film.answers}
        whole = measure(None, census, live)
        columns = [measure(name, census, live) for name in sorted(names)]
        rows = sorted(_row(film, whole, columns, pseudonyms) for film in copied)
        _write(draft / LABELS, _header(columns), rows)

        seen = {name for film in live for name in film.answers}.union(*(s.flagged for s in census))
        findings = [measure(name, census, live) for name in sorted(seen)]
        header = ["finding", "stratum", "films", "yes", "no", "objection"]
        _write(draft / COMPLETENESS, header, _strata([*findings, whole]))
    sources = Counter(film.source for film in copied)
    return Export(sources, len(answered) - len(copied), whole, findings)


def _gather(store: Store, since: datetime | None) -> tuple[Counter[Shown], list[Answered]]:
    """A count of the live films, and every film that has answers. The others are not kept."""
    census: Counter[Shown] = Counter()
    answered = []
    with store.read() as db:
        for film in answers.read(db, since.timestamp() if since else None):
            if film.source == Source.LIVE:
                census[film.shown] += 1
            if film.answers:
                answered.append(film)
    if not answered:
        raise TriageError(
            f"no assessed film{f' since {since}' if since else ''} has an answer; "
            "confirm or reject findings on the worklist, or add labels with index --labels"
        )
    return census, answered


def _audit(
    store: Store, films: Iterable[Answered], who: str, folder: Path, since: datetime | None
) -> None:
    """Before anything leaves the node."""
    terms = {"folder": os.fsencode(folder.absolute()).decode(errors="backslashreplace")}
    if since:
        terms["since"] = since.isoformat()
    studies = list(dict.fromkeys(film.study for film in films))
    # In parts, so that a large export does not hold up the node's own writes.
    for start in range(0, len(studies), 10_000):
        shown = studies[start : start + 10_000]
        with store.write() as db:
            audit.add(db, audit.Inquiry(time.time(), who, "local", "export", terms, shown))


def _file(film: Answered, pseudonyms: Pseudonyms) -> str:
    return f"films/{pseudonyms.film(film.digest)}.jpg"


def _copy(store: Store, film: Answered, target: Path) -> bool:
    try:
        content = store.folder.reduced(film.digest).read_bytes()
    except FileNotFoundError:  # lost, or erased meanwhile
        return False
    target.touch(0o600)
    target.write_bytes(marked(content))
    return True


def _header(columns: Sequence[Completeness]) -> list[str]:
    names = [as_name(each.finding or "") for each in columns]
    return ["file", "patient", "source", "priority", *names, *map(weight_column, [None, *names])]


def _row(
    film: Answered, whole: Completeness, columns: Sequence[Completeness], pseudonyms: Pseudonyms
) -> list[str]:
    given = [film.answers.get(each.finding or "") for each in columns]
    return [
        _file(film, pseudonyms),
        pseudonyms.patient(film.study),
        film.source,
        film.shown.priority,
        *("" if answer is None else str(int(answer)) for answer in given),
        _weight(film, whole),
        *("" if a is None else _weight(film, c) for a, c in zip(given, columns, strict=True)),
    ]


def _weight(film: Answered, completeness: Completeness) -> str:
    """An indexed film stands for itself. Nobody is asked to read priors, so they are no sample."""
    if film.source == Source.LIVE:
        weight = completeness.weight(film.shown)
    else:
        weight = Fraction(film.source == Source.INDEXED)
    return str(weight).replace("/", " per ")


def _strata(measured: Iterable[Completeness]) -> Iterator[list[object]]:
    for each in measured:
        name = as_name(each.finding) if each.finding else "(any)"
        for stratum, tally in each.strata.items():
            yield [name, stratum, tally.films, tally.yes, tally.no, each.objection]


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    path.touch(0o600)
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([header, *rows])


@contextmanager
def _whole_or_not_at_all(folder: Path) -> Iterator[Path]:
    """A private draft, which takes the folder's name when it is complete."""
    try:
        if folder.exists():
            raise TriageError(f"{folder} exists already; name a new folder")
        with TemporaryDirectory(prefix=".export-", dir=folder.parent) as beside:
            (draft := Path(beside) / "draft").mkdir(0o700)
            yield draft
            draft.rename(folder)
    except OSError as error:
        raise TriageError(f"cannot export to {folder}: {error.strerror}") from error
