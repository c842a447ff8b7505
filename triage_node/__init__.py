"""Priorities and similar cases for chest radiographs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from triage_node.imaging import read_film, read_image
    from triage_node.model.file import load_model

__all__ = ["load_model", "read_film", "read_image"]

_HOMES = {"load_model": ".model.file", "read_film": ".imaging", "read_image": ".imaging"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numba and the codecs."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
