"""The rows of a labels file, in whichever encoding and dialect a spreadsheet saved it."""

import csv
import io
from collections.abc import Callable, Iterator
from pathlib import Path

import charset_normalizer

from triage_node.errors import TriageError

Naming = Callable[[str], str]

_MAX_BYTES = 256 << 20
_MAX_TITLE_ROWS = 50


def read_rows(path: Path, as_name: Naming) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row below the header, with where it stands. `as_name` names a heading's column."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise TriageError(f"{path} is over {_MAX_BYTES >> 20} MB; is it a labels file?")
        text = str(charset_normalizer.from_path(path).best() or "")
        separator = _separator(path, text, as_name)
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator)
        header = next([*map(as_name, row)] for row in reader if "file" in map(as_name, row))
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise TriageError(f"{path} has two columns called {twice[0]}; rename one")
        for row in reader:
            cells, origin = [cell.strip() for cell in row], f"{path} line {reader.line_num}"
            if any(cells[len(header) :]):
                raise TriageError(f"{origin} has more cells than the header; check its quotes")
            if any(cells) and [*map(as_name, cells)] != header:
                cells += [""] * (len(header) - len(cells))
                yield origin, {k: cell for k, cell in zip(header, cells, strict=False) if k}
    except (OSError, csv.Error) as error:
        raise TriageError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error


def _separator(path: Path, text: str, as_name: Naming) -> str:
    """The separator that makes the most columns of the header, which has a `file` column."""
    for line in text.splitlines()[:_MAX_TITLE_ROWS]:
        splits = {mark: next(csv.reader([line], delimiter=mark)) for mark in ",;\t|"}
        if marks := [mark for mark, cells in splits.items() if "file" in map(as_name, cells)]:
            return max(marks, key=lambda mark: len(splits[mark]))
    raise TriageError(f"{path} has no column called file; save it as CSV, with a header row")
