"""How the small steps of the merging loop are compiled."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from hrag.compiled import Function

_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}

# Casts to a machine integer. To a type checker the results are plain integers.
signed: Callable[[Any], Any] = np.int64
unsigned: Callable[[Any], Any] = np.uint32


def step(function: Function) -> Function:
    """Compile into the calling kernel, without counting references to arrays. A step must not allocate."""
    return numba.njit(error_model="numpy", **_INLINED)(function)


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
