"""How the small steps of the merging loop are compiled.

This is the only file that uses Numba's undocumented options or LLVM itself, and the reason that Numba's version is
pinned. `python -m benchmarks.kernel_options` shows what each of the two gains.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from hrag.compiled import Function

_UNCOUNTED: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
"""Numba would otherwise count a reference to each of the graph's arrays at every step."""
_INLINED: dict[str, Any] = _UNCOUNTED | {"forceinline": True, "no_cpython_wrapper": True}

# Casts to a machine integer. To a type checker the results are plain integers.
signed: Callable[[Any], Any] = np.int64
unsigned: Callable[[Any], Any] = np.uint32


def step(function: Function) -> Function:
    """Compile into the calling kernel, without counting references to arrays. A step must not allocate."""
    return numba.njit(**_INLINED)(function)


def main_loop(function: Function) -> Function:
    """A `kernel` that is made of steps, and does not allocate either."""
    return numba.njit(cache=True, nogil=True, **_UNCOUNTED)(function)


def written_out(function: Function) -> Function:
    """Copy into the only caller before compiling, so that a large body is optimised once and not twice."""
    return cast(Function, numba.njit(inline="always")(function))


def _prefetch(typing_context: Any, array: Any, row: Any) -> Any:
    """Ask the processor for a row of an array that is needed soon. A row that does not exist is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        view = context.make_array(array)(context, builder, arguments[0])
        index = context.cast(builder, arguments[1], row, numba.intp)
        offset = builder.mul(index, builder.extract_value(view.strides, 0))
        address = cgutils.pointer_add(builder, view.data, offset, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        read, keep_close, data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, read, keep_close, data]
        )

    return numba.void(array, row), generate


prefetch: Any = intrinsic(_prefetch)
