"""Keep the libraries' warnings, logs and exceptions, which quote header values, from reaching anyone."""

import errno
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cbir.errors import Error, UnreadableError
from cbir.images.header import CUT_SHORT

_LOGGERS = [logging.getLogger(name) for name in ("pydicom", "tifffile", "nibabel.global", "imagecodecs", "PIL")]
_NOWHERE = logging.NullHandler()


class _Silence:
    """Warning filters and loggers belong to the process, so the first thread in mutes them and the last restores."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._undo.enter_context(warnings.catch_warnings(action="ignore"))
                for logger in _LOGGERS:
                    self._undo.callback(_route, logger, logger.handlers, logger.propagate)
                    _route(logger, [_NOWHERE], False)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


def _route(logger: logging.Logger, handlers: list[logging.Handler], propagate: bool) -> None:
    logger.handlers, logger.propagate = handlers, propagate


_silence = _Silence()


@contextmanager
def quietly(kind: str) -> Iterator[None]:
    """Run a library on a file of some kind. Whatever goes wrong becomes an UnreadableError in our own words."""
    try:
        with _silence:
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
