"""What the routes share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from cbir.archive import Archive
from cbir.web.job import Job
from cbir.web.uploads import Uploads


@dataclass(frozen=True)
class Context:
    archive: Archive
    uploads: Uploads
    job: Job


async def _context(request: Request) -> Context:
    return request.app.state.context


Shared = Annotated[Context, Depends(_context)]
