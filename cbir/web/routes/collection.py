"""Browsing the collection, and following its changes."""

import hashlib
from typing import Annotated, Any

import pydantic
from fastapi import APIRouter, Query

from cbir.errors import InputError
from cbir.web import bodies, models, viewed
from cbir.web.context import Key, Shared
from cbir.web.replies import Json

router = APIRouter(tags=["collection"])
Where = Annotated[pydantic.Json, Query(description='A JSON object, such as {"modality": ["CT", "MR"]}.')]
Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=1, le=bodies.MAX_RESULTS)]
_ALL_VALUES = 1 << 40


@router.get("/status")
def status(shared: Shared) -> dict[str, Any]:
    """What the archive holds, and its settings."""
    state = shared.archive.status()
    return {key: state[key] for key in ("images", "regions", "patients", "studies", "series", "revision", "settings")}


@router.get("/state", response_model=models.State)
def state(shared: Shared) -> Json:
    """What a client asks for every second or two, to learn whether anything has changed."""
    jobs = {name: job.describe() for name, job in shared.jobs.items()}  # Before the revision, which then includes them.
    place = str(shared.archive.folder or (shared.archive.address.uri, shared.archive.address.database))
    name = hashlib.sha256(place.encode(errors="replace")).hexdigest()[:16]
    return Json({"archive": name, "revision": shared.archive.revision, "jobs": jobs})


@router.get("/images", response_model=models.Page)
def images(shared: Shared, where: Where = None, offset: Offset = 0, limit: Limit = 60) -> Json:
    """A page of the images that meet `where`, in the order of adding. Each slice of a volume is one."""
    page = shared.archive.images(where, offset=offset, limit=limit)
    return Json({"total": shared.archive.count(where), "images": [image.to_dict() for image in page]})


@router.get("/collection", response_model=models.Collection)
def collection(shared: Shared, where: Where = None, offset: Offset = 0, limit: Limit = 60) -> Json:
    """A page of the volumes that meet `where`, and then of the pictures that lie in none."""
    if not isinstance(where := where or {}, dict):
        raise InputError("The filters must be a JSON object.")
    volumes = [] if "in_volume" in where else shared.archive.volumes(where)
    loose, page = {"in_volume": None} | where, volumes[offset : offset + limit]
    pictures = shared.archive.images(loose, offset=max(0, offset - len(volumes)), limit=limit - len(page))
    listed = [*map(viewed.described, page), *map(viewed.described, pictures)]
    return Json({"total": len(volumes) + shared.archive.count(loose), "volumes": len(volumes), "images": listed})


@router.post("/images/lookup", response_model=dict[str, models.Image])
def lookup(shared: Shared, asked: bodies.Lookup) -> Json:
    """Some pictures and volumes by id. Those that are not there are left out."""
    return Json(viewed.by_id(shared.archive, asked.ids))


@router.post("/labels")
def label(shared: Shared, asked: bodies.Labelling, key: Key = None) -> dict[str, int]:
    """Give pictures and volumes a value of a key, such as `label`."""

    def write() -> dict[str, int]:
        count = shared.archive.set_value(asked.ids, asked.key, asked.value)
        shared.values[asked.key] = shared.values.get(asked.key, {}) | dict.fromkeys(asked.ids, asked.value)
        return {"labelled": count}

    return shared.once(key, write)


@router.get("/keys")
def keys(shared: Shared) -> list[str]:
    """The keys that `where` takes."""
    return shared.archive.keys()


@router.get("/values", response_model=list[tuple[Any, int]])
def values(shared: Shared, key: str, where: Where = None, limit: Limit = 100) -> Json:
    """A key's commonest values, each with its number of images."""
    return Json(shared.archive.values(key, where, limit))


@router.get("/facet", response_model=models.Facet)
def facet(shared: Shared, key: str, where: Where = None, containing: str = "", limit: Limit = 100) -> Json:
    """What a filter on a key can offer: the commonest values that contain a text, and the range of its numbers."""
    counts = shared.archive.values(key, where, _ALL_VALUES)
    numbers = [value for value, _ in counts if type(value) in (int, float)]
    matching = [each for each in counts if containing.casefold() in str(each[0]).casefold()]
    span = (min(numbers), max(numbers)) if numbers else None
    return Json({"values": matching[:limit], "matching": len(matching), "total": len(counts), "range": span})
