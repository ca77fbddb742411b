"""Browsing the collection, and adding to it."""

from typing import Annotated, Any

import pydantic
from fastapi import APIRouter, Query

from cbir.web import models
from cbir.web.context import Shared
from cbir.web.replies import Json

router = APIRouter(tags=["collection"])
Where = Annotated[pydantic.Json, Query(description='A JSON object, such as {"modality": ["CT", "MR"]}.')]


@router.get("/status")
def status(shared: Shared) -> dict[str, Any]:
    """What the archive holds, and its settings."""
    state = shared.archive.status()
    return {key: state[key] for key in ("images", "regions", "patients", "studies", "series", "revision", "settings")}


@router.get("/images", response_model=models.Page)
def images(
    shared: Shared,
    where: Where = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=models.MAX_RESULTS)] = 60,
) -> Json:
    """A page of the images that meet `where`, in the order of adding."""
    page = shared.archive.images(where, offset=offset, limit=limit)
    return Json({"total": shared.archive.count(where), "images": [image.to_dict() for image in page]})


@router.get("/keys")
def keys(shared: Shared) -> list[str]:
    """The keys that `where` takes."""
    return shared.archive.keys()


@router.get("/values", response_model=list[tuple[Any, int]])
def values(
    shared: Shared, key: str, where: Where = None, limit: Annotated[int, Query(ge=1, le=models.MAX_RESULTS)] = 100
) -> Json:
    """A key's commonest values, each with its number of images."""
    return Json(shared.archive.values(key, where, limit))


@router.post("/adding", response_model=models.Adding, status_code=202)
def start_adding(shared: Shared, addition: models.Addition) -> Json:
    """Start to add a folder. Only one is added at a time."""
    shared.job.start(addition.folder, addition.labels)
    return Json(shared.job.describe(), 202)


@router.get("/adding", response_model=models.Adding)
def adding(shared: Shared) -> Json:
    """How far the latest adding has come."""
    return Json(shared.job.describe())


@router.delete("/adding", response_model=models.Adding)
def stop_adding(shared: Shared) -> Json:
    """Ask adding to stop. What it has added is kept."""
    shared.job.stop()
    return Json(shared.job.describe())
