"""One image, stored or dropped: its properties, its preview and its regions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

import hrag
from cbir.errors import InputError
from cbir.store.cache import Stale
from cbir.web import models, uploads
from cbir.web.context import Context, Shared
from cbir.web.replies import Json

router = APIRouter(tags=["image"])
ImageId = Annotated[str, Path(pattern=models.ID_PATTERN)]
_REGION_PROPERTIES = ("area", "x", "y", "left", "top", "right", "bottom", "mean", "contrast", "diameter_mm")


@router.post("/uploads", response_model=models.Image, status_code=201, openapi_extra=uploads.BODY)
async def upload(shared: Shared, request: Request) -> Json:
    """Hold a file in memory. Its id serves wherever an image's does, and ends in the number of the frame."""
    async with shared.uploads.turns:
        upload_id = await run_in_threadpool(shared.uploads.keep, await uploads.received(request))
    return Json(await run_in_threadpool(_describe_upload, shared, upload_id), 201)


@router.get("/images/{id}", response_model=models.Image)
def image(shared: Shared, id: ImageId) -> Json:
    """An image's properties."""
    with _found():
        return Json(_describe_upload(shared, id) if _dropped(id) else shared.archive.image(id).to_dict())


@router.get("/images/{id}/preview", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def preview(shared: Shared, id: ImageId) -> Response:
    """A JPEG of at most 512 pixels a side."""
    with _found():
        jpeg = shared.uploads.analysis(id).blobs["preview"] if _dropped(id) else shared.archive.preview(id)
    return Response(jpeg, media_type="image/jpeg")


@router.get("/images/{id}/regions", response_model=models.Hierarchy)
def regions(shared: Shared, id: ImageId) -> Json:
    """The whole region graph with its label map: enough to draw any region at any scale."""
    tree = _hierarchy(shared, id)
    if _dropped(id):
        columns = shared.uploads.analysis(id).regions
        properties = {name: columns[name].tolist() for name in _REGION_PROPERTIES if name in columns}
    else:
        with _found():
            nodes = [region.properties for region in shared.archive.regions(id)]
        properties = {name: [node.get(name) for node in nodes] for name in _REGION_PROPERTIES if name in nodes[0]}
    return Json(
        {
            "labels": models.run_lengths(tree.labels),
            "parent": tree.parent.tolist(),
            "end": tree.end.tolist(),
            "iteration": tree.iteration.tolist(),
            "neighbors": tree.neighbor_pairs().tolist(),
            "properties": properties,
        }
    )


@router.get("/images/{id}/regions/{number}", response_model=models.Map)
def region(shared: Shared, id: ImageId, number: int) -> Json:
    """One region's mask."""
    tree = _hierarchy(shared, id)
    if not 0 <= number < len(tree):
        raise HTTPException(404, f"The image has no region {number}: its regions are 0 to {len(tree) - 1}.")
    return Json(models.run_lengths(tree.mask(number)))


def _dropped(image_id: str) -> bool:
    return image_id.startswith(uploads.PREFIX)


def _hierarchy(shared: Context, image_id: str) -> "hrag.Regions":
    with _found():
        if _dropped(image_id):
            return hrag.Regions.from_bytes(shared.uploads.analysis(image_id).blobs["regions"])
        return shared.archive.hierarchy(image_id)


def _describe_upload(shared: Context, upload_id: str) -> dict[str, Any]:
    properties = shared.uploads.analysis(upload_id).properties
    shown = {key: value for key, value in properties.items() if not isinstance(value, list)}
    return {"id": upload_id, "frames": shared.uploads.find(upload_id)[0].frames} | shown


@contextmanager
def _found() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(404, str(error)) from error
    except Stale as error:
        raise HTTPException(404, "The image has just been removed from the archive.") from error
