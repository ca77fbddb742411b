"""Reading volumes from the graph. Their voxels are put together from their slices, so nothing is stored twice."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir import images
from cbir import voxels as grids
from cbir.errors import InputError
from cbir.settings import Settings
from cbir.store.caching.cache import Stale
from cbir.store.pictures import reading
from cbir.store.querying import filters
from cbir.store.store import Store

_WHOLE = "MATCH (v)-[:DATA]->(d:VolumeData) WHERE v.slices = COUNT { (v)-[:SLICE]->() }"
"""A volume that has lost a slice is not seen until it is built again."""
_REMEMBERED = 4


@dataclass(frozen=True)
class Volume:
    """The slices of one file or series that share a grid, in their order in space.

    `path` is the file, or the first slice's. `shape` and `spacing` (in mm, or None) are those of the array that its
    masks have. Whatever else its first slice has, such as `label`, `patient` and `modality`, is an attribute too.

    Example:
        >>> slices = {volume.path: len(volume.images) for volume in archive.volumes()}
    """

    id: str
    path: str
    shape: tuple[int, ...]
    spacing: tuple[float, ...] | None
    properties: dict[str, Any] = field(repr=False, compare=False)
    """Those of its node."""
    _layout: str = field(repr=False)
    _store: Store = field(repr=False, compare=False)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.properties[name] if name in self.properties else getattr(self._first, name)

    @cached_property
    def grid(self) -> "images.Layout":
        """How its slices make up the array. `slices` holds their rows."""
        return decode(self._layout)

    @property
    def affine(self) -> NDArray[np.float64]:
        """From an index of the array to DICOM's patient coordinates: mm to the left, the back and the head."""
        return self.grid.affine

    @property
    def rows(self) -> list[int]:
        return [row for row in self.grid.slices if row is not None]

    @property
    def planes(self) -> list[int]:
        """Each image's index along the array's axis `grid.axis`. Blank slices leave holes."""
        return [n for n, row in enumerate(self.grid.slices) if row is not None]

    @cached_property
    def images(self) -> list[reading.Image]:
        """Its slices, in order."""
        return reading.at_rows(self._store, self.rows)

    def plane_of(self, frame: int) -> int:
        """Find a slice's index along the array's axis `grid.axis`.

        Args:
            frame: Its frame in the volume's file or, for a series, its place in `images`.

        Example:
            >>> planes = [volume.plane_of(0) for volume in archive.volumes()]
        """
        one_file = self.images[0].path == self.images[-1].path
        frames = [image.frame for image in self.images] if one_file else range(len(self.images))
        planes = dict(zip(frames, self.planes, strict=True))
        if frame not in planes:
            raise InputError(f"The volume has no frame {frame!r}. Its frames lie from {min(planes)} to {max(planes)}.")
        return planes[frame]

    def voxels(self) -> grids.Voxels:
        """Give its values and its grey as upright arrays of at most four million voxels. It needs no original.

        Example:
            >>> means = [volume.voxels().values.mean() for volume in archive.volumes()]
        """
        return voxels(self._store, self)

    def to_dict(self) -> dict[str, Any]:
        """Give its main properties, as JSON or a table can hold them."""
        own = {"id": self.id, "path": self.path, "shape": self.shape, "spacing": self.spacing, "slices": self.slices}
        return own | {key: getattr(self, key) for key in ("label", "group", "patient", "modality")}

    @cached_property
    def _first(self) -> reading.Image:
        return reading.at_rows(self._store, self.rows[:1])[0]


@dataclass(frozen=True)
class Packed:
    """All that a volume's voxels are made from. Any process can unpack it."""

    grid: "images.Layout"
    planes: list[tuple[bytes, str | None]]
    """Each slice's values and turn."""
    scale: str | None
    settings: Settings

    def voxels(self, most: int = grids.MOST_VOXELS) -> grids.Voxels:
        planes = (images.Turn.parse(turn).inverse.apply(grids.unpack_values(each)) for each, turn in self.planes)
        scale = images.Scale.from_json(self.scale) if self.scale else None
        return replace(grids.assemble(self.grid, planes), scale=scale, settings=self.settings).reduced(most)


def encode(grid: "images.Layout") -> str:
    arrays = {"affine": grid.affine.tolist(), "steps": None if grid.even else grid.steps.tolist()}
    return json.dumps(vars(grid) | arrays | {"turn": str(grid.turn), "repeats": {}}, separators=(",", ":"))


def decode(text: str) -> "images.Layout":
    parts = json.loads(text)
    parts |= {"slices": tuple(parts["slices"]), "shape": tuple(parts["shape"]), "affine": np.array(parts["affine"])}
    parts["steps"] = np.array(parts["steps"] or range(len(parts["slices"])), float)
    return images.Layout(**parts | {"turn": images.Turn.parse(parts["turn"])})


def _volumes(store: Store, match: str, **parameters: Any) -> list[Volume]:
    query = f"{match} WITH DISTINCT v {_WHOLE} RETURN properties(v), d.layout ORDER BY v.serial"
    return [
        Volume(v["id"], v["path"], tuple(v["shape"]), tuple(v.get("spacing", ())) or None, v, layout, store)
        for v, layout in store.connection.rows(query, **parameters)
    ]


def volumes(store: Store, where: filters.Where | None = None) -> list[Volume]:
    """Those of which any slice passes, in the order of adding."""
    if not where:
        return _volumes(store, "MATCH (v:Volume)")
    predicate, parameters = filters.clause(store, where)
    return _volumes(store, f"MATCH (v:Volume)-[:SLICE]->(i:Image) WHERE {predicate}", **parameters)


def with_ids(store: Store, ids: Sequence[str]) -> dict[str, Volume]:
    return {each.id: each for each in _volumes(store, "MATCH (v:Volume) WHERE v.id IN $ids", ids=list(ids))}


def with_id(store: Store, volume_id: str) -> Volume | None:
    return with_ids(store, [volume_id]).get(volume_id)


def require(store: Store, volume_id: "str | Volume") -> Volume:
    volume = with_id(store, str(getattr(volume_id, "id", volume_id)))
    if volume is None:
        raise InputError(f"No volume in the archive has the id {volume_id!r}.")
    return volume


def at_path(store: Store, path: str | os.PathLike[str]) -> list[Volume]:
    """Those with a slice in this file, or in or below this folder, that is still at its path."""
    name = str(Path(path).expanduser().resolve()).rstrip(os.sep)
    match = """MATCH (i:Image) WHERE (i.path = $path OR i.path STARTS WITH $folder) AND i.left_path IS NULL
        MATCH (v:Volume)-[:SLICE]->(i)"""
    return _volumes(store, match, path=name, folder=name + os.sep)


def of_images(store: Store, image_ids: Sequence[str]) -> dict[str, Volume]:
    """By image id, for those that are slices."""
    query = "UNWIND $ids AS id MATCH (v:Volume)-[:SLICE]->(:Image {id: id}) RETURN id, v.id"
    pairs = store.connection.rows(query, ids=list(image_ids))
    found = with_ids(store, list({volume for _, volume in pairs})) if pairs else {}
    return {image: found[volume] for image, volume in pairs if volume in found}


def data(store: Store, name: str, ids: Sequence[str]) -> list[Any]:
    """One property of the volumes' VolumeData nodes."""
    query = "UNWIND $ids AS id MATCH (:Volume {id: id})-[:DATA]->(d:VolumeData) RETURN id, d[$name]"
    found = dict(map(tuple, store.connection.rows(query, ids=list(ids), name=name)))
    if len(found) < len(set(ids)):
        raise Stale
    return [found[each] for each in ids]


def regions(store: Store, volume: Volume) -> "hrag.Regions":
    """They lie on the grid of `voxels(store, volume, REGION_VOXELS)`."""
    return hrag.Regions.from_bytes(data(store, "regions", [volume.id])[0])


def fetch(store: Store, grid: "images.Layout") -> Packed:
    """`grid.slices` are rows."""
    rows = [row for row in grid.slices if row is not None]
    query = """UNWIND $rows AS row MATCH (i:Image {serial: row})-[:DATA]->(d) WHERE d.values IS NOT NULL
        RETURN row, d.values, i.turn, i.grey_scale"""
    found = {row: rest for row, *rest in store.connection.rows(query, rows=rows)}
    if len(found) < len(rows):
        raise Stale
    return Packed(grid, [(found[row][0], found[row][1]) for row in rows], found[rows[0]][2], store.settings)


def packed(store: Store, volume: Volume) -> Packed:
    return fetch(store, volume.grid)


def voxels(store: Store, volume: Volume, most: int = grids.MOST_VOXELS) -> grids.Voxels:
    """From the archive alone. The last few are remembered, for whoever scrolls through them, and are read-only."""
    known = _remembered(volume.stamp)
    if not known:
        known[grids.MOST_VOXELS] = packed(store, volume).voxels()
    if most not in known:
        known[most] = known[grids.MOST_VOXELS].reduced(most)
    known[most].values.flags.writeable = False
    return known[most]


@lru_cache(maxsize=_REMEMBERED)
def _remembered(stamp: str) -> dict[int, grids.Voxels]:
    """A place for one volume's voxels, by their most."""
    return {}
