"""Priorities and similar cases for chest radiographs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from triage_node.archive.opening import open_archive
    from triage_node.archive.search import Order, Region
    from triage_node.imaging import read_film, read_image
    from triage_node.model.file import load_model
    from triage_node.store.cases import Selection

__all__ = ["Order", "Region", "Selection", "load_model", "open_archive", "read_film", "read_image"]

_HOMES = {
    "Order": ".archive.search",
    "Region": ".archive.search",
    "Selection": ".store.cases",
    "open_archive": ".archive.opening",
    "load_model": ".model.file",
    "read_film": ".imaging",
    "read_image": ".imaging",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numba and the codecs."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
