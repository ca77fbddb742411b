"""Decide which images each row of a table describes, and which of its columns may be stored."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cbir.errors import InputError
from cbir.labels.columns import Doubtful, numbers
from cbir.labels.table import Row, Table, column_name

Value = str | int | float
Properties = dict[str, Value]

# The columns that can hold each key, by their names without underscores, likeliest first.
_PATHS = ("path", "filepath", "imagepath", "imgpath", "relativepath", "fullpath")
_NAMES = ("filename", "file", "imagefile", "imagename", "image", "imageid")
_COLUMNS = {
    "path": _PATHS,
    "name": (*_NAMES, "name"),
    "id": ("id", "imageid"),
    "patient": ("patient", "patientid", "mrn", "subjectid", "subject"),
    "study": ("study", "studyinstanceuid", "studyuid"),
    "series": ("series", "seriesinstanceuid", "seriesuid"),
    "instance": ("instance", "sopinstanceuid", "instanceuid", "sopuid"),
    "accession": ("accession", "accessionnumber", "accessionno", "accessionnum", "accno", "accnum"),
}
_PERSONAL = re.compile(
    r"(^|_)(mrn|dob|ssn|pid|nhs|zip|initials)(_|$)"
    r"|birth_?(date|day|time)|date_?(of_?)?birth|^birth$|accession|^acc_?(no|nr|num)|medical_?record|social_?security"
    r"|(patient|pat|pt|subject|person|participant|hospital|insurance)_?s?_?(name|ids?|identifier|no|nr|num|number)(_|$)"
    r"|(first|last|middle|given|family|full|maiden|sur|fore|physician|doctor)_?s?_?name|^(name|patient|subject)$"
    r"|address|phone|e_?mail|post(al)?_?code|zipcode|(study|series|sop|instance)_?uid"
)
_ALWAYS_TEXT = ("label", "group")


class Record(NamedTuple):
    """What a join needs of an image. `key` is its stored value of the named key, if the join is on one."""

    id: str
    path: str
    frame: int = 0
    key: str | None = None


@dataclass(frozen=True)
class Joined:
    """The outcome of a join. Rows are given by their line numbers."""

    column: str
    """The column that was joined on."""
    properties: dict[str, Properties] = field(default_factory=dict)
    """By image id. An empty cell sets nothing."""
    unmatched: list[int] = field(default_factory=list)
    ambiguous: dict[int, str] = field(default_factory=dict)
    """The rows that were not applied, each with the reason."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The columns that were not applied, each with the reason."""
    kept_as_text: dict[str, str] = field(default_factory=dict)
    """The columns that look like numbers but were applied as text, each with the reason."""


def join(
    table: Table,
    images: Iterable[Record],
    on: str | None = None,
    folders: Iterable[str | Path] = (),
    *,
    column: str | None = None,
    reserved: Collection[str] = (),
    pseudonym: Callable[[str], str | None] | None = None,
) -> Joined:
    """Match rows with images.

    `on` is "path", "name", "id", or a named key such as "patient", whose cells `pseudonym` turns into `Record.key`. By
    default it is the first of those three that the table has. `column` says where the key is, if its header is unusual.
    Relative paths are tried in the table's folder, then in `folders`. `reserved` are the built-in properties.
    """
    on, column = key_column(table, on, column)
    find = _finder(on, list(images), table.path.parent, folders, pseudonym)
    joined = Joined(column)
    convert = _converters(table, joined, on, reserved, pseudonym)

    # For each image: the rows about its whole file, then those about its frame, which overrule them.
    claims: dict[str, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for row in table.rows:
        frame = _frame(table, row)
        found = find(row.cells[column]) if row.cells[column] else []
        if on in ("path", "name") and (files := len({image.path for image in found})) > 1:
            joined.ambiguous[row.line] = f"it matches {files} files; give more of the path"
        elif found := [image for image in found if frame in (None, image.frame)]:
            for image in found:
                claims[image.id][frame is not None].append(row)
        else:
            joined.unmatched.append(row.line)

    for image_id, levels in claims.items():
        properties: Properties = {}
        for rows in levels:
            cells = _agreed(rows, convert, joined.ambiguous)
            properties |= {name: value for name, cell in cells.items() if (value := convert[name](cell)) is not None}
        if properties:
            joined.properties[image_id] = properties
    return joined


def key_column(table: Table, on: str | None = None, column: str | None = None) -> tuple[str, str]:
    """The kind of key that `join` would use, and the column that holds it. Raises InputError if there is none."""
    present = {name.replace("_", ""): name for name in table.columns}
    if on is None:
        options = [*(("path", name) for name in _PATHS), *(("name", name) for name in _NAMES), ("id", "id")]
        wanted = 'a column "path", "filename" or "id"; add one, or name the key to join on'
    else:
        asked = column_name(on).replace("_", "")
        on = asked if asked in _COLUMNS else next((key for key, names in _COLUMNS.items() if asked in names), on)
        options = [(on, name) for name in (asked, *_COLUMNS.get(on, ()))]
        wanted = f'a column "{on}" to join on'
    if column is not None:
        options, wanted = [(on or "path", column_name(column).replace("_", ""))], f'a column "{column}"'
    for key, name in options:
        if name in present:
            return key, present[name]
    raise InputError(f"{table.path.name}: the header on line {table.header_line} lacks {wanted}")


def _finder(
    on: str,
    images: list[Record],
    home: Path,
    folders: Iterable[str | Path],
    pseudonym: Callable[[str], str | None] | None,
) -> Callable[[str], list[Record]]:
    """From a cell to the images that it names."""
    index: dict[str | None, list[Record]] = defaultdict(list)
    for image in images:
        if key := image.id if on in ("id", "path", "name") else image.key:
            index[key].append(image)
    if on in ("path", "name"):
        files = _Files(images, home, folders)
        return lambda cell: files.find(cell, bare_is_path=on == "path") or index.get(cell, [])
    return lambda cell: index.get(pseudonym(cell) if pseudonym and on != "id" else cell, [])


class _Files:
    """Finds images by a path, the end of a path, a file name or a name without its extension."""

    def __init__(self, images: list[Record], home: Path, folders: Iterable[str | Path]) -> None:
        self._bases = [[home], [Path(folder).expanduser().absolute() for folder in folders]]
        self._resolve_folder = cache(os.path.realpath)
        self._by_path: dict[str, list[Record]] = defaultdict(list)
        for image in images:
            self._by_path[_portable(image.path)].append(image)
        self._by_tail: dict[str, list[str]] = defaultdict(list)
        for path in self._by_path:
            tails = posixpath.basename(path).casefold(), _tail(path)
            for key in {*tails, *map(_stem, tails)}:
                self._by_tail[key].append(path)

    def find(self, cell: str, bare_is_path: bool) -> list[Record]:
        wanted = posixpath.normpath(_portable(cell))
        paths = self._exactly(wanted) if bare_is_path or "/" in wanted else None
        if paths is None:
            paths = self._ending_in(wanted)
        return [image for path in paths for image in self._by_path[path]]

    def _exactly(self, wanted: str) -> set[str] | None:
        """The stored paths that it resolves to. Empty if it names a file that is not stored, None if no file at all."""
        folder, name = posixpath.split(wanted)
        for bases in self._bases:
            places = [f"{self._resolve_folder(base / folder).rstrip(os.sep)}/{name}" for base in bases]
            if stored := {path for path in map(_portable, places) if path in self._by_path}:
                return stored
            if files := [place for place in places if os.path.isfile(place)]:  # noqa: PTH113 (Path's can raise)
                targets = {_portable(os.path.realpath(file)).casefold() for file in files}
                # Where the disk ignores letter case, the cell's may differ from the stored path's.
                alike = (path for target in targets for path in self._by_tail.get(_tail(target), []))
                return {path for path in alike if path.casefold() in targets}
        return None

    def _ending_in(self, wanted: str) -> set[str]:
        ending = "/" + wanted.lstrip("/")
        paths = self._by_tail.get(_tail(wanted), [])
        return (
            {path for path in paths if path.endswith(ending)}
            or {path for path in paths if path.casefold().endswith(ending.casefold())}
            or {path for path in paths if _stem(path.casefold()).endswith(ending.casefold())}
        )


def _portable(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/")


def _tail(path: str) -> str:
    """The name with its folder, since an export may hold thousands of files of one name."""
    return "/".join(path.casefold().split("/")[-2:])


def _stem(path: str) -> str:
    return re.sub(r"\.[a-z][a-z0-9]{1,4}(\.gz)?$", "", path)


def _frame(table: Table, row: Row) -> int | None:
    cell = row.cells.get("frame")
    if not cell:
        return None
    if not (number := re.fullmatch(r"([0-9]{1,9})([.,]0*)?", cell)):
        raise InputError(f"{table.path.name}: line {row.line}: the frame must be empty or a whole number, from 0")
    return int(number[1])


def _agreed(rows: list[Row], columns: Iterable[str], ambiguous: dict[int, str]) -> dict[str, str]:
    """The cells that rows about one image give between them, or none if any two disagree."""
    first: dict[str, Row] = {}
    for row in rows:
        for name in filter(row.cells.get, columns):
            other = first.setdefault(name, row)
            if other.cells[name] != row.cells[name]:
                reason = f"lines {other.line} and {row.line} give one image different values of {name}"
                ambiguous.update({each.line: reason for each in rows})
                return {}
    return {name: row.cells[name] for name, row in first.items()}


def _text(cell: str) -> str:
    """A no-break space looks like any other, so it must not make another label."""
    return re.sub("[\u00a0\u202f]", " ", cell)


def _converters(
    table: Table, joined: Joined, on: str, reserved: Collection[str], pseudonym: Callable[[str], str | None] | None
) -> dict[str, Callable[[str], Value | None]]:
    """How to store each column that may be stored. The others are noted in `joined`."""
    keyed = [row for row in table.rows if row.cells[joined.column]]  # Not a row of units, for instance.
    cells = {name: [row.cells[name] for row in keyed] for name in table.columns}
    personal = {name for name in table.columns if _PERSONAL.search(name)} - {joined.column}
    if on not in ("path", "name", "id") and (pseudonym or _PERSONAL.search(joined.column)):
        personal.add(joined.column)
    convert: dict[str, Callable[[str], Value | None]] = {}
    for name in table.columns:
        if name in (joined.column, "frame"):
            continue
        copied = any(cells[name]) and any(cells[name] == cells[other] for other in personal)
        if name == "group" and copied and pseudonym:
            convert[name] = pseudonym
        elif name in personal or copied:
            joined.left_out[name] = "it identifies people" if name in personal else "it repeats a personal column"
        elif name in ("id", "path") or (name in reserved and name not in _ALWAYS_TEXT):
            joined.left_out[name] = "it would overwrite a built-in property; rename it"
        else:
            convert[name] = _text
            try:
                if name not in _ALWAYS_TEXT and (values := numbers(keyed, name, table.delimiter)):
                    convert[name] = values.get
            except Doubtful as doubt:
                joined.kept_as_text[name] = str(doubt)
    return convert
