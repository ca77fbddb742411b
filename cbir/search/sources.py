"""What a path, an id, a file or an array stands for: a picture or a volume, stored or not."""

import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from cbir import images
from cbir.errors import InputError, UnreadableError
from cbir.ingest import walk
from cbir.settings import Settings
from cbir.store.caching.cache import Snapshot, number
from cbir.store.pictures import files, reading
from cbir.store.stacks import volumes
from cbir.store.store import Store

if TYPE_CHECKING:
    from cbir.search.volumes import FileVolume

    Source = reading.Image | images.Picture | volumes.Volume | FileVolume

_MOST_STRAYS = 200
"""A folder is refused after so many pictures that lie in no volume."""


def with_id(store: Store, name: str, frame: int | None) -> "reading.Image | volumes.Volume":
    if image := reading.with_id(store, name):
        if frame not in (None, image.frame):
            raise InputError(f"An id names one frame, and {image.id} is frame {image.frame}. Leave out frame=.")
        return image
    if volume := volumes.with_id(store, name):
        return volume if frame is None else _slice_of(volume, frame)
    raise InputError(f"No image or volume in the archive has the id {name!r}.")


def at_path(store: Store, settings: Settings, path: str, frame: int | None) -> "Source":
    """What is stored from a path, if its files are unchanged or offline, and otherwise what they hold now."""
    path = images.main_file(path)
    if _is_folder(path):
        stored = _unchanged_volumes(store, path)
    elif not images.exists(path) or ((found := _walked(path)) and not _changed(store, found)):
        stored = _whole_files(store, path)
        if (frame is not None or not stored) and (image := reading.at_path(store, path, frame or 0)):
            return image
        stored = stored if frame is None or not images.exists(path) else []
    else:
        stored = []
    if stored:
        return _one(stored, path) if frame is None else _slice_of(_one(stored, path), frame)
    if not images.exists(path) and not _is_folder(path):
        raise InputError(f"There is no file {path}, and no image in the archive has that path or id.")
    return read(path, settings, frame)


def read(path: str, settings: Settings, frame: int | None) -> "images.Picture | FileVolume":
    """What a file or a series' folder holds now."""
    if not _is_folder(path):
        return in_file(images.main_file(path), settings, frame)
    volume = _volume(_series([each.path for each in _walked(path)], path), settings)
    if volume is None:
        raise InputError(f"{path} is a folder that holds no volume. Name one file of it.")
    return _framed(volume, frame)


def in_files(opened: Sequence[BinaryIO], settings: Settings) -> "FileVolume | None":
    """The volume that some open files hold together, if any. They must stay open while it is used."""
    return _volume(_series(opened, "The set of files"), settings)


def _framed(volume: "FileVolume", frame: int | None) -> "images.Picture | FileVolume":
    if frame is None:
        return volume
    if volume.slices[0].source == volume.slices[-1].source:
        return images.read_frame(volume.slices[0].source, volume.settings, frame)
    if not 0 <= frame < len(volume.slices):
        raise InputError(f"There is no frame {frame}: the series has frames 0 to {len(volume.slices) - 1}.")
    return next(volume.pictures([frame]))


def in_file(source: "str | BinaryIO", settings: Settings, frame: int | None) -> "images.Picture | FileVolume":
    """With no frame, a file that holds a volume stands for it, or for the first if it has several time points."""
    if frame is None and (volume := _volume([(source, _header(source))], settings)):
        return volume
    return images.read_frame(source, settings, frame or 0)


def in_memory(source: Any, settings: Settings, frame: int | None) -> "images.Picture | FileVolume":
    from PIL import Image

    from cbir.search.volumes import FileVolume

    if isinstance(source, FileVolume):
        return _framed(source, frame)
    if isinstance(source, io.IOBase):
        file = cast("BinaryIO", source)
        if not isinstance(source, io.TextIOBase):  # It may be read again after its owner has closed it.
            if file.seekable():
                file.seek(0)
            file = io.BytesIO(file.read())
        return in_file(file, settings, frame)
    if isinstance(source, Image.Image) and source.mode in ("P", "PA", "CMYK", "YCbCr"):
        source = source.convert("RGBA")
    return images.from_array(np.asarray(source) if isinstance(source, Image.Image) else source, settings)


def _is_folder(path: str) -> bool:
    """A ZIP file is one, and so are those in it."""
    if images.exists(path):
        return path.lower().endswith(".zip") and images.is_zip(path)
    return Path(path).is_dir() or bool(walk.container_of(path) and _walked(path))


def _unchanged_volumes(store: Store, folder: str) -> list[volumes.Volume]:
    """Those that are stored from a folder, unless it has since gained or lost a slice."""
    found = _walked(folder)
    changed = {each.path for each in _changed(store, found)}
    same = {each.path for each in found} - changed
    if not same or _series(sorted(changed), folder):
        return []
    return [each for each in volumes.at_path(store, folder) if all(image.path in same for image in each.images)]


def _walked(path: str) -> list[walk.FoundFile]:
    found = []
    for each in walk.walk([Path(path)]):
        found += [each] if isinstance(each, walk.FoundFile) else []
        if len(found) > images.MAX_FRAMES:
            raise InputError(f"{path} holds more than {images.MAX_FRAMES:,} files. Name the folder of one series.")
    return found


def _changed(store: Store, found: Sequence[walk.FoundFile]) -> list[walk.FoundFile]:
    """The files that are not stored as they are now."""
    stored = files.at_paths(store.connection, [each.path for each in found])
    known = {each.path: each for each in stored if not each.left}

    def same(file: walk.FoundFile) -> bool:
        if (old := known.get(file.path)) is None or (file.stamp and file.stamp == old.stamp):
            return old is not None
        try:
            return old.checksum == images.checksum(file.path)
        except (OSError, UnreadableError):
            return False

    return [file for file in found if not same(file)]


def _whole_files(store: Store, path: str) -> list[volumes.Volume]:
    """The stored volumes that a path names. One slice's file names only that slice."""
    single = any(known.frames == 1 and not known.left for known in files.at_paths(store.connection, [path]))
    return [] if single else volumes.at_path(store, path)


def _one(stored: Sequence[volumes.Volume], path: str) -> volumes.Volume:
    """The largest of one series' volumes, and the first among equals."""
    if len({volume.series or volume.path for volume in stored}) > 1:
        raise InputError(_several(path))
    return max(stored, key=lambda volume: len(volume.rows))


def _several(path: str) -> str:
    return f"{path} holds several volumes. Name the file or the folder of one, or give its id."


def _slice_of(volume: volumes.Volume, frame: int) -> reading.Image:
    return volume.images[volume.planes.index(volume.plane_of(frame))]


def _series(paths: Sequence[Any], folder: str) -> list[tuple[Any, images.Header]]:
    """The files that could be slices of a volume. It is an error if those of two series are."""
    series: dict[Any, list[tuple[Any, images.Header]]] = {}
    strays = 0
    for path in paths:
        try:
            header = images.inspect(path)
        except UnreadableError:
            continue
        if any(header.places):
            name = path if isinstance(path, str) else f"{folder}/{id(path)}"
            series.setdefault(images.series_key(name, header), []).append((path, header))
        elif (strays := strays + 1) > _MOST_STRAYS and not series:
            break
    solid = [each for each in series.values() if len(each) > 1 or each[0][1].frames > 1]
    solid = [each for each in solid if len(solid) == 1 or images.find_volumes(_places(each))]
    if len(solid) > 1:
        raise InputError(_several(folder))
    return solid[0] if solid else next(iter(series.values()), [])


def _places(sources: Sequence[tuple[Any, images.Header]]) -> list["images.Place | None"]:
    return [place for _, header in sources for place in header.places]


def _volume(sources: Sequence[tuple[Any, images.Header]], settings: Settings) -> "FileVolume | None":
    if len(places := _places(sources)) < 2 or not (layouts := images.find_volumes(places)):
        return None
    from cbir.search.volumes import FileVolume, QuerySlice

    frames = [QuerySlice(source, frame, header) for source, header in sources for frame in range(len(header.places))]
    return FileVolume(max(layouts, key=lambda layout: len(layout.slices)), frames, settings)


def _header(source: "str | BinaryIO") -> images.Header:
    try:
        return images.inspect(source)
    except UnreadableError as error:
        raise UnreadableError(f"{source if isinstance(source, str) else 'The file'} cannot be used: {error}") from error


def twins(snapshot: Snapshot, digests: Iterable[str]) -> NDArray[np.intp]:
    """The rows that have these pixels."""
    return np.flatnonzero(np.isin(snapshot.digests, [number(digest) for digest in digests]))


def real_path(source: str | os.PathLike[str]) -> str:
    return os.path.realpath(Path(source).expanduser())
