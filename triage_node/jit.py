"""Compiling with numba, and keeping the code for the next process."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite
import numba
from numba.core.serialize import dumps

# Sums may be reordered and fused, so that they vectorise. Infinity and NaN keep their meaning.
_FAST_MATHS = {"reassoc", "contract", "nsz"}
_INTRINSICS = Path(__file__).with_name("words")


def compiled(function: Callable[..., Any], *, exact: bool = False) -> Any:
    """Compile on first use, for this processor. If `exact`, each step rounds as it is written.

    The code is kept in NUMBA_CACHE_DIR, beside the source, or in the user's cache folder. What
    lies beside the source is used even if that place is read-only, as in a container.
    """
    jit = numba.njit(nogil=True, error_model="numpy", fastmath=False if exact else _FAST_MATHS)
    kernel = jit(function)
    with suppress(RuntimeError):  # none of them can be written
        kernel.enable_caching()
        kernel._cache._cache_file = _Shelf(function, Path(kernel.stats.cache_path))
    return kernel


class _Shelf:
    """One file for each variant of a kernel, named by all that its code depends on.

    numba's own files are numbered in an index that has no lock, so two processes that compile at
    once can file one variant under another's key. Nor does it notice an upgrade that changes
    only a neighbouring module, whose constants and intrinsics are compiled in.
    """

    def __init__(self, function: Callable[..., Any], writable: Path) -> None:
        source = Path(inspect.getfile(function))
        self._name = f"{source.stem}.{function.__name__}"
        self._writable, self._installed = writable, source.with_name("__pycache__")
        self._origin = (
            [_sources(folder) for folder in (source.parent, _INTRINSICS)],
            (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__),
        )

    def load(self, key: object) -> object:
        for folder in (self._writable, self._installed):
            with suppress(OSError, EOFError, pickle.UnpicklingError):  # absent, or cut short
                return pickle.loads((folder / self._file(key)).read_bytes())
        return None

    def save(self, key: object, code: object) -> None:
        draft = self._writable / f"{uuid4()}.tmp"
        try:
            draft.write_bytes(dumps(code))
            draft.replace(self._writable / self._file(key))
        except OSError:  # a full disk is no reason not to run the kernel
            draft.unlink(missing_ok=True)

    def _file(self, key: object) -> str:
        """numba's key holds the signature, the processor, the bytecode and the closure."""
        digest = hashlib.sha256(repr((self._origin, key)).encode()).hexdigest()
        return f"{self._name}.{digest[:32]}.nbc"


@cache
def _sources(folder: Path) -> str:
    modules = sorted(folder.glob("[!.]*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, modules))).hexdigest()
