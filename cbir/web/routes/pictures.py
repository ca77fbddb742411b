"""One picture or volume, stored or dropped: its properties, its preview, its voxels and its regions."""

import base64
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from cbir.web import bodies, maps, models, uploads
from cbir.web.context import Shared
from cbir.web.replies import Json
from cbir.web.viewed import middle, viewing

router = APIRouter(tags=["image"])
ImageId = Annotated[str, Path(pattern=bodies.ID_PATTERN)]
_PLACE = ("x", "y", "left", "top", "right", "bottom")
_REGION_PROPERTIES = ("area", *_PLACE, "mean", "contrast", "diameter_mm", "volume_ml")


@router.post("/uploads", response_model=models.Image, status_code=201, openapi_extra=uploads.BODY)
async def upload(
    shared: Shared,
    request: Request,
    name: Annotated[str | None, Query(max_length=1000, description="What the page calls it.")] = None,
    sizes: Annotated[
        str | None, Query(pattern=r"^\d{1,10}(,\d{1,10})*$", description="Of a series' files, sent one after another.")
    ] = None,
) -> Json:
    """Hold a file or a series in memory. Its id serves wherever an image's does."""
    lengths = [int(size) for size in sizes.split(",")] if sizes else None
    async with shared.uploads.turns:
        upload_id = await run_in_threadpool(shared.uploads.keep, await uploads.received(request), name, lengths)
    reply = await run_in_threadpool(image, shared, upload_id)
    reply.status_code = 201
    return reply


@router.get("/images/{id}", response_model=models.Image)
def image(shared: Shared, id: ImageId) -> Json:
    """The properties of a picture or a volume."""
    with viewing(shared, id) as viewed:
        return Json(viewed.describe())


@router.get("/images/{id}/preview", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def preview(
    shared: Shared,
    id: ImageId,
    plane: Annotated[int | None, Query(ge=0, le=1 << 20, description="A volume's slice; else its middle.")] = None,
    axis: Annotated[int | None, Query(ge=0, le=2, description="That of its array along which `plane` counts.")] = None,
) -> Response:
    """An upright JPEG."""
    with viewing(shared, id) as viewed:
        return Response(viewed.preview(plane, axis), media_type="image/jpeg")


@router.get("/images/{id}/voxels", response_model=models.Voxels)
def voxels(shared: Shared, id: ImageId) -> Json:
    """A whole volume, reduced and upright: enough to show any slice of it in three planes."""
    with viewing(shared, id) as viewed:
        cube, ids = viewed.voxels, viewed.slice_ids()
    slices = [ids.get(cube.plane(level)) for level in range(cube.shape[cube.axis])]
    return Json(
        {
            "shape": cube.shape,
            "spacing": cube.spacing,
            "axis": cube.axis,
            "middle": [middle(cube.grey, axis) for axis in range(3)],
            "slices": slices,
            "grey": base64.b64encode(np.ascontiguousarray(cube.grey).data).decode(),
        }
    )


@router.get("/images/{id}/regions", response_model=models.Hierarchy)
def regions(shared: Shared, id: ImageId) -> Json:
    """The whole region graph with its label map: enough to draw any region at any scale."""
    with viewing(shared, id) as viewed:
        tree, properties = viewed.hierarchy, viewed.region_properties()
        described: dict[str, Any] = {
            "labels": maps.encode(tree.labels),
            "clicks": maps.encode(viewed.click_map()),
            "parent": tree.parent.tolist(),
            "end": tree.end.tolist(),
            "iteration": tree.iteration.tolist(),
            "neighbors": tree.neighbor_pairs().tolist(),
            "boxes": (tree.boxes / np.tile(tree.shape[::-1], 2)).tolist(),
            "properties": {name: properties[name] for name in _REGION_PROPERTIES if name in properties},
        }
    return Json(described)


@router.get("/images/{id}/regions/{number}", response_model=models.Map)
def region(shared: Shared, id: ImageId, number: int, flat: bool = False) -> Json:
    """One region's mask. With `flat`, that of a 3-D region is cut at the slice that holds most of it."""
    with viewing(shared, id) as viewed:
        tree = viewed.hierarchy
        if not 0 <= number < len(tree):
            raise HTTPException(404, f"The image has no region {number}: its regions are 0 to {len(tree) - 1}.")
        mask = tree.mask(number)
        return Json(maps.widest_cut(viewed.volume.grid, mask) if flat and viewed.volume else maps.encode(mask))
