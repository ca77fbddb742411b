"""Finding the column that names a table's images, by what its cells match."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from cbir.errors import InputError
from cbir.labels.candidates import TableCandidates
from cbir.labels.matching import Match, Matcher
from cbir.labels.table import Table, column_name
from cbir.store.people.pseudonyms import ALIASES, OWNERS
from cbir.store.querying import filters

# The columns that usually hold each key, by their names without underscores, likeliest first.
_PATHS = ("path", "filepath", "imagepath", "imgpath", "relativepath", "fullpath")
_NAMES = ("filename", "file", "imagefile", "imagename", "image", "imageid")
_COLUMNS = {
    "path": _PATHS,
    "name": (*_NAMES, "name"),
    "folder": ("folder", "directory"),
    "id": ("id", "imageid"),
    "patient": ("patient", "patientid", "mrn", "subjectid", "subject"),
    "study": ("study", "studyinstanceuid", "studyuid"),
    "series": ("series", "seriesinstanceuid", "seriesuid"),
    "instance": ("instance", "sopinstanceuid", "instanceuid", "sopuid"),
    "accession": ("accession", "accessionnumber", "accessionno", "accessionnum", "accno", "accnum"),
}
_KINDS = {
    "path": ("path", "id", "folder"),
    "name": ("name", "id", "folder"),
    "folder": ("folder", "numbered", "name"),
}
"""What a cell may be, once its column is known to hold such a key."""
_IDENTIFIERS = (*OWNERS, *ALIASES)
_NAMING = re.compile(
    r"id$|(^|_)(id|index|name|file|path|folder|dir|no|nr|num|number|mrn|key|code|case|patient|subject|participant"
    r"|study|series|exam|scan|image|accession)(_|$)"
)
_DESCRIBING = re.compile(r"(^|_)(labels?|class|target|split|fold|frame|age|rad|reader)(_|$)")
_RIVAL = 0.8
"""A column that matches this share of what the best one does could be the key too."""


class NoMatch(InputError):
    """No cell of the table names any image."""


def find(table: Table, candidates: TableCandidates, on: str | None = None, column: str | None = None) -> Match:
    """Raises InputError if no column names any candidate, or if two columns name different ones."""
    matcher = Matcher(candidates, table.path.parent)

    @cache
    def cells(name: str) -> set[str]:
        return {row.cells[name] for row in table.rows} - {""}

    def matches(names: Iterable[str], kinds: Iterable[str]) -> list[Match]:
        found = (matcher.match(name, kind, cells(name)) for name in names for kind in kinds)
        return [match for match in found if match and (column or _credible(table, match, cells(match.column)))]

    kind, column = _asked(table, candidates, on, column)
    usual = [(kind, column)] if kind and column else [] if column else _usual(table, kind)
    for key, name in usual:
        if match := _in_turn(matcher, name, _KINDS.get(key, [key]), cells(name)):
            return match
    columns = [column] if column else [name for name in table.columns if _may_name(table, name, cells(name))]
    if kind:
        found = [] if usual else matches(columns, _KINDS.get(kind, [kind]))
    else:
        # Where a column of files matches nothing, the table is another collection's, whatever its folders are called.
        of_files = any(key != "id" for key, _ in usual)
        placed = [name for name in columns if matcher.may_be_places(cells(name))]
        found = matches(placed, ["name"] if of_files else ["name", "folder"]) + matches(columns, ["id"])
        if not of_files:
            found += matches([name for name in columns if column or _NAMING.search(table.words[name])], ["numbered"])
        if not any(2 * len(match.found) >= min(len(cells(match.column)), len(candidates.by_file)) for match in found):
            found += matches(columns, ["instance"] if of_files else _IDENTIFIERS)
    if not found:
        raise NoMatch(
            table.error(_nothing(table, candidates, kind, [name for _, name in usual[:1]] or [*filter(None, [column])]))
        )
    best = _best(table, found)
    return _in_turn(matcher, best.column, _KINDS.get(best.kind, [best.kind]), cells(best.column))


def _in_turn(matcher: Matcher, column: str, kinds: Sequence[str], cells: set[str]) -> Match:
    """One column may name some volumes by their files, and others by their folders."""
    match = matcher.match(column, kinds[0], cells)
    for kind in kinds[1:]:
        if left := cells - {*match.found, *match.ambiguous}:
            more = matcher.match(column, kind, left)
            match.kind = match.kind if match or not more else kind
            match.found |= more.found
            match.ambiguous |= more.ambiguous
            match.elsewhere += more.elsewhere
    return match


def _asked(
    table: Table, candidates: TableCandidates, on: str | None, column: str | None
) -> tuple[str | None, str | None]:
    """The kind of key and the column that a user named."""
    column = None if column is None else table.column(column)
    if on is None:
        return None, column
    asked = column_name(on).replace("_", "")
    own = next((name for name in table.columns if name.replace("_", "") == asked), None)
    if kind := asked if asked in _COLUMNS else next((key for key, names in _COLUMNS.items() if asked in names), None):
        return kind, column or own
    for key in (on, column_name(on)):
        if filters.is_key(candidates.store, key):
            return key, column or table.column(on)
    if column or not own:
        filters.require_key(candidates.store, on)
    return None, own


def _usual(table: Table, kind: str | None) -> list[tuple[str, str]]:
    present = {name.replace("_", ""): name for name in table.columns}
    options = {"path": _PATHS, "name": _NAMES, "id": ("id",)} if kind is None else {kind: _COLUMNS[kind]}
    return [(key, present[name]) for key, names in options.items() for name in names if name in present]


def _may_name(table: Table, name: str, cells: set[str]) -> bool:
    """Not a column of labels, nor one of a few values, which may well be the names of folders."""
    words = table.words[name]
    if _DESCRIBING.search(words) or not cells:
        return False
    return (
        bool(_NAMING.search(words))
        or 2 * len(cells) > len(table.rows)
        or any(re.search(r"\d.*\D|\D.*\d", c) for c in cells)
    )


def _credible(table: Table, match: Match, cells: set[str]) -> bool:
    """A measurement can equal a file's number by chance."""
    matched = [*match.found, *match.ambiguous]
    if not all(re.fullmatch(r"\d{1,4}", cell) for cell in matched) or _NAMING.search(table.words[match.column]):
        return True
    return len(cells) == len(table.rows) and 2 * len(matched) > len(cells) and match.column == table.columns[0]


def _best(table: Table, found: list[Match]) -> Match:
    """Of those that name about the most, the finest. Others may name what lies above, as a study's patient does."""

    def merit(match: Match) -> tuple[int, int, int, int]:
        distinct = len({row.cells[match.column] for row in table.rows})
        return distinct, len(match.found), -sum(map(len, match.found.values())), table.columns.index(match.column)

    most = max(len(match.found) for match in found)
    best, *others = sorted((match for match in found if len(match.found) >= _RIVAL * most), key=merit, reverse=True)
    for other in others:
        if other.column != best.column and other.found:
            pairs = {(row.cells[best.column], row.cells[other.column]) for row in table.rows}
            both = [({*best.found[a]}, {*other.found[b]}) for a, b in pairs if a in best.found and b in other.found]
            if not both or not all(a <= b or b <= a for a, b in both):
                first, second = sorted((best.column, other.column), key=table.columns.index)
                raise table.error(
                    f'the columns "{first}" and "{second}" could each be the key, and name different images; '
                    "choose one with --column (column= in Python)"
                )
    return best


def _nothing(table: Table, candidates: TableCandidates, kind: str | None, tried: list[str]) -> str:
    what = "the files that are being added" if candidates.adding else "the archive's images"
    result = "Nothing was added" if candidates.adding else "Nothing was labelled"
    if not table.rows:
        return f"the table has no rows below its header, so it matches nothing. {result}."
    if tried:
        return f'no cell of the column "{tried[0]}" matches any of {what}. {result}: is it the table of these images?'
    wanted = f'"{kind}"' if kind else '"path", "filename" or "id"'
    return (
        f"the header on line {table.header_line} lacks a column {wanted}, and no other column matches any of {what}. "
        f"{result}: check the table, or name its key with --on and --column."
    )
