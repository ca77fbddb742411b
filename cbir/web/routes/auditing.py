"""The audit. The latest one is held in memory, and what is made of its findings is stored in the archive."""

from typing import Any

from fastapi import APIRouter

import cbir
from cbir.web import bodies, models
from cbir.web.context import Key, Shared
from cbir.web.replies import Json

router = APIRouter(tags=["audit"])


@router.post("/audit", response_model=models.Job, status_code=202)
def start_audit(shared: Shared, key: Key = None) -> Json:
    """Start an audit of the whole archive."""
    job = shared.jobs["auditing"]

    def note(stage: str, done: int, total: int) -> None:
        job.note(done, total, about=stage)
        job.check()

    def work() -> cbir.Audit:
        shared.verdicts, shared.values = {}, {}
        return shared.archive.audit(progress=note)

    shared.once(key, lambda: job.start("", work))
    return Json(job.describe(), 202)


@router.get("/audit", response_model=models.Job)
def audit(shared: Shared) -> Json:
    """How far the latest audit has come and, once it has ended, its `report`."""
    job = shared.jobs["auditing"]
    status, report = job.describe(), job.report
    return Json(status | {"report": report and report.to_dict() | {"scope": report.scope}})


@router.delete("/audit", response_model=models.Job)
def stop_audit(shared: Shared) -> Json:
    """Ask it to stop."""
    shared.jobs["auditing"].stop()
    return Json(shared.jobs["auditing"].describe())


@router.get("/audit/decisions")
def decisions(shared: Shared) -> dict[str, Any]:
    """Since the latest audit: the `verdicts` on its findings by their keys, and the `values` given, by key and id."""
    return {"verdicts": dict(shared.verdicts), "values": dict(shared.values)}


@router.post("/audit/verdicts")
def judge(shared: Shared, asked: bodies.FindingVerdict, key: Key = None) -> dict[str, str]:
    """Accept findings, dismiss them so that later audits leave them out, or restore those that were dismissed."""

    def write() -> dict[str, str]:
        if asked.verdict == "accept":
            # A key alone lacks the finding's confidence.
            report = shared.jobs["auditing"].report
            known = {each.key: each for each in (*report.suspects, *report.suggestions)} if report else {}
            shared.archive.accept_findings([known.get(each, each) for each in asked.keys])
            taken = {each.volume or each.id: each.suggested for each in map(known.get, asked.keys) if each}
            shared.values["label"] = shared.values.get("label", {}) | taken
        else:
            shared.archive.dismiss_findings(asked.keys, undo=asked.verdict == "restore")
        shared.verdicts |= (given := dict.fromkeys(asked.keys, str(asked.verdict)))
        return given

    return shared.once(key, write)
