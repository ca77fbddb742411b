"""Long work in the background: adding, outlining and auditing, one of each at a time."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from fastapi import HTTPException

from cbir.errors import Error


class _Stopped(Exception):
    pass


class Job:
    """`report` is what the work has given so far, or in the end."""

    def __init__(self, name: str, refusal: str) -> None:
        self._name, self._refusal = name, refusal
        self._lock, self.stopping = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._status = {"state": "idle", "run": 0, "about": "", "error": "", "done": 0, "total": 0}
        self.report: Any = None

    def start(self, about: str, work: Callable[[], Any]) -> None:
        with self._lock:
            if self._status["state"] == "running":
                raise HTTPException(409, self._refusal)
            run = self._status["run"] + 1  # type: ignore[operator]
            self._status = {"state": "running", "run": run, "about": about, "error": "", "done": 0, "total": 0}
            self.report = None
            self.stopping.clear()
            self._thread = threading.Thread(target=self._run, args=(work,), name=self._name, daemon=True)
            self._thread.start()

    def stop(self, wait: float = 0) -> None:
        """What has been stored is kept."""
        self.stopping.set()
        if self._thread:
            self._thread.join(wait)

    def describe(self) -> dict[str, Any]:
        return dict(self._status)

    def note(self, done: int, total: int, **more: str) -> None:
        self._status |= {"done": done, "total": total, **more}

    def check(self) -> None:
        """Ends work that has no way of its own to be stopped."""
        if self.stopping.is_set():
            raise _Stopped

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            self.report = work()
            stopped = getattr(self.report, "stopped", False)
            self._status |= {"state": "stopped"} if stopped else {"state": "done", "done": self._status["total"]}
        except _Stopped:
            self._status |= {"state": "stopped"}
        except Error as error:
            self._status |= {"state": "failed", "error": text(error)}
        except Exception:
            logging.getLogger(__name__).exception("%s failed", self._name)
            reason = f"{self._name} met a fault. The explorer's terminal has the details."
            self._status |= {"state": "failed", "error": reason}


def text(value: object) -> str:
    """A file's name need not be valid Unicode, and JSON must be."""
    return str(value).encode(errors="replace").decode()
