"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic, once for an installation, releasing the GIL."""
    return _compiled(function)


def vector_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered so that they vectorise. Not for code that must find exact ties."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz"})


def _compiled(function: Function, **options: Any) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
