"""How the row-by-row recurrences are compiled."""

from collections.abc import Callable
from typing import cast

import numba


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compiles on first use, caches the result on disk, and releases the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
