"""Keep the libraries' warnings, logs and exceptions, which quote header values, from reaching anyone."""

import errno
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from cbir.errors import Error, UnreadableError
from cbir.images.header import CUT_SHORT

_LOGGERS = ("", "pydicom", "highdicom", "tifffile", "nibabel.global", "imagecodecs", "PIL")
_thread = threading.local()


def _is_reading() -> bool:
    return getattr(_thread, "reading", False)


class _MatchesWhileReading(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_reading()


class _RaisedWhileReading(Warning, metaclass=_MatchesWhileReading):
    """As a filter's category, it stands for every warning of a thread that is reading a file, and for no other."""


@contextmanager
def _silence() -> Iterator[None]:
    """Filters that touch only this thread's messages, and are gone afterwards."""
    if _is_reading():
        yield
        return

    def heard(record: logging.LogRecord) -> bool:
        return not _is_reading()

    handlers = {handler for name in _LOGGERS for handler in logging.getLogger(name).handlers}
    handlers |= {logging.lastResort} if logging.lastResort else set()
    filters, ignored = cast(list[Any], warnings.filters), ("ignore", None, _RaisedWhileReading, None, 0)
    _thread.reading = True
    try:
        filters.insert(0, ignored)  # Each thread has its own copy there, which simplefilter would not allow.
        for handler in handlers:
            handler.addFilter(heard)
        yield
    finally:
        _thread.reading = False
        for handler in handlers:
            handler.removeFilter(heard)
        with suppress(ValueError):
            filters.remove(ignored)


@contextmanager
def quietly(kind: str) -> Iterator[None]:
    """Run a library on a file of some kind. Whatever goes wrong becomes an UnreadableError in our own words."""
    try:
        with _silence():
            yield
    except Error:
        raise
    except Exception as error:
        raise UnreadableError(_reason(error, kind)) from None


def _reason(error: Exception, kind: str) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    if isinstance(error, OSError) and error.strerror and error.errno != errno.EINVAL:
        return f"the file cannot be read: {error.strerror.lower()}"
    if isinstance(error, EOFError) or "truncated" in str(error).lower():
        return CUT_SHORT
    return f"the {kind} file is damaged, or encoded in a way that cannot be read"
