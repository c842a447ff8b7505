"""From a DICOM, PNG or JPEG file to one grey image. This layer knows pixels, not triage."""

from triage_node.imaging.errors import UnreadableFilmError
from triage_node.imaging.files import find_films
from triage_node.imaging.film import Film, read_film, read_image
from triage_node.imaging.frame import Frame
from triage_node.imaging.header import read_header
from triage_node.imaging.syntaxes import TRANSFER_SYNTAXES
from triage_node.imaging.working import Image, from_jpeg, to_jpeg

__all__ = [
    "TRANSFER_SYNTAXES",
    "Film",
    "Frame",
    "Image",
    "UnreadableFilmError",
    "find_films",
    "from_jpeg",
    "read_film",
    "read_header",
    "read_image",
    "to_jpeg",
]
