"""Keeping the products of one image on one thread.

They are too small to gain from more, and Neo4j and the workers need the other cores. On one thread, sums also come out
the same in every process.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
_lock = threading.Lock()
_limit = contextlib.ExitStack()
_holders = 0
_pools = cache(ThreadpoolController)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the user's own setting comes back when the last holder leaves."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_pools().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def in_halves(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map a function that mostly releases the GIL, with a second thread for half of the items."""
    middle = len(items) // 2
    with ThreadPoolExecutor(1) as other:
        rest = other.submit(lambda: list(map(function, items[middle:])))
        return [*map(function, items[:middle]), *rest.result()]
