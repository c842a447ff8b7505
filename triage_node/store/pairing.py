"""A data folder and its PostgreSQL database belong together, and neither serves with another.

The folder keeps the database's first start as its mark. The mark is proposed before the commit
that makes the database and confirmed after it, so a crash at any point locks nobody out.
"""

import os
from contextlib import suppress
from pathlib import Path

from triage_node.errors import TriageError
from triage_node.store.folder import DATABASE, sync

MARK, PROPOSAL = "postgresql.id", "postgresql.id.new"
MOVED = f"{DATABASE}.moved"


def has_sqlite(root: Path) -> bool:
    return os.path.lexists(root / DATABASE) and (root / DATABASE).stat().st_size > 0


def is_marked(root: Path) -> bool:
    return os.path.lexists(root / PROPOSAL) or os.path.lexists(root / MARK)


def check_for_sqlite(root: Path) -> None:
    if is_marked(root):
        advice = "finish `triage-node move-database`, and " if has_sqlite(root) else ""
        raise TriageError(f"the data of {root} is in PostgreSQL; {advice}set database_url")


def check_for_postgresql(root: Path, database: str, first_start: float | None) -> None:
    """An empty database has no first start."""
    if has_sqlite(root):
        raise TriageError(
            f"{root} has its data in SQLite; run `triage-node move-database`, "
            "or leave database_url out"
        )
    proposed, mark = _read(root / PROPOSAL), _read(root / MARK)  # in the order of a renaming
    if first_start is None and mark is not None:
        raise TriageError(f"{database} is empty, but {root} belongs to one that is not")
    if first_start is not None and repr(first_start) != (mark or proposed):
        raise TriageError(
            f"{root} is not the data folder of {database}; "
            "every node needs the same shared folder, so check data_dir and its mount"
        )


def propose(root: Path, first_start: float) -> None:
    try:
        descriptor = os.open(root / PROPOSAL, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(descriptor, "w") as file:
            print(repr(first_start), file=file, flush=True)
            os.fsync(descriptor)
        sync(root)
    except OSError as error:
        raise TriageError(f"cannot write {root / PROPOSAL}: {error.strerror}") from None


def confirm(root: Path) -> None:
    with suppress(FileNotFoundError):  # it has been done
        (root / PROPOSAL).replace(root / MARK)
        sync(root)


def _read(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace").strip()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise TriageError(f"cannot read {path}: {error.strerror}") from None
