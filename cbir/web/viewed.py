"""What an id names: a picture or a volume, stored or dropped. Routes treat all four alike."""

import contextlib
import io
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from fastapi import HTTPException
from numpy.typing import NDArray
from PIL import Image

import cbir
import hrag
from cbir import analysis, images
from cbir.errors import InputError
from cbir.methods import registry
from cbir.methods.declarations import Kept
from cbir.search.volumes import section
from cbir.store.caching.cache import Stale
from cbir.voxels import Voxels
from cbir.web import maps, uploads
from cbir.web.context import Context


class Stored:
    """A picture or a volume of the archive."""

    def __init__(self, archive: cbir.Archive, owner_id: str) -> None:
        self._archive, self.id = archive, owner_id
        self.owner = owner(archive, owner_id)
        self.volume = self.owner if isinstance(self.owner, cbir.Volume) else None
        self.grid: Any = self.volume.grid if self.volume else self.owner
        """That of its file."""

    def describe(self) -> dict[str, Any]:
        if not self.volume:
            return self.owner.to_dict()
        first = self.volume.images[0].to_dict()
        shared = {key: first[key] for key in first if key not in ("digest", "in_volume")}
        return shared | described(self.volume) | {"stamp": self.volume.stamp}

    def preview(self, plane: int | None = None, axis: int | None = None) -> bytes:
        if not self.volume:
            return self._archive.preview(self.id)
        if axis not in (None, self.grid.axis):
            return _section(self.voxels, plane, axis)
        planes = self.volume.planes
        place = len(planes) // 2 if plane is None else int(np.abs(np.subtract(planes, plane)).argmin())
        return self._archive.preview(self.volume.images[place].id)

    @property
    def voxels(self) -> Voxels:
        if not self.volume:
            raise InputError("This image is no volume.")
        return self.volume.voxels()

    def slice_ids(self) -> dict[int, str]:
        """By their planes."""
        return (
            dict(zip(self.volume.planes, (each.id for each in self.volume.images), strict=True)) if self.volume else {}
        )

    @cached_property
    def hierarchy(self) -> "hrag.Regions":
        return self._archive.hierarchy(self.id)

    def click_map(self) -> NDArray[np.integer]:
        return self._archive.click_map(self.id)

    def region_properties(self) -> dict[str, list[Any]]:
        nodes = [region.properties for region in self._archive.regions(self.id)]
        return {name: [node.get(name) for node in nodes] for name in nodes[0]}

    @property
    def drawing_shape(self) -> maps.Shape:
        """The grid on which the page draws: that of the voxels, or of the preview."""
        return self.voxels.shape if self.volume else Image.open(io.BytesIO(self.preview())).size[::-1]


class Dropped:
    """A frame of an upload, or its volume."""

    def __init__(self, shared: Context, upload_id: str) -> None:
        self.id, self._settings = upload_id, shared.archive.settings
        self._upload, self._frame = shared.uploads.find(upload_id)
        self.volume = self._upload.volume if self._frame is None else None

    def describe(self) -> dict[str, Any]:
        upload = self._upload
        own = {"id": self.id, "name": upload.name, "frames": upload.frames}
        own |= {"volume": f"{upload.key}.{uploads.VOLUME}"} if upload.volume else {}
        if self.volume:
            layout, first = self.volume.grid, next(self.volume.pictures([0]))
            own |= {"width": first.width, "height": first.height, "turn": str(first.turn), "frame": 0}
            return own | {"shape": layout.shape, "spacing": layout.spacing, "slices": len(self.volume.slices)}
        properties = analysis.properties_of(self._features["picture"])
        hidden = ("pixel_hash", "file_place", "grey_scale")
        return own | {key: properties[key] for key in properties if key not in hidden} | {"frame": self._frame}

    def preview(self, plane: int | None = None, axis: int | None = None) -> bytes:
        return _section(self.voxels, plane, axis) if self.volume else self._features["preview"]

    @property
    def voxels(self) -> Voxels:
        if not self.volume:
            raise InputError("This image is no volume.")
        return self.volume.voxels

    def slice_ids(self) -> dict[int, str]:
        """By their planes."""
        upload = self._upload
        places = enumerate(zip(self.volume.planes, self.volume.slices, strict=True) if self.volume else ())
        return {plane: f"{upload.key}.{each.frame if upload.content else n}" for n, (plane, each) in places}

    @property
    def hierarchy(self) -> "hrag.Regions":
        return self.volume.regions if self.volume else self._features.regions

    def click_map(self) -> NDArray[np.integer]:
        return hrag.click_map(self.hierarchy, self._features.grey)

    def region_properties(self) -> dict[str, list[Any]]:
        names = registry.stored(self._settings, Kept.REGION_PROPERTIES, of="volume" if self.volume else "image")
        return {name: column.tolist() for name, column in self._features.computed(names).regions.items()}

    @cached_property
    def _features(self) -> analysis.Extraction:
        if self.volume:
            reduced = analysis.of_volume(self.voxels, self._settings)["voxels"]
            return analysis.Extraction(
                None, self._settings, voxels=reduced, grey=reduced.grey, hierarchy=self.hierarchy
            )
        file, frame = self._upload.frame(self._frame or 0)
        picture = images.read_frame(file, self._settings, frame)
        return analysis.Extraction(picture, self._settings)


@contextlib.contextmanager
def viewing(shared: Context, name: str) -> Iterator[Stored | Dropped]:
    """Whatever turns out not to be there is a 404."""
    try:
        if name.startswith(uploads.PREFIX):
            with shared.uploads.reading:
                yield Dropped(shared, name)
        else:
            yield Stored(shared.archive, name)
    except InputError as error:
        raise HTTPException(404, str(error)) from error
    except Stale as error:
        raise HTTPException(404, "The image has just been removed from the archive.") from error


def owner(archive: cbir.Archive, name: str) -> cbir.Image | cbir.Volume:
    try:
        return archive.image(name)
    except InputError:
        with contextlib.suppress(InputError):
            return archive.volume(name)
        raise


def described(listed: cbir.Image | cbir.Volume) -> dict[str, Any]:
    """As for a card. A volume's `volume` is its own id."""
    if isinstance(listed, cbir.Image):
        return listed.to_dict()
    return listed.to_dict() | {"volume": listed.id, "frame": 0, "width": listed.width, "height": listed.height}


def by_id(archive: cbir.Archive, names: list[str]) -> dict[str, dict[str, Any]]:
    """Those of these pictures and volumes that exist, described."""
    found = {image.id: image.to_dict() for image in archive.images({"id": names})} if names else {}
    for name in names:
        with contextlib.suppress(InputError):
            found[name] = found.get(name) or described(archive.volume(name))
    return found


def middle(grey: NDArray[np.uint8], axis: int) -> int:
    """The level in the middle of those along an axis that are not blank."""
    filled = np.flatnonzero(np.ptp(grey, axis=tuple({0, 1, 2} - {axis})))
    return int(filled[len(filled) // 2]) if filled.size else grey.shape[axis] // 2


def _section(voxels: Voxels, plane: int | None, axis: int | None) -> bytes:
    """`plane` is an index along an `axis` of the file's array."""
    axis = voxels.grid.axis if axis is None else axis
    upright = voxels.grid.upright.axes.index(axis)
    if plane is None:
        level = middle(voxels.grey, upright)
    else:
        level = voxels.point([min(plane, voxels.grid.shape[axis] - 1) * (n == axis) for n in range(3)])[upright]
    cut = section(voxels.grey, upright, (level + 0.5) / voxels.shape[upright])
    return maps.jpeg(cut, np.delete(voxels.spacing, upright))
