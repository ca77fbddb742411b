"""Finding the stored pictures and volumes that a table or a folder of masks is about."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from cbir import ids
from cbir.errors import InputError
from cbir.labels.table import Row, Table, read_table
from cbir.store.anatomy import structure_lists
from cbir.store.pictures import reading
from cbir.store.stacks import volumes
from cbir.store.store import Store
from cbir.structures import anatomy, inputs, mask_files, owners
from cbir.structures.inputs import Drawn, Names, Target
from cbir.structures.mask_files import stem
from cbir.structures.masks import Mask
from cbir.structures.owners import Stored

_TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_MASK_FILE = re.compile(r"\.(png|jpe?g|bmp|gif|webp|tiff?|npy|nii(\.gz)?|nrrd|nhdr|mh[ad]|mgz|hdr|dcm)$", re.IGNORECASE)
_NO_NAME = re.compile(r"(^|[_ -])(masks?|seg(s|mentations?)?|labels?(t[rs])?|gt|annotations?)$|^\d+$", re.IGNORECASE)
"""Words in a mask's path that do not say what it outlines."""
_GIVE_MASKS = 'Give an image and then its masks, as in annotate("017.png", {"lung": mask}).'
_SIDES = ("left", "top", "right", "bottom")
_KEYS = ("path", "file", "filename", "file_name", "image", "id")


def read(store: Store, target: Any, masks: Any, names: Names, frame: int | None) -> tuple[list[Drawn], list[str]]:
    """Every mask that was given, and the names in a table or a folder that match nothing."""
    if masks is None and inputs.is_path(target) and Path(target).expanduser().exists():
        target, masks = None, target
    if masks is None:
        raise InputError(f"There is no table or folder {target}. {_GIVE_MASKS}")
    if isinstance(masks, Mapping) and masks and all(map(_is_folder, masks.values())):
        files = _Files(store, target)
        drawn = [each for name, folder in masks.items() for each in files.folder(folder, anatomy.checked(name))]
    elif _is_table(masks):
        files = _Files(store, target)
        drawn = list(files.table(read_table(masks)))
    elif _is_folder(masks) and (target is None or _is_collection(store, target)):
        files = _Files(store, target)
        drawn = list(files.folder(masks, names))
    elif inputs.is_path(masks) and (target is None or _is_collection(store, target)):
        files = _Files(store, target)
        drawn = list(files.referring(Path(masks).expanduser().resolve(), names))
    else:
        return _of_one(store, target, masks, names, frame), []
    if not drawn:
        example = f", such as {files.unmatched[0]}" if files.unmatched else ""
        raise InputError(
            f"None of these masks is of a stored image{example}. Add the images first, or check the names."
        )
    return drawn, list(dict.fromkeys(files.unmatched))


def _of_one(store: Store, target: Any, masks: Any, names: Names, frame: int | None) -> list[Drawn]:
    one = Target(store, owners.named(store, target, frame, inputs.is_flat(masks)), frame)
    if _is_folder(masks):  # A file for each structure, as TotalSegmentator writes them.
        drawn = [each for file in _mask_files(masks) for each in one.file(file, names, stem(file))]
    else:
        drawn = list(one.read(masks, names))
    if not drawn:
        raise InputError(f"{masks} holds no outline.")
    return drawn


def _is_folder(value: Any) -> bool:
    return inputs.is_path(value) and bool(os.fspath(value)) and Path(value).expanduser().is_dir()


def _is_table(value: Any) -> bool:
    return inputs.is_path(value) and Path(value).suffix.lower() in _TABLES


def _is_collection(store: Store, target: Any) -> bool:
    """Whether it is a folder of images, and not that of one series."""
    if not _is_folder(target):
        return False
    stacks = volumes.at_path(store, target)
    return len(stacks) != 1 or stacks[0].images[0].path == stacks[0].images[-1].path


def _mask_files(folder: str | os.PathLike[str]) -> list[Path]:
    root = Path(folder).expanduser().resolve()
    files = (file for file in root.rglob("*") if _MASK_FILE.search(file.name) and file.is_file())
    return sorted(file for file in files if not any(part.startswith(".") for part in file.relative_to(root).parts))


class _Files:
    """The stored files in a folder, or all of them, by their names."""

    def __init__(self, store: Store, folder: Any) -> None:
        if folder is not None and not _is_folder(folder):
            raise InputError("A table or a folder of masks names its own images. Give it alone, or after their folder.")
        root = folder and Path(folder).expanduser().resolve()
        self._store = store
        self._stored = {Path(path): is_slice for path, is_slice in structure_lists.files(store).items()}
        self._paths = {path for path in self._stored if not root or root in path.parents}
        self._by_stem: dict[str, set[Path]] = defaultdict(set)
        self._by_folder: dict[str, set[Path]] = defaultdict(set)
        for path in self._paths:
            for each in (stem(path), stem(path).removesuffix("_0000")):  # The second is nnU-Net's way.
                self._by_stem[each].add(path)
            if self._stored[path]:
                self._by_folder[path.parent.name].add(path.parent)
        self.unmatched: list[str] = []

    def table(self, table: Table) -> Iterator[Drawn]:
        key = next((column for column in _KEYS if column in table.columns), None)
        label = next((column for column in ("structure", "label", "name") if column in table.columns), None)
        if not key or not label or not ("mask" in table.columns or {*_SIDES} <= {*table.columns}):
            wanted = "the columns path and label, and either mask or else left, top, right and bottom"
            raise InputError(f"{table.path.name}: the header on line {table.header_line} needs {wanted}.")
        for row in table.rows:
            try:
                if image := self.named(row.cells[key], table.path.parent):
                    yield from self._row(table, row, image, anatomy.checked(row.cells[label]))
            except InputError as error:
                raise InputError(f"{table.path.name}: line {row.line}: {error}") from None

    def _row(self, table: Table, row: Row, image: Path | str, name: str) -> list[Drawn]:
        file, frame = row.cells.get("mask", "").replace("\\", "/"), row.cells.get("frame") or None
        if frame and not frame.isdecimal():
            raise InputError("frame must be a whole number.")
        number, mask = frame and int(frame), file and table.path.parent / file
        stored = owners.named(self._store, image, number, inputs.is_flat(mask) if mask else True)
        target = Target(self._store, stored, number)
        return target.file(mask, name) if mask else [target.drawn(name, _box(row, target.shape))]

    def named(self, text: str, home: Path) -> Path | str | None:
        """The stored file that a cell names: by its path from `home`, by the end of its path, or by an id."""
        written = PurePath(text.replace("\\", "/"))
        if (exact := Path(os.path.realpath(home / written))) in self._paths:
            return exact
        if self._is_id(text):
            return text
        alike = {path for path in self._by_stem.get(stem(written), ()) if written.name in (path.name, stem(path))}
        # Another file that really is at that path is not the stored one of the same name.
        found = None if exact.is_file() else self._nearest(alike or self._by_folder.get(written.name, ()), exact)
        self.unmatched += [text] * (found is None)
        return found

    def referring(self, file: Path, names: Names) -> Iterator[Drawn]:
        """The outlines of a COCO file, a DICOM SEG or an RTSTRUCT, on the images that it says they are of."""
        if file in self._paths:
            raise InputError(_GIVE_MASKS)
        outlines = mask_files.opened(file)
        named: list[tuple[Stored, str | None]]
        if outlines.file_names:
            found = {name: self.named(name, file.parent) for name in outlines.file_names}
            named = [(owners.named(self._store, each, None, True), name) for name, each in found.items() if each]
        elif outlines.series:
            with mask_files.plain_errors(file):
                named = [(stored, None) for stored in mask_files.referred_to(self._store, outlines)]
            self.unmatched += [str(file)] * (not named)
        else:
            raise InputError(f"{file.name} does not say which image it is of. {_GIVE_MASKS}")
        for stored, source in named:
            yield from Target(self._store, stored).outlines(file, outlines, names, None, source)

    def folder(self, folder: str | os.PathLike[str], names: Names) -> Iterator[Drawn]:
        """Masks such as 017.png, 017_mask.png, 017_heart.png, heart/017.png and 017/heart.png."""
        for file in (each for each in _mask_files(folder) if each not in self._stored):
            image, name = self._masked(file)
            if image:
                stored = owners.named(self._store, image, None, inputs.is_flat(file))
                yield from Target(self._store, stored).file(file, names, name)
            elif file.suffix.lower() == ".dcm":
                yield from self.referring(file, names)
            else:
                self.unmatched.append(str(file))

    def _masked(self, file: Path) -> tuple[Path | str | None, str | None]:
        """The image that a mask is of, and the name that the mask's path gives, if any."""
        own = stem(file)
        cuts = [len(own), *reversed([found.start() for found in re.finditer(r"[_\-. ]", own)])]
        readings = [(own[:cut], [own[cut + 1 :], file.parent.name]) for cut in cuts] + [(file.parent.name, [own])]
        for start, words in readings:
            alike = self._by_stem.get(start) or self._by_folder.get(start, set())
            if alike or self._is_id(start):
                name = next(filter(None, (_NO_NAME.sub("", word) for word in words)), None)
                return self._nearest(alike, file) or start, name and anatomy.checked(name)
        return None, None

    def _is_id(self, text: str) -> bool:
        if not re.fullmatch(ids.IMAGE, text):
            return False
        return bool(reading.with_id(self._store, text) or volumes.with_id(self._store, text))

    @staticmethod
    def _nearest(paths: Iterable[Path], written: Path) -> Path | None:
        """The one that has most folders' names in common with a path."""
        shared = {path: len({*path.parent.parts} & {*written.parent.parts}) for path in paths}
        best = sorted(path for path in shared if shared[path] == max(shared.values()))
        if len(best) > 1:
            raise InputError(
                f"{written.name} could be of {best[0]} or of {best[1]}. Give the folder of the images first."
            )
        return best[0] if best else None


def _box(row: Row, shape: tuple[int, ...]) -> Mask:
    """A row that has no mask outlines its box."""
    try:
        left, top, right, bottom = (round(float(row.cells.get(side, "").replace(",", "."))) for side in _SIDES)
    except (ValueError, OverflowError):
        raise InputError("it needs a mask, or else left, top, right and bottom in pixels.") from None
    if len(shape) != 2 or not (-1 <= left < right <= shape[1] + 1 and -1 <= top < bottom <= shape[0] + 1):
        raise InputError(f"the box is empty, or does not lie in its image, which has the shape {shape}.")
    pixels = np.zeros(shape, bool)
    pixels[max(top, 0) : bottom, max(left, 0) : right] = True
    return Mask.of(pixels)
