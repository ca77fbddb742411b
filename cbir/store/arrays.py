"""Arrays as the graph holds them: bytes in NumPy's own format, which records their type and shape."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
    return buffer.getvalue()


def unpack(packed: bytes) -> NDArray[Any]:
    return np.load(io.BytesIO(packed), allow_pickle=False)


def stack(packed: Sequence[bytes]) -> NDArray[Any]:
    """Many arrays of one type and shape, of which only the first one's header is read."""
    first = unpack(packed[0])
    return np.frombuffer(b"".join(each[-first.nbytes :] for each in packed), first.dtype).reshape(-1, *first.shape)
