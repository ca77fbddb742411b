"""Searching. The server remembers no search: to learn more of one hit, ask again with `where` set to its id."""

import io
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

import cbir
from cbir.export.spreadsheet import write_csv
from cbir.web import models, uploads
from cbir.web.context import Context, Shared
from cbir.web.replies import Json

router = APIRouter(tags=["search"])


@router.post("/search", response_model=list[models.Hit])
def search(shared: Shared, asked: models.DetailedSearch) -> Json:
    """The images most like the examples, best first."""
    if (asked.outlines or asked.explain) and asked.k > models.MAX_DETAILED:
        raise cbir.InputError(f"Outlines and parts are given for at most {models.MAX_DETAILED} results. Lower k.")
    return Json([hit.to_dict() | _details(hit, asked) for hit in _hits(shared, asked)])


@router.post("/search/file", response_model=list[models.Hit], openapi_extra=uploads.BODY)
async def search_with_file(shared: Shared, request: Request, asked: Annotated[models.FileOptions, Query()]) -> Json:
    """Search with the whole of a file, which is not kept."""
    async with shared.uploads.turns:
        file = io.BytesIO(await uploads.received(request))
        hits = await run_in_threadpool(shared.archive.search, file, frame=asked.frame, **_options(asked))
    return Json([hit.to_dict() for hit in hits])


@router.post("/search/export", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export(shared: Shared, asked: models.Export) -> Response:
    """A search's results as CSV."""
    marks = {each.id: "good" for each in asked.like} | {each.id: "bad" for each in asked.unlike}
    columns = ["rank", "id", "score", "left", "top", "right", "bottom", "frame", "label", "mark", "path"]
    rows = [
        [rank, hit.id, hit.score, *(hit.box or [None] * 4), hit.frame, hit.label, marks.get(hit.id), hit.path]
        for rank, hit in enumerate(_hits(shared, asked), 1)
    ]
    kept = slice(None if asked.paths else -1)
    text = io.StringIO()
    write_csv(text, columns[kept], (row[kept] for row in rows))
    headers = {"content-disposition": 'attachment; filename="results.csv"'}
    return Response(text.getvalue(), media_type="text/csv", headers=headers)


def _hits(shared: Context, asked: models.Search) -> cbir.Hits:
    like, unlike = ([_query(shared, example) for example in side] for side in (asked.like, asked.unlike))
    return shared.archive.search(like, unlike=unlike, where=asked.where, **_options(asked))


def _options(asked: models.Options) -> dict[str, Any]:
    return {name: getattr(asked, name) for name in models.Options.model_fields}


def _query(shared: Context, example: models.Example) -> cbir.Query:
    source: Any = example.id
    frame = None
    if example.id.startswith(uploads.PREFIX):
        upload, frame = shared.uploads.find(example.id)
        source = io.BytesIO(upload.content)
    return cbir.Query(source, frame, box=example.box, point=example.point, region=example.region)


def _details(hit: cbir.Hit, asked: models.DetailedSearch) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if asked.outlines and hit.box:
        details["outline"] = models.run_lengths(hit.working_mask)
    if asked.explain:
        details["parts"] = [asdict(part) for part in hit.explain()]
    return details
