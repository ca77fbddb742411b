"""The cells of an .xlsx file as text, as a spreadsheet shows them."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl

from cbir.errors import InputError


def rows(data: bytes, sheet: str | None, most_bytes: int) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each row of the named sheet, or else of the first visible one that holds a table."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as parts:
            if sum(part.file_size for part in parts.infolist()) > most_bytes:
                raise InputError(f"the workbook inflates to more than {most_bytes // 10**6} MB; save it as CSV")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        if sheet is not None and sheet not in book.sheetnames:
            raise InputError(f"it has no sheet {sheet!r}, only {', '.join(book.sheetnames)}")
        for each in (
            [each for each in book.worksheets if each.sheet_state == "visible"] if sheet is None else [book[sheet]]
        ):
            each.reset_dimensions()  # Many programs declare a wrong size.
            found = [(line, list(map(_text, row))) for line, row in enumerate(each.iter_rows(), 1) if row]
            if any(sum(map(bool, cells)) > 1 for _, cells in found):
                width = max(max((n for n, cell in enumerate(cells, 1) if cell), default=0) for _, cells in found)
                return ((line, (cells + [""] * width)[:width]) for line, cells in found)
    except InputError:
        raise
    except Exception:  # openpyxl passes on whatever zipfile and its XML parser raise.
        raise InputError('this spreadsheet is damaged, or is no .xlsx file; save it as "CSV UTF-8" or .xlsx') from None
    return iter(())


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, int | float) and value == int(value):
        zeros = re.fullmatch("0+", cell.number_format or "")  # The format 000 shows the patient 7 as 007.
        return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return f"{value:.15g}" if isinstance(value, float) else str(value)
