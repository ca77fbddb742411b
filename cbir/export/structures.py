"""Writing outlines on their sources' own grids, and their measures as a table."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cbir.errors import InputError
from cbir.export.regions import PATH_LIKE, drafted
from cbir.export.spreadsheet import write_csv
from cbir.images import masks
from cbir.store.anatomy import concepts
from cbir.store.pictures import reading
from cbir.store.stacks import volumes
from cbir.store.store import Store
from cbir.structures import anatomy, listing, mask_files, owners
from cbir.structures.listing import Structure
from cbir.structures.owners import Stored

FORMATS = ("masks", "nifti", "png", "coco", "seg", "csv")
_ONE_FILE = {".csv": "csv", ".json": "coco"}
_MOST_LETTERS = 60
_Places = dict[str, tuple[str, int | None]]
"""For each name: the file in which it was written, and its value there."""


def export(
    store: Store,
    target: str | os.PathLike[str],
    chosen: Iterable[Structure] | str | Sequence[str] | None,
    format: str | None,
    paths: bool,
    overwrite: bool,
) -> int:
    """Nothing appears at the target until all is written."""
    target = Path(target).expanduser().absolute()
    single = _ONE_FILE.get(target.suffix.lower())
    format = format or single or "masks"
    if (
        format not in FORMATS
        or single not in (None, format)
        or target.name.lower().endswith((".nii.gz", ".dcm", ".png"))
    ):
        raise InputError(f"Export to NAME.csv, to NAME.json for COCO, or to a folder as one of {', '.join(FORMATS)}.")
    listed = _listed(store, chosen)
    with drafted(target, single is not None, overwrite) as folder:
        writer = _Writer(store, listed, folder, paths)
        places: dict[tuple[str | None, str], tuple[str, int | None]] = {}
        if format == "coco":
            masks.write_coco(folder / (target.name if single else "coco.json"), writer.pictures())
        elif format != "csv":
            for stored, segments in writer.owners():
                places |= {(stored.id, name): at for name, at in writer.write(format, stored, segments).items()}
        if single != "coco":
            rows = [_row(each, places.get((each.image or each.volume, each.name)), paths) for each in listed]
            columns = list(dict.fromkeys(key for row in rows for key in row)) or ["id", "name"]
            with (folder / (target.name if single else "measures.csv")).open("w", encoding="utf-8", newline="") as file:
                write_csv(file, columns, ([row.get(key) for key in columns] for row in rows))
    return len(listed)


def _listed(store: Store, chosen: Any) -> list[Structure]:
    given = chosen if chosen is None or isinstance(chosen, str) else list(chosen)
    if isinstance(given, list) and all(isinstance(each, Structure) for each in given):
        return given
    return listing.structures(store, given and anatomy.expanded(store, given))


def _row(structure: Structure, place: tuple[str, int | None] | None, paths: bool) -> dict[str, Any]:
    row = {
        key: value for key, value in structure.to_dict().items() if paths or key == "image" or not PATH_LIKE.search(key)
    }
    return row | ({"mask": place[0], "value": place[1]} if place else {})


def _distinct(wanted: dict[str, str]) -> dict[str, str]:
    """Parts of files' names that any system takes, and that differ in more than their letter case."""
    safe = {key: re.sub(r"[^\w.+-]+", "_", text).strip(".")[:_MOST_LETTERS] or "_" for key, text in wanted.items()}
    counts = Counter(text.casefold() for text in safe.values())
    return {key: text if counts[text.casefold()] == 1 else f"{text}~{n}" for n, (key, text) in enumerate(safe.items())}


class _Writer:
    def __init__(self, store: Store, listed: list[Structure], folder: Path, paths: bool) -> None:
        self._store, self._folder, self._paths = store, folder, paths
        self._by_owner: dict[str, list[Structure]] = defaultdict(list)
        for each in listed:
            self._by_owner[each.image or each.volume or ""].append(each)
        self._names = _distinct({name: name for name in sorted({each.name for each in listed})})
        self._values = {name: value for value, name in enumerate(self._names, 1)}
        self._stems = _distinct(
            {key: mask_files.stem(Path(own[0].path)) if paths else key for key, own in self._by_owner.items()}
        )
        self._codes = {
            each.name: (each.scheme or anatomy.SNOMED, each.code, anatomy.meaning(each))
            for each in concepts.concepts(store.connection)
            if each.code
        }

    def owners(self) -> Iterator[tuple[Stored, list["masks.Segment"]]]:
        """A name has the same value in every label map."""
        for key, own in self._by_owner.items():
            segments = [
                masks.Segment(
                    each.name, each.mask(), self._codes.get(each.name), each.model_labelled, self._values[each.name]
                )
                for each in own
            ]
            yield owners.named(self._store, key), segments

    def pictures(self) -> Iterator[tuple[str, tuple[int, int], list["masks.Segment"]]]:
        for stored, segments in self.owners():
            if not isinstance(stored, reading.Image):
                raise InputError(
                    "COCO holds pictures, and some of these structures are in volumes. Export them as nifti."
                )
            yield stored.path if self._paths else stored.id, (stored.height, stored.width), segments

    def write(self, format: str, stored: Stored, segments: list["masks.Segment"]) -> _Places:
        stem, volume = self._stems[stored.id], isinstance(stored, volumes.Volume)
        if format == "seg":
            _write_seg(self._folder / f"{stem}.dcm", stored, segments)
            return {each.name: (f"{stem}.dcm", number) for number, each in enumerate(segments, 1)}
        if format == "nifti" or (format == "masks" and volume):
            written = masks.write_nifti(self._folder / f"{stem}.nii.gz", segments, mask_files.grid(self._store, stored))
            return {name: (Path(file).name, value) for file, names in written.items() for value, name in names.items()}
        places: _Places = {}
        for each in segments:
            start = f"{stem}_{self._names[each.name]}"
            places[each.name] = (f"{start}_*.png" if volume else f"{start}.png"), 255
            if isinstance(stored, volumes.Volume):
                for n, plane in enumerate(np.moveaxis(each.mask, stored.grid.axis, 0)):
                    if plane.any():
                        masks.write_png(self._folder / f"{start}_{n:04}.png", replace(each, mask=plane))
            else:
                masks.write_png(self._folder / f"{start}.png", each)
        return places


def _write_seg(file: Path, stored: Stored, segments: list["masks.Segment"]) -> None:
    """It is the only format that needs the originals, and they must still be the files that were added."""
    slices = stored.images if isinstance(stored, volumes.Volume) else [stored]
    if any(image.properties.get("left_path") for image in slices):
        raise InputError(f"A DICOM SEG needs its source, and another file is now at {stored.path}.")
    if isinstance(stored, volumes.Volume):
        segments = [replace(each, mask=stored.grid.turn.inverse.apply(each.mask)[stored.planes]) for each in segments]
    masks.write_seg(file, segments, [(image.path, image.frame) for image in slices])
