"""The pictures and volumes that can have structures, each with the grid of its user's own file."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cbir import ids
from cbir.errors import InputError
from cbir.store.anatomy.structures import Kind, Planes
from cbir.store.pictures import reading
from cbir.store.stacks import volumes
from cbir.store.store import Store
from cbir.structures.masks import NO_PIXELS, Mask


@dataclass(frozen=True)
class Owner:
    """Plain values only, so that it can go to a worker."""

    kind: Kind
    id: str
    path: str
    shape: tuple[int, ...]
    axis: int | None
    """The axis across which a volume's slices lie."""
    slices: dict[str, int] = field(repr=False, compare=False)
    """Each image's place along that axis, by id. A picture is its own one slice."""

    def pack(self, mask: Mask) -> Planes:
        images = {place: image for image, place in self.slices.items()}
        planes = {}
        for place, packed in mask.planes(self.axis).items():
            nearest = place if place in images else min(images, key=lambda other: abs(other - place))
            planes[images[nearest], place - nearest] = packed
        return planes

    def unpack(self, planes: Planes) -> Mask:
        """Planes on images that are no longer this volume's are left out."""
        count = 1 if self.axis is None else self.shape[self.axis]
        placed = {
            self.slices[image] + offset: packed
            for (image, offset), packed in planes.items()
            if image in self.slices and 0 <= self.slices[image] + offset < count and packed != NO_PIXELS
        }
        return Mask.from_planes(placed, self.shape, self.axis)

    def anchor(self) -> Planes:
        """Empty planes, by which an absence finds its volume again when that is made anew."""
        images = list(self.slices) if self.axis is not None else []
        return {(image, 0): NO_PIXELS for image in images[:1] + images[-1:]}


Stored = reading.Image | volumes.Volume


def owner_of(stored: Stored) -> Owner:
    if isinstance(stored, reading.Image):
        return Owner("Image", stored.id, stored.path, (stored.height, stored.width), None, {stored.id: 0})
    slices = {image.id: int(plane) for image, plane in zip(stored.images, stored.planes, strict=True)}
    return Owner("Volume", stored.id, stored.path, tuple(stored.shape), stored.grid.axis, slices)


def with_ids(store: Store, kind: Kind, wanted: Sequence[str]) -> list[Stored]:
    """Those that still exist, in the same order."""
    found: Mapping[str, Stored]
    if kind == "Volume":
        found = volumes.with_ids(store, wanted)
    else:
        found = {image.id: image for image in reading.images(store, {"id": list(wanted)})}
    return [found[each] for each in wanted if each in found]


def named(store: Store, target: Any, frame: int | None = None, flat: bool | None = None) -> Stored:
    """The picture or volume that a user means by a path, an id, or something that the archive gave.

    One file of a series may stand for its slice or for its volume. `flat` says whether its masks are a picture's.
    """
    if isinstance(target, reading.Image) and flat is False:
        target = target.properties.get("in_volume", target)
    text = getattr(target, "id", target)
    if not isinstance(text, str | os.PathLike):
        raise InputError(f"Name a stored image or volume by its path or its id, not by {target!r:.60}.")
    if isinstance(text, str) and (match := re.fullmatch(ids.IMAGE_OR_REGION, text)) and not Path(text).exists():
        if found := volumes.with_id(store, match[1]) or reading.with_id(store, match[1]):
            return found
        raise InputError(f"No image or volume in the archive has the id {match[1]!r}.")
    path = os.path.realpath(Path(text).expanduser())
    return _at_path(store, path, frame, flat)


def _at_path(store: Store, path: str, frame: int | None, flat: bool | None) -> Stored:
    images = [image for image in reading.images(store, {"path": path}) if not image.properties.get("left_path")]
    stacks = volumes.at_path(store, path)
    if len(images) == 1 and frame is None and (flat or (flat is None and stacks and stacks[0].path != path)):
        return images[0]
    if frame is not None and len(images) > 1:
        images = [image for image in images if image.frame == frame] or images
        if len(images) == 1 and len(stacks) != 1:
            return volumes.of_images(store, [images[0].id]).get(images[0].id, images[0])
    if len(stacks) == 1:
        return stacks[0]
    if stacks:
        listed = ", ".join(volume.id for volume in stacks[:8]) + ", ..." * (len(stacks) > 8)
        raise InputError(f"{path} holds {len(stacks)} volumes. Name one by its id: {listed}.")
    if len(images) == 1:
        return images[0]
    if images:
        raise InputError(f"{path} holds {len(images)} frames, which are no volume. Give a stored one as frame=.")
    raise InputError(f"{path} is not in the archive. Add it first.")
