"""Writing an archive's images, volumes and regions as GraphML, CSV or masks, a few images at a time."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cbir.errors import InputError
from cbir.export import graphml, masks
from cbir.export.spreadsheet import write_csv
from cbir.store import schema
from cbir.store.pictures import exporting, reading
from cbir.store.pictures.exporting import ExportBatch
from cbir.store.querying.filters import Where
from cbir.store.querying.queries import plain
from cbir.store.stacks import volumes
from cbir.store.store import Store

FORMATS = ("graphml", "csv", "masks")
PATH_LIKE = re.compile(
    r"(^|_)((file|image|img|full|relative)?(path|file|folder|dir|directory)(name)?s?|ur[il]|mask)(_|$)"
    r"|^(image|img)(_?name|_?id)?$|^added_from$"
)
"""The columns of a user's table that are likely to repeat a path."""
_FIRST = ("id", "image", "volume", "path", "frame", "width", "height", "label", "group")


def export(
    store: Store,
    target: str | os.PathLike[str],
    format: str | None,
    where: Where | None,
    paths: bool,
    overwrite: bool = False,
) -> int:
    """Write the chosen images, and count them. Nothing appears at the target until all is written."""
    target = Path(target).expanduser().absolute()
    suffix = target.suffix.lower().lstrip(".")
    format = format or (suffix if suffix in FORMATS else None if suffix else "csv")
    if format not in FORMATS:
        raise InputError(f"Give the format as graphml, csv or masks, or end {target.name} in .graphml or .csv.")
    one_file = format == "graphml" or format == suffix == "csv"
    solids = volumes.volumes(store, where)
    chosen = ExportBatch(sorted(reading.rows_where(store, where)), [volume.id for volume in solids])
    with drafted(target, one_file, overwrite) as draft:
        if format == "graphml":
            _write_graphml(store, chosen, paths, draft / target.name)
        elif one_file:
            _write_nodes(store, "Image", chosen, paths, draft / target.name)
        else:
            _write_nodes(store, "Image", chosen, paths, draft / "images.csv")
            if solids or (target / "volumes.csv").exists():
                _write_nodes(store, "Volume", chosen, paths, draft / "volumes.csv")
            if format == "csv":
                _write_nodes(store, "Region", chosen, paths, draft / "regions.csv")
                _write_table(draft / "relationships.csv", exporting.EDGE_COLUMNS, exporting.edges(store, chosen))
            else:
                _write_table(draft / "masks.csv", masks.COLUMNS, masks.write(store, chosen.rows, solids, draft))
    return len(chosen.rows)


@contextlib.contextmanager
def drafted(target: Path, one_file: bool, overwrite: bool) -> Iterator[Path]:
    """A private folder whose files go to the target at the end. Other files there are never touched."""
    try:
        if target.exists():
            if target.is_dir() == one_file:
                raise InputError(f"{target} exists, and this export is a {'file' if one_file else 'folder'}.")
            if not overwrite and (one_file or any(target.iterdir())):
                raise InputError(f"{target} exists. Choose another name, or pass overwrite=True (--overwrite).")
        home = target if target.is_dir() else target.parent
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".cbir-", dir=home) as draft:
            yield Path(draft)
            folder = target.parent if one_file else target
            folder.mkdir(mode=0o700, exist_ok=True)
            for file in Path(draft).iterdir():
                file.chmod(0o600)
                file.replace(folder / file.name)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error


def _types(store: Store, label: str, chosen: ExportBatch, paths: bool) -> dict[str, set[str]]:
    """The properties to export, the id first, each with its Cypher types."""
    types = {"id": {"STRING"}} | exporting.property_types(store, label, chosen)
    kept = sorted(types)
    if label != "Region":
        hidden = set(schema.BOOKKEEPING) - {"added_from"} if label == "Image" else {"serial", "stamp"}
        kept = [key for key in kept if key not in hidden and (paths or not PATH_LIKE.search(key))]
    return {key: types[key] for key in (*_FIRST, *kept) if key in kept}


def _write_graphml(store: Store, chosen: ExportBatch, paths: bool, file: Path) -> None:
    types = {label: _types(store, label, chosen, paths) for label in ("Image", "Volume", "Region")}
    nodes = (
        (label, dict(zip(keys, values, strict=True)))
        for label, keys in types.items()
        for values in exporting.nodes(store, label, chosen, list(keys))
    )
    with file.open("w", encoding="utf-8") as output:
        graphml.write(output, types.values(), nodes, exporting.edges(store, chosen))


def _write_nodes(store: Store, label: str, chosen: ExportBatch, paths: bool, file: Path) -> None:
    types = _types(store, label, chosen, paths)
    values = exporting.nodes(store, label, chosen, list(types))
    # Only what an analyst has stored, such as a date, needs converting.
    usual = {"STRING", "INTEGER", "FLOAT", "BOOLEAN", "LIST<FLOAT NOT NULL>", "LIST<INTEGER NOT NULL>"}
    if not set().union(*types.values()) <= usual:
        values = (list(map(_findings, plain(row))) for row in values)
    _write_table(file, list(types), values)


def _findings(value: Any) -> Any:
    """Several findings in one cell, as a table of labels has them."""
    several = isinstance(value, list) and value and all(isinstance(each, str) and "|" not in each for each in value)
    return "|".join(value) if several else value


def _write_table(file: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with file.open("w", encoding="utf-8", newline="") as output:
        write_csv(output, columns, rows)
