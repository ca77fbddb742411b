"""Read a table of labels as people and spreadsheets save it. No message quotes a cell, which may name a patient."""

import csv
import gzip
import io
import os
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from cbir.errors import InputError

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_USUAL_COLUMN = re.compile(r"(file|image|img)?_?(path|name|file|id)|image|label|group|frame|mrn|(patient|study)_?(id)?")
_NAME = re.compile(r"[^\W\d][^\d.]*")
_SAMPLE_ROWS = 50
"""The header and the delimiter are told from this many rows."""
_SAVE_AS = 'save it as "CSV UTF-8" or as .xlsx'
_NAMED_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}
MAX_BYTES = 300_000_000
"""The most that a table holds, once it is inflated."""

Records = Iterator[tuple[int, list[str]]]
"""The first line and the cells of each row that is not empty."""


@dataclass(frozen=True)
class Row:
    """The text of each column, "" where it is empty, and the line of the file on which the row starts."""

    line: int
    cells: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Table:
    """Column names are in lower case, with underscores between their words."""

    path: Path
    columns: tuple[str, ...] = field(repr=False)
    rows: tuple[Row, ...] = field(repr=False)
    header_line: int = 1
    delimiter: str = ","
    words: dict[str, str] = field(default_factory=dict, repr=False)
    """Each column's name with its words parted where the header's capitals part them: `patient_mrn`."""

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path.name}: {message}")

    def column(self, header: str) -> str:
        """The column that a user means by `header`."""
        wanted = column_name(str(header))
        for name in sorted(self.columns, key=lambda name: name != wanted):
            if name.replace("_", "") == wanted.replace("_", ""):
                return name
        raise self.error(f'the header on line {self.header_line} lacks a column "{header}"')


def column_name(header: str) -> str:
    """The name of a column whose header is `header`: " Body part" is `body_part`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_")


def read_table(path: str | os.PathLike[str], delimiter: str | None = None, sheet: str | None = None) -> Table:
    """Read an .xlsx file, or UTF-8 text that may be gzipped. Titles above the header and empty rows are passed over."""
    path = Path(path).expanduser().absolute()
    delimiter = None if delimiter is None else _NAMED_DELIMITERS.get(delimiter, delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError('The delimiter is one character, such as ";", or the word tab or space.')
    try:
        data = _bytes(path)
        if data.startswith(b"PK\x03\x04"):
            from cbir.labels import workbook

            found = list(_filled(workbook.rows(data, sheet, MAX_BYTES)))
            if not found:
                raise InputError("the table is empty")
            delimiter, header_line, every = "", _header(found[:_SAMPLE_ROWS])[1], iter(found)
        else:
            text = _text(data)
            delimiter, header_line = _layout(text, [delimiter] if delimiter else list(_DELIMITERS))
            every = _records(text, delimiter)
        (_, header), *records = (record for record in every if record[0] >= header_line)
        names = _names(header, header_line)
        rows = [_row(line, cells, names, delimiter) for line, cells in records if cells != header]
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    parted = (column_name(re.sub("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", cell)) for cell in header)
    words = dict(zip(names, parted, strict=False))
    return Table(path, tuple(filter(None, names)), tuple(rows), header_line, delimiter, words)


def _bytes(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the table cannot be read: {getattr(error, 'strerror', None) or 'it is damaged'}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"the table is larger than the limit of {MAX_BYTES // 10**6} MB; split it")
    return data


def _text(data: bytes) -> str:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"this is an old or a locked spreadsheet; {_SAVE_AS}")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; {_SAVE_AS}") from None
    text = text.rstrip("\x1a")  # The end-of-file mark of DOS.
    if "\0" in text:
        raise InputError(f"this is not UTF-8 text; {_SAVE_AS}")
    return text


def _filled(records: Records) -> Records:
    plain = ((line, [_plain(cell) for cell in cells]) for line, cells in records)
    return (record for record in plain if any(record[1]))


def _records(text: str, delimiter: str, strict: bool = True) -> Records:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for raw in reader:
            cells = [_plain(cell) for cell in raw]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            limit = f"{csv.field_size_limit():,} characters"
            raise InputError(
                f"line {line} has a cell of over {limit}, or a quotation mark that is not closed"
            ) from None
        raise InputError(
            f'line {line} has a quotation mark that is not closed at the end of its cell; write one inside a cell as ""'
        ) from None


def _plain(cell: str) -> str:
    """Without the space around it, or the ="007" that protects leading zeros from a spreadsheet."""
    cell = unicodedata.normalize("NFC", cell.strip("\ufeff\u200b").strip()).replace("\r\n", "\n")
    return cell[2:-1] if len(cell) > 2 and cell.startswith('="') and cell.endswith('"') else cell


def _layout(text: str, delimiters: list[str]) -> tuple[str, int]:
    """The delimiter that makes the most convincing table, and the line of that table's header."""
    found = {}
    for delimiter in delimiters:
        sample: list[tuple[int, list[str]]] = []
        with suppress(InputError):  # The same fault is reported when the table is read.
            sample.extend(islice(_records(text, delimiter, strict=False), _SAMPLE_ROWS))
        if sample:
            found[delimiter] = _header(sample)
    if not found:
        raise InputError("the table is empty, or is not a table")
    best, *others = sorted(found, key=lambda delimiter: found[delimiter][0], reverse=True)
    merit, line = found[best]
    if others and merit[1] and found[others[0]][0] == merit:
        raise InputError(
            f"line {line} could be split at {_DELIMITERS[best]} or at {_DELIMITERS[others[0]]}; name the delimiter"
        )
    return best, line


def _header(sample: list[tuple[int, list[str]]]) -> tuple[tuple[bool, bool, int], int]:
    """How convincing a header is (usual names, several columns, rows of its width), and its line."""
    widths = Counter(len(cells) for _, cells in sample)
    several = [record for record in sample if sum(map(bool, record[1])) > 1]
    usual = [record for record in several or sample if any(map(_USUAL_COLUMN.fullmatch, map(column_name, record[1])))]
    if not usual and any(_USUAL_COLUMN.fullmatch(column_name(cell)) for cell in sample[0][1]):
        usual = sample[:1]
    if usual and several:  # A cell such as "patient" does not make a header of a row below one that is as full.
        fullness = sum(map(bool, usual[0][1]))
        above = [record for record in several if record[0] < usual[0][0] and sum(map(bool, record[1])) >= fullness]
        usual = [] if above and not all(map(_NAME.fullmatch, filter(None, usual[0][1]))) else usual
    candidates = usual or several or sample
    # A title may hold a usual name or a delimiter too, but it is narrower than the table below it.
    commonest = widths.most_common(1)[0][0]
    wide = [record for record in candidates if len(record[1]) >= commonest]
    # So is a row of headings over several columns each, even if it is padded. One column may be unnamed row numbers.
    filled = Counter(sum(map(bool, cells)) for _, cells in sample).most_common(1)[0][0]
    full = [record for record in wide if usual or sum(map(bool, record[1])) >= filled - 1]
    line, cells = (full or wide or candidates)[0]
    return (bool(usual), len(cells) > 1, widths[len(cells)]), line


def _names(header: list[str], line: int) -> list[str]:
    """A name for each column up to the last that has one. Others, such as row numbers, have ""."""
    names = [column_name(cell) for cell in header]
    for index, name in enumerate(names):
        if name and name in names[:index]:
            first = names.index(name) + 1
            raise InputError(f"line {line}: columns {first} and {index + 1} have the same name; rename one")
    while names and not names[-1]:
        names.pop()
    if not names:
        raise InputError(f"line {line} should name the columns, such as path,label")
    return names


def _row(line: int, cells: list[str], names: list[str], delimiter: str) -> Row:
    if any(cells[len(names) :]):
        quote = (
            f", and put cells that hold {_DELIMITERS.get(delimiter, 'the delimiter')} in quotes" if delimiter else ""
        )
        raise InputError(
            f"line {line} has more cells than the header has names ({len(names)}); name every column{quote}"
        )
    cells = cells + [""] * (len(names) - len(cells))
    return Row(line, {name: cell for name, cell in zip(names, cells, strict=False) if name})
