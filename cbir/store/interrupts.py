"""Ctrl-C inside the driver leaves half a message on a connection that is then used again, so it has to wait."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred() -> Iterator[None]:
    """Hold one Ctrl-C back until the block ends. A second acts at once."""
    handler, pressed = signal.getsignal(signal.SIGINT), False
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return

    def note(*_: object) -> None:
        nonlocal pressed
        pressed = True
        signal.signal(signal.SIGINT, handler)

    try:
        signal.signal(signal.SIGINT, note)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(signal.SIGINT, None)


def caused(error: BaseException | None) -> bool:
    """Whether an error arose while Ctrl-C was being handled."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or caused(error.__context__))
