"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic, once for an installation, releasing the GIL."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def vector_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered so that they vectorise. Not for code that must find exact ties."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(function)
