"""Keeping the products of one image on one thread.

They are too small to gain from more, and Neo4j and the workers need the other cores. On one thread, sums also come out
the same in every process.
"""

import contextlib
import threading
from collections.abc import Iterator
from functools import cache

from threadpoolctl import ThreadpoolController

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
