"""The application: the API, the page and the guard round them."""

import contextlib
import mimetypes
from collections.abc import AsyncIterator
from pathlib import Path

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from cbir.archive import Archive
from cbir.version import __version__
from cbir.web import models, replies
from cbir.web.context import Context
from cbir.web.guard import Guard
from cbir.web.routes import adding, auditing, collection, cypher, pictures, searching, structures

_STATIC = Path(__file__).with_name("static")


def create_app(archive: Archive, token: str, host: str = "127.0.0.1") -> FastAPI:
    """`host` is a name that requests may address, beside those of loopback."""
    context = Context(archive)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        for job in context.jobs.values():
            await run_in_threadpool(job.stop, wait=10)

    # FastAPI's own documentation pages load scripts from outside, and its traces would hold the token.
    app = FastAPI(
        title="hrag-cbir",
        version=__version__,
        description="Send the token as `Authorization: Bearer TOKEN`, or as `?token=TOKEN`.",
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        lifespan=lifespan,
    )
    app.state.context = context
    for module in (searching, pictures, collection, adding, structures, auditing, cypher):
        app.include_router(module.router, prefix="/api", responses={"4XX": {"model": models.Refusal}})

    @app.get("/health", tags=["server"])
    async def health() -> dict[str, str]:
        """Whether the explorer answers. It needs no token."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    # Windows may have this type down as plain text, which a browser will not run.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(Guard, token=token, host=host, page=(_STATIC / "index.html").read_text("utf-8"))
    replies.explain_errors(app)
    return app
