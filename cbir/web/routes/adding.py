"""Adding a folder in the background."""

import contextlib
import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit
from urllib.request import url2pathname

from fastapi import APIRouter, Query

import cbir
from cbir.web import bodies, models
from cbir.web.context import Key, Shared
from cbir.web.job import text
from cbir.web.replies import Json

router = APIRouter(tags=["adding"])
_LISTED = 200
_QUOTES = "\"'\u201c\u201d\u2018\u2019"


@router.post("/adding", response_model=models.Adding, status_code=202)
def start_adding(shared: Shared, asked: bodies.Addition, key: Key = None) -> Json:
    """Start to add a folder. Only one is added at a time."""
    job, folder, labels = shared.jobs["adding"], _typed(asked.folder), asked.labels and _typed(asked.labels)
    options = asked.model_dump(exclude={"folder", "labels"})

    def note(progress: cbir.Progress) -> None:
        job.report = progress.report
        job.note(progress.done, progress.total)
        job.check()

    shared.once(key, lambda: job.start(folder, lambda: shared.archive.add(folder, labels, progress=note, **options)))
    reply = adding(shared)
    reply.status_code = 202
    return reply


@router.get("/adding", response_model=models.Adding)
def adding(shared: Shared, listed: Annotated[int, Query(ge=0, description="The most in each list.")] = _LISTED) -> Json:
    """How far the latest adding has come."""
    job = shared.jobs["adding"]
    status, report = job.describe(), job.report or cbir.Report()
    counts = {name: getattr(report, name) for name in ("added", "unchanged", "moved", "refreshed", "volumes")}
    lists = {
        "skipped": [{"path": text(each.path), "reason": text(each.reason)} for each in report.skipped[:listed]],
        "left": [{"id": each.id, "path": text(each.path), "frame": each.frame} for each in report.replaced[:listed]],
    }
    lengths = {"replaced": len(report.replaced), "skipped_count": len(report.skipped)}
    labels = report.labels and asdict(report.labels)
    return Json(status | {"folder": status["about"], "labels": labels} | counts | lengths | lists)


@router.delete("/adding", response_model=models.Adding)
def stop_adding(shared: Shared) -> Json:
    """Ask adding to stop. What it has added is kept."""
    shared.jobs["adding"].stop()
    return adding(shared)


def _typed(given: str) -> str:
    """A path as people paste it: in quotes, with escaped spaces, as a file's address, or from `~`."""
    bare = given.strip().strip(_QUOTES)
    forms = [given, bare]
    with contextlib.suppress(ValueError):
        forms += words if len(words := shlex.split(given)) == 1 else []
        forms += [url2pathname(urlsplit(bare).path)] if bare.startswith("file:") else []
    # Path.expanduser raises where there is no such user, and Path.exists where a name is too long.
    paths = [os.path.expanduser(form) for form in forms if form]  # noqa: PTH111
    return next(filter(os.path.exists, paths), str(Path(bare or given)))
