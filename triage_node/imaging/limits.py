"""What is too large or too small to be a radiograph. Checked before anything is decoded."""

from triage_node.imaging.errors import UnreadableFilmError

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 64_000_000
MIN_SIDE = 32
MAX_ELONGATION = 10


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise UnreadableFilmError(f"the film is larger than the limit of {MAX_BYTES >> 20} MiB")


def check_shape(rows: int, columns: int) -> None:
    image = f"the image of {columns} by {rows} pixels"
    if rows * columns > MAX_PIXELS:
        raise UnreadableFilmError(f"{image} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if not is_film_shaped(rows, columns):
        raise UnreadableFilmError(f"{image} is too small or too narrow to be a radiograph")


def is_film_shaped(rows: int, columns: int) -> bool:
    return min(rows, columns) >= max(MIN_SIDE, max(rows, columns) / MAX_ELONGATION)
