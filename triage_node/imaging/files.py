"""Finding films on disk, and telling their formats apart by content."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import Path

from triage_node.imaging.errors import UnreadableFilmError
from triage_node.imaging.limits import check_bytes

FILM_SUFFIXES = {".dcm", ".dicom", ".png", ".jpg", ".jpeg"}

# A data set without a preamble starts with group 0002 or 0008, in either byte order.
FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")


class Format(Enum):
    DICOM = auto()
    PNG = auto()
    JPEG = auto()


def find_films(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Each file as named, even if it is missing, and the films under each folder, sorted."""
    for path in map(Path, paths):
        if path.is_dir():
            yield from _films_under(path)
        else:
            yield path


def format_of(path: Path) -> Format:
    """The format of a file that is within the size limit."""
    try:
        check_bytes(path.stat().st_size)
        if not path.is_file():
            raise UnreadableFilmError("it is not a regular file")
        found = _sniff(path)
    except OSError as error:
        raise UnreadableFilmError(f"the file cannot be opened: {error.strerror}") from None
    if found is None:
        raise UnreadableFilmError("the file is not DICOM, PNG or JPEG")
    return found


def _sniff(path: Path) -> Format | None:
    with path.open("rb") as file:
        start = file.read(132)
    if start[128:] == b"DICM" or start.startswith(FIRST_GROUPS):
        return Format.DICOM
    if start.startswith(b"\x89PNG"):
        return Format.PNG
    if start.startswith(b"\xff\xd8\xff"):
        return Format.JPEG
    return None


def _films_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up the tree
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        yield folder  # to be reported as unreadable, not passed over in silence
        return
    for path in entries:
        if path.name.startswith(".") or path.name.upper() == "DICOMDIR":
            continue
        if path.is_dir():
            yield from _films_under(path, above | {real})
        elif _may_be_film(path):
            yield path


def _may_be_film(path: Path) -> bool:
    try:
        return path.suffix.lower() in FILM_SUFFIXES or (path.is_file() and bool(_sniff(path)))
    except OSError:
        return True
