"""Files of outlines, and the stored images that they are of."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from cbir.errors import InputError, UnreadableError
from cbir.images import Layout, Place, masks
from cbir.store.anatomy import structure_lists
from cbir.store.pictures import reading
from cbir.store.stacks import volumes
from cbir.store.store import Store
from cbir.structures import owners
from cbir.structures.owners import Stored


def stem(path: PurePath) -> str:
    """A file's name without its endings. A name that is a UID has none."""
    return re.sub(r"(\.seg)?(\.nii\.gz|\.[a-z]\w{1,4})$", "", path.name, flags=re.IGNORECASE)


@contextlib.contextmanager
def plain_errors(file: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (UnreadableError, InputError) as error:
        raise InputError(f"The mask {file} cannot be used: {str(error).rstrip('.')}. Nothing was stored.") from error


def opened(file: str | os.PathLike[str]) -> "masks.Outlines":
    with plain_errors(file):
        return masks.open_outlines(Path(file).expanduser())


def grid(store: Store, stored: Stored) -> "Layout | masks.Flat":
    """Where the pixels of a picture or a volume lie in the patient."""
    if isinstance(stored, volumes.Volume):
        return stored.grid
    place = structure_lists.place(store, stored.id)
    spacing = (stored.spacing_x, stored.spacing_y) if stored.spacing_x and stored.spacing_y else None
    return masks.Flat((stored.height, stored.width), Place.from_json(place) if place else None, spacing)


def _series(store: Store, outlines: "masks.Outlines") -> list[str]:
    return [each for found in store.pseudonyms.named("series", outlines.series).values() for each in found]


def _instances(store: Store, outlines: "masks.Outlines") -> dict[str, str]:
    """By the id of each stored image of its series that the file refers to, that image's UID."""
    aliases = {store.pseudonyms.alias("instance", uid): uid for uid in outlines.instances}
    found = structure_lists.with_aliases(store, _series(store, outlines), list(aliases)) if aliases else {}
    return {image: aliases[alias] for image, alias in found.items()}


def source(store: Store, outlines: "masks.Outlines", stored: Stored) -> str | None:
    """What a DICOM or COCO file calls this picture. A file that is of other images is refused, even if it fits."""
    if outlines.file_names:
        own = PurePath(stored.path)
        named = [name for name in outlines.file_names if name == stored.id or own.match(name.replace("\\", "/"))]
        named = named or [name for name in outlines.file_names if re.split(r"[/\\]", name)[-1] == own.name]
        if len(named) != 1:
            raise InputError(f"it names {len(named)} pictures like {own.name}, and not one")
        return named[0]
    if not outlines.series or not stored.series or not structure_lists.has_number(store, stored.series):
        return None
    if stored.series not in _series(store, outlines):
        raise InputError(f"it was drawn on another series than that of {stored.path}")
    if isinstance(stored, volumes.Volume) or not outlines.instances:
        return None
    uid = _instances(store, outlines).get(stored.id)
    if uid is None and not stored.properties.get("in_volume"):
        raise InputError(f"it was drawn on another image than {stored.path}")
    return uid


def referred_to(store: Store, outlines: "masks.Outlines") -> list[Stored]:
    """The stored volumes and pictures on which a DICOM SEG or RTSTRUCT was drawn."""
    wanted = {"id": list(_instances(store, outlines))} if outlines.instances else {"series": _series(store, outlines)}
    images = list(reading.images(store, wanted))
    whole = dict.fromkeys(image.properties.get("in_volume") or image.id for image in images)
    if len(whole) > 1 and not outlines.instances:
        raise InputError(f"its series holds {len(whole)} volumes or pictures. Name the right one before it")
    return [owners.named(store, each) for each in whole]
