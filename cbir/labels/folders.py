"""Folder names as a table: `split/label` for `train/PNEUMONIA/2.jpeg`."""

from collections.abc import Iterator
from pathlib import Path

from cbir.errors import InputError
from cbir.labels.candidates import TableCandidates
from cbir.labels.matching import Match
from cbir.labels.paths import below, portable
from cbir.labels.table import Row, Table, column_name

_KEY = "path"


def as_table(pattern: str, candidates: TableCandidates) -> tuple[Table, Match]:
    """`pattern` names the levels below the added folder. `*` passes over one, and `**` over any number."""
    levels = [
        part if part in ("*", "**") else column_name(part) for part in portable(str(pattern)).strip("/").split("/")
    ]
    names = [level for level in levels if level not in ("*", "**")]
    if not names or not all(names) or len({_KEY, "frame", *names}) < len(names) + 2 or levels.count("**") > 1:
        raise InputError('Name each level of folders once, such as "split/label". "*" passes over one, "**" over any.')
    rows = list(_rows(levels, candidates))
    if not rows:
        raise InputError(
            f"No file lies {len(levels) - levels.count('**')} folders below the added one, as {pattern} asks."
        )
    table = Table(
        Path(pattern.replace("/", " ")), (_KEY, *names), tuple(rows), words={name: name for name in (_KEY, *names)}
    )
    return table, Match(_KEY, "path", {row.cells[_KEY]: candidates.by_file[row.cells[_KEY]] for row in rows})


def _rows(levels: list[str], candidates: TableCandidates) -> Iterator[Row]:
    for line, (path, found) in enumerate(candidates.by_file.items(), 1):
        base = portable(candidates.items[found[0]].added_from).rstrip("/")
        folders = path[len(base) + 1 :].split("/")[:-1] if below(path, base) else []
        meant = levels
        if "**" in levels:
            if levels[0] == "**":  # Counted from the file up, it does not matter which folder was added.
                folders = path.split("/")[1:-1]
            at = levels.index("**")
            meant = [*levels[:at], *["*"] * (len(folders) - len(levels) + 1), *levels[at + 1 :]]
        if len(folders) >= len(meant):
            named = {name: folder for name, folder in zip(meant, folders, strict=False) if name != "*"}
            yield Row(line, {_KEY: path} | named)
