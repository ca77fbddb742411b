"""Adding a folder in the background, one folder at a time."""

import logging
import threading
from dataclasses import asdict
from typing import Any

from fastapi import HTTPException

from cbir.archive import Archive
from cbir.errors import Error
from cbir.ingest.report import Progress, Report

_LISTED = 200


class _Stopped(Exception):
    pass


class Job:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._state, self._folder, self._error = "idle", "", ""
        self._progress = Progress(0, 0, Report())

    def start(self, folder: str, labels: str | None) -> None:
        with self._lock:
            if self._state == "running":
                raise HTTPException(409, "Another folder is being added. Wait for it, or stop it.")
            self._state, self._folder, self._error = "running", folder, ""
            self._progress = Progress(0, 0, Report())
            self._stopping.clear()
            self._thread = threading.Thread(target=self._run, args=(folder, labels), name="adding", daemon=True)
            self._thread.start()

    def stop(self, wait: float = 0) -> None:
        """What has been added is kept."""
        self._stopping.set()
        if self._thread:
            self._thread.join(wait)

    def describe(self) -> dict[str, Any]:
        state, progress = self._state, self._progress
        report = progress.report
        return {
            "state": state,
            "folder": self._folder,
            "error": self._error,
            "done": progress.done,
            "total": progress.total,
            "added": report.added,
            "unchanged": report.unchanged,
            "moved": report.moved,
            "replaced": len(report.replaced),
            "labels": report.labels and asdict(report.labels),
            "skipped_count": len(report.skipped),
            "skipped": [{"path": _text(each.path), "reason": _text(each.reason)} for each in report.skipped[:_LISTED]],
        }

    def _run(self, folder: str, labels: str | None) -> None:
        try:
            report = self._archive.add(folder, labels, progress=self._note)
            self._progress = Progress(self._progress.total, self._progress.total, report)
            self._state = "done"
        except _Stopped:
            self._state = "stopped"
        except Error as error:
            self._error, self._state = _text(error), "failed"
        except Exception:
            logging.getLogger(__name__).exception("Adding failed")
            self._error, self._state = "Adding met a fault. The explorer's terminal has the details.", "failed"

    def _note(self, progress: Progress) -> None:
        self._progress = progress
        if self._stopping.is_set():
            raise _Stopped


def _text(value: object) -> str:
    """A file's name need not be valid Unicode, and JSON must be."""
    return str(value).encode(errors="replace").decode()
