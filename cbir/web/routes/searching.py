"""Searching. The server remembers no search: to learn more of one hit, ask again with `where` set to its id."""

import contextlib
import io
from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

import cbir
from cbir.export.spreadsheet import write_csv
from cbir.methods import registry
from cbir.web import bodies, maps, models, replies, uploads
from cbir.web.context import Context, Shared
from cbir.web.replies import Json

router = APIRouter(tags=["search"])


@router.get("/methods", response_model=list[models.Method])
def methods() -> Json:
    """Each way to search, once for each kind of query that it takes."""
    return Json([{key: getattr(each, key) for key in models.Method.model_fields} for each in registry.METHODS])


@router.post("/search", response_model=list[models.Hit])
def search(shared: Shared, asked: bodies.DetailedSearch) -> Json:
    """The images most like the examples, best first."""
    if (asked.outlines or asked.explain) and asked.k > bodies.MAX_DETAILED:
        raise cbir.InputError(f"Outlines and parts are given for at most {bodies.MAX_DETAILED} results. Lower k.")
    with _searched(shared, asked) as hits:
        return Json([hit.to_dict() | _details(shared, hit, asked) for hit in hits])


@router.post("/search/file", response_model=list[models.Hit], openapi_extra=uploads.BODY)
async def search_with_file(shared: Shared, request: Request, asked: Annotated[bodies.FileOptions, Query()]) -> Json:
    """Search with the whole of a file, which is not kept."""
    async with shared.uploads.turns:
        file = io.BytesIO(await uploads.received(request))
        hits = await run_in_threadpool(shared.archive.search, file, frame=asked.frame, **_options(asked))
    return Json([hit.to_dict() for hit in hits])


@router.post("/search/export", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export(shared: Shared, asked: bodies.Export) -> Response:
    """A search's results as CSV."""
    marks = {each.id: "good" for each in asked.like} | {each.id: "bad" for each in asked.unlike}
    columns = ["rank", "id", "score", "left", "top", "right", "bottom", "frame", "label", "mark"]
    columns = [*columns, "path", "confidence"] if asked.paths else [*columns, "confidence"]
    with _searched(shared, asked) as hits:
        rows = [_row(hit) | {"rank": rank, "mark": marks.get(hit.id)} for rank, hit in enumerate(hits, 1)]
    text = io.StringIO()
    write_csv(text, columns, ([row.get(column) for column in columns] for row in rows))
    return replies.spreadsheet(text.getvalue(), "results.csv")


def _row(hit: cbir.Hit) -> dict[str, Any]:
    """A box in a volume has no left and top."""
    box = dict(zip(("left", "top", "right", "bottom"), hit.box, strict=True)) if hit.box and not hit.slices else {}
    label = "|".join(map(str, hit.label)) if isinstance(hit.label, list) else hit.label
    return hit.to_dict() | box | {"label": label}


@contextlib.contextmanager
def _searched(shared: Context, asked: bodies.Search) -> Iterator[cbir.Hits]:
    """Hits go on reading the query, so a dropped volume is held for as long as they are in use."""
    dropped = any(each.id.endswith(uploads.VOLUME) for each in (*asked.like, *asked.unlike))
    with shared.uploads.reading if dropped else contextlib.nullcontext():
        like, unlike = ([_query(shared, example) for example in side] for side in (asked.like, asked.unlike))
        yield shared.archive.search(like, unlike=unlike, where=asked.where, without=asked.without, **_options(asked))


def _options(asked: bodies.Options) -> dict[str, Any]:
    return {name: getattr(asked, name) for name in bodies.Options.model_fields}


def _query(shared: Context, example: bodies.Example) -> cbir.Query:
    source: Any = example.id
    frame = None
    if example.id.startswith(uploads.PREFIX):
        upload, frame = shared.uploads.find(example.id)
        source, frame = (upload.volume, None) if frame is None else upload.frame(frame)
    mask = shared.archive.structure(example.structure).mask() if example.structure else None
    return cbir.Query(source, frame, box=example.box, point=example.point, mask=mask, region=example.region)


def _details(shared: Context, hit: cbir.Hit, asked: bodies.DetailedSearch) -> dict[str, Any]:
    details: dict[str, Any] = {"same_patient": hit.same_patient} if asked.patients else {}
    if asked.outlines and hit.box:
        mask = hit.working_mask
        layout = shared.archive.volume(hit.id).grid if mask.ndim == 3 else None
        details["outline"] = maps.widest_cut(layout, mask) if layout else maps.encode(mask)
    if asked.explain:
        details["parts"] = [_part(part) for part in hit.explain()]
    return details


def _part(part: cbir.Part) -> dict[str, Any]:
    plain = {key: value for key, value in vars(part).items() if not key.startswith("working_")}
    masks = {"query_outline": part.working_query_mask, "outline": part.working_mask}
    return plain | {key: maps.encode(mask) for key, mask in masks.items() if mask is not None}
