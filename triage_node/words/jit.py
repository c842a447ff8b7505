"""Compiling with numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

# Sums may be reordered and fused, so that they vectorise. Infinity and NaN keep their meaning.
_jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use. The code is cached beside the source, or in the user's cache folder."""
    try:
        return _jit(cache=True)(function)
    except RuntimeError:  # neither can be written
        return _jit(function)
