"""Reduced copies as films to learn from. They were cropped and stretched once, which is enough."""

from pathlib import Path

from triage_node.imaging import Film, from_jpeg, read_film
from triage_node.imaging.working import SIDE

_TEXT = b"triage-node working image"
_COMMENT = b"\xff\xfe" + (2 + len(_TEXT)).to_bytes(2) + _TEXT  # T.81 B.2.4.5
_AFTER_JFIF = 20


def marked(copy: bytes) -> bytes:
    """The same JPEG, with a comment that says what it is wherever it is moved."""
    return copy[:_AFTER_JFIF] + _COMMENT + copy[_AFTER_JFIF:]


def read_film_or_copy(path: Path) -> Film:
    film = read_film(path)  # which refuses a damaged or oversized copy too
    with path.open("rb") as file:
        if not file.read(_AFTER_JFIF + len(_COMMENT)).endswith(_COMMENT):
            return film
    image = from_jpeg(path.read_bytes())
    is_unedited = image.ndim == 2 and max(image.shape) == SIDE
    return Film(image) if is_unedited else film
