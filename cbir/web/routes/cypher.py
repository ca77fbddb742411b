"""The Cypher box: read-only, and limited in time, rows and bytes."""

import contextlib
import re
from typing import Annotated

import pydantic_core
from fastapi import APIRouter, Query

from cbir import ids
from cbir.errors import CypherError, InputError
from cbir.store.cookbook import recipes
from cbir.store.querying.queries import plain
from cbir.web import bodies, models, viewed
from cbir.web.context import Shared
from cbir.web.replies import Json

router = APIRouter(tags=["cypher"])
SECONDS = 10
MAX_ROWS = 500
MAX_BYTES = 4_000_000
_MOST_PICTURES = 4 * MAX_ROWS
_ID = re.compile(f'"{ids.IMAGE_OR_REGION}"'.encode())
_STRUCTURE_ID = re.compile(f'"({bodies.STRUCTURE_ID})"'.encode())


@router.post("/cypher", response_model=models.Answer)
def cypher(shared: Shared, question: bodies.Question) -> Json:
    """Run a query that does not write."""
    rows: list[list[object]] = []
    named: dict[str, None] = {}
    outlined: dict[str, None] = {}
    size, truncated = 0, False
    stream = shared.archive.stream(question.query, question.parameters, timeout=SECONDS)
    with contextlib.closing(stream):
        for record in stream:
            row = plain(list(record.values()))
            encoded = pydantic_core.to_json(row)
            size += len(encoded)
            if truncated := len(rows) == MAX_ROWS or size > MAX_BYTES:
                break
            rows.append(row)
            named |= dict.fromkeys(image.decode() for image, _ in _ID.findall(encoded))
            outlined |= dict.fromkeys(each.decode() for each in _STRUCTURE_ID.findall(encoded))
    if truncated and not rows:
        raise CypherError(f"The first row is larger than {MAX_BYTES / 1e6:g} MB. Return less, or use `cbir cypher`.")
    structures = {}
    for name in list(outlined)[:MAX_ROWS]:
        with contextlib.suppress(InputError):
            structures[name] = shared.archive.structure(name).to_dict()
    pictured = {"images": viewed.by_id(shared.archive, list(named)[:_MOST_PICTURES]), "structures": structures}
    told = {"plan": plain(stream.plan), "hints": stream.hints}
    return Json({"columns": stream.columns, "rows": rows, "truncated": truncated} | pictured | told)


@router.get("/cookbook", response_model=list[models.Recipe])
def cookbook(shared: Shared, about: Annotated[str | None, Query(pattern=f"^{ids.IMAGE_OR_REGION}$")] = None) -> Json:
    """The cookbook's questions, asked about the image or region with the id `about`, or else the first image."""
    image_id, _, number = (about or "").partition(":")
    examples = {}
    for image in shared.archive.images({"id": image_id} if image_id else None, limit=1):
        examples = {"image": image.id, "region": f"{image.id}:{number or 1}", "other": f"{image.id}:2"}
        examples |= {"label": image.label} if image.label else {}
    fields = ("name", "title", "about", "growth")
    return Json(
        [{name: getattr(each, name) for name in fields} | {"query": each.standalone(**examples)} for each in recipes()]
    )
