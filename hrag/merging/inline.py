"""How the small steps of the merging loop are compiled."""

import numba

from hrag.compiled import Function


def step(function: Function) -> Function:
    """Compile into the calling kernel, without counting references to arrays. A step must not allocate."""
    return numba.njit(
        error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
    )(function)
