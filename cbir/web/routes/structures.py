"""Structures: listing, drawing, judging and exporting them, and finding them everywhere."""

import io
import tempfile
import zipfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Response
from fastapi import Path as PathParameter

import cbir
from cbir.web import bodies, maps, models, replies
from cbir.web.context import Context, Key, Shared
from cbir.web.replies import Json
from cbir.web.routes.collection import Limit, Offset, Where
from cbir.web.viewed import Stored, owner

router = APIRouter(tags=["structures"])
StructureId = Annotated[str, PathParameter(pattern=f"^{bodies.STRUCTURE_ID}$")]
_BINS = 12, 40
"""The fewest and the most."""


@router.get("/names", response_model=list[models.Name])
def names(shared: Shared) -> Json:
    """Each name that a structure has, with the number from each source."""
    counts: dict[str, dict[str, int]] = {}
    for source in ("drawn", "accepted", "found"):
        for name, count in Counter(shared.archive.structure_values("name", None, {"source": source})).items():
            counts.setdefault(name, {"drawn": 0, "accepted": 0, "found": 0})[source] = count
    return Json([{"name": name} | counts[name] for name in sorted(counts)])


@router.get("/structures", response_model=models.Structures)
def structures(
    shared: Shared,
    name: str | None = None,
    where: Where = None,
    order: str | None = None,
    offset: Offset = 0,
    limit: Limit = 60,
) -> Json:
    """A page of structures with their measures, as `Archive.structures` lists them."""
    page = shared.archive.structures(name, where, order=order, offset=offset, limit=limit)
    total = len(shared.archive.structure_values("name", name, where))
    return Json({"total": total, "structures": [each.to_dict() for each in page]})


@router.get("/images/{id}/structures", response_model=list[models.Structure])
def structures_of(shared: Shared, id: Annotated[str, PathParameter(pattern=bodies.STORED_PATTERN)]) -> Json:
    """Those of one picture or volume, each with its `outline` on the drawing grid and the regions that it `covers`."""
    viewed = Stored(shared.archive, id)
    listed = shared.archive.structures(of=id)
    shape = viewed.drawing_shape if listed else ()
    outlines = (maps.encode(maps.from_file(each.mask(), viewed.grid, shape)) for each in listed)
    return Json([each.to_dict() | {"outline": next(outlines), "covers": each.covers} for each in listed])


@router.get("/histogram", response_model=models.Histogram)
def histogram(shared: Shared, key: str, name: str | None = None, where: Where = None) -> Json:
    """How a measure is spread among the structures that have it."""
    values = [value for value in shared.archive.structure_values(key, name, where) if type(value) in (int, float)]
    if not values:
        return Json({"edges": [], "counts": [], "median": None})
    counts, edges = np.histogram(values, np.clip(2 * round(len(values) ** 0.5), *_BINS))
    return Json({"edges": edges.tolist(), "counts": counts.tolist(), "median": float(np.median(values))})


@router.get("/structures/{id}", response_model=models.Structure)
def structure(shared: Shared, id: StructureId) -> Json:
    """One structure, with a small flat `outline`. That of a volume's is its widest slice."""
    found = _found(shared, id)
    outline = maps.thumbnail(owner(shared.archive, found.image or str(found.volume)), found.mask())
    return Json(found.to_dict() | {"outline": outline})


@router.post("/structures", response_model=models.Structure)
def save(shared: Shared, asked: bodies.Drawing, key: Key = None) -> Json:
    """Store an outline. With `replaces` and its `version`, it corrects that one."""

    def write() -> dict[str, Any]:
        archive, viewed = shared.archive, Stored(shared.archive, asked.id)
        if asked.stamp and viewed.volume and asked.stamp != viewed.volume.stamp:
            raise HTTPException(409, "The volume has gained or lost slices since. Look whether the outline still fits.")
        old = _found(shared, asked.replaces) if asked.replaces else None
        if old and (old.image or old.volume, old.name) != (asked.id, asked.name):
            raise cbir.InputError("An outline can replace only that of the same name on the same image.")
        mask = maps.to_file(_drawn(asked.outline, viewed), viewed.grid, old.mask() if old else None)
        if old:
            return archive.correct(old.id, mask, version=asked.version, model_labelled=asked.carried).to_dict()
        report = archive.annotate(asked.id, {asked.name: mask}, model_labelled=asked.carried)
        return archive.structure(report.ids[0]).to_dict()

    return Json(shared.once(key, write))


@router.post("/structures/carry", response_model=models.Map)
def carry(shared: Shared, asked: bodies.Carrying) -> Json:
    """Carry what an outline has on some slices through its volume. Nothing is stored."""
    viewed = Stored(shared.archive, asked.id)
    voxels, drawn = viewed.voxels, _drawn(asked.outline, viewed)
    if drawn.shape != voxels.shape or max(asked.levels) >= drawn.shape[voxels.axis]:
        raise cbir.InputError("The outline and its slices must lie on the grid of the volume's voxels.")
    slices = {}
    for level in asked.levels:
        thick, plane = np.zeros_like(drawn), voxels.plane(level)
        np.moveaxis(thick, voxels.axis, 0)[max(level - 1, 0) : level + 2] = drawn.take(level, voxels.axis)
        slices[plane] = voxels.to_file(thick).take(plane, voxels.grid.axis)
    return Json(maps.encode(maps.from_file(shared.archive.carry(asked.id, slices), viewed.grid, voxels.shape)))


@router.post("/structures/{id}/verdict", response_model=models.Structure)
def judge(shared: Shared, id: StructureId, asked: bodies.Verdict, key: Key = None) -> Json:
    """Accept or reject a found outline, if it is still the `version` that was looked at."""
    action = shared.archive.accept if asked.verdict == "accept" else shared.archive.reject
    return Json(shared.once(key, lambda: action(id, version=asked.version).to_dict()))  # type: ignore[attr-defined, operator]


@router.delete("/structures/{id}")
def delete(shared: Shared, id: StructureId, version: str, key: Key = None) -> dict[str, bool]:
    """Forget an outline, if it is still the `version` that was looked at."""
    return shared.once(key, lambda: {"deleted": shared.archive.delete_structure(id, version=version)})


@router.post("/structures/export", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
def export(shared: Shared, asked: bodies.StructureExport) -> Response:
    """The measures as CSV or, with `masks`, a ZIP file of that table and of masks on their sources' grids."""
    listed = shared.archive.structures(asked.name, asked.where, order=asked.order)
    with tempfile.TemporaryDirectory() as temporary:
        target = Path(temporary, "structures" if asked.masks else "measures.csv")
        shared.archive.export_structures(target, listed, paths=asked.paths)
        if not asked.masks:
            return replies.spreadsheet(target.read_text("utf-8-sig"), target.name)
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as zipped:
            for file in sorted(target.rglob("*")):
                zipped.write(file, file.relative_to(temporary))
    return replies.download(packed.getvalue(), "structures.zip", "application/zip")


@router.post("/segmenting", response_model=models.Job, status_code=202)
def start_segmenting(shared: Shared, asked: bodies.Segmenting, key: Key = None) -> Json:
    """Start to learn from the drawn and accepted outlines, and to find their structures everywhere else."""
    job = shared.jobs["segmenting"]

    def work() -> cbir.SegmentReport:
        return shared.archive.segment(asked.names, asked.where, progress=job.note, stop=job.stopping)

    shared.once(key, lambda: job.start(", ".join(asked.names or ()), work))
    return Json(job.describe(), 202)


@router.get("/segmenting", response_model=models.Job)
def segmenting(shared: Shared) -> Json:
    """How far that has come and, once it has ended, its `report`."""
    job = shared.jobs["segmenting"]
    return Json(job.describe() | {"report": job.report and asdict(job.report)})


@router.delete("/segmenting", response_model=models.Job)
def stop_segmenting(shared: Shared) -> Json:
    """Ask it to stop. What it has found is kept."""
    shared.jobs["segmenting"].stop()
    return segmenting(shared)


def _found(shared: Context, structure_id: str) -> cbir.Structure:
    try:
        return shared.archive.structure(structure_id)
    except cbir.InputError as error:
        raise HTTPException(404, "This outline is no longer in the archive.") from error


def _drawn(outline: bodies.Outline, viewed: Stored) -> maps.Mask:
    if (outline.depth is None) != (viewed.volume is None):
        raise cbir.InputError("The outline of a volume has a depth, and that of a picture has none.")
    return maps.decode(outline.shape, outline.values, outline.lengths)
