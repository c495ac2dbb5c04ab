"""Excel workbooks. Formulas are never run: a cell gives the value that was saved with it."""

from __future__ import annotations

import io
import warnings
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import openpyxl
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._wording import listing, quote, shorten
from sourcevet.files import _limits
from sourcevet.files._cells import narrowed
from sourcevet.files._format import Format
from sourcevet.files._names import find
from sourcevet.files._sheet import TOP_ROWS, Sheet, find_header, from_grid

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
MOST_CELL_CHARACTERS = 32_767


def read_excel(name: str, data: bytes, wanted: Collection[str], format: Format) -> Sheet:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _limits.check_expansion(name, len(data), unpacked)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
            page, above = _choose(name, book.worksheets, wanted, format)
            grid = list(_within_limits(name, len(data), _rows(page)))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise InputError(
            f"{name} is not a readable Excel workbook ({shorten(error, 80)}). If it is a zip "
            "archive, unpack it; otherwise save it again as .xlsx or CSV."
        ) from None
    if above >= len(grid):
        raise InputError(f"{name} has nothing in row {above + 1}. Check --header-row.")
    width = max(map(len, grid[above:]))
    padded = [row + (None,) * (width - len(row)) for row in grid[above + 1 :]]
    body = pd.DataFrame(padded, columns=range(width), dtype=object)
    sheet = from_grid(name, grid[above], body, above + 2)
    values = pd.DataFrame({each: narrowed(cells) for each, cells in sheet.values.items()})
    which = [f"{name}: read the sheet {quote(page.title)}."] if len(book.worksheets) > 1 else []
    return replace(sheet, values=values, notes=(*which, *sheet.notes))


def _choose(
    name: str, pages: list[Any], wanted: Collection[str], format: Format
) -> tuple[Any, int]:
    """The one sheet that has the wanted columns, and the position of its header."""
    titles = [page.title for page in pages]
    if format.sheet is not None and (title := find(format.sheet, titles)):
        pages = [pages[titles.index(title)]]
    elif format.sheet is not None and len(pages) > 1:
        raise InputError(
            f"{name} has no sheet {quote(format.sheet)}. It has {listing(map(quote, titles))}."
        )
    else:
        pages = [page for page in pages if page.sheet_state == "visible"]
    found = []
    for page in pages:
        top = list(islice(_rows(page), max(TOP_ROWS, format.header_row or 0)))
        if any(top):
            found.append((page, *find_header(top, wanted, format)))
    if not found:
        raise InputError(f"{name} is empty. Ask for it again, or leave it out.")
    most = max(matches for _, _, matches in found)
    best = [(page, above) for page, above, matches in found if matches == most]
    if len(best) > 1 and (most or not wanted):
        raise InputError(
            f"{name} has a table on each of the sheets "
            f"{listing(quote(page.title) for page, _ in best)}. Choose one with --sheet, or "
            "save each as a file of its own."
        )
    return best[0]


def _rows(page: Any) -> Iterator[tuple[Any, ...]]:
    page.reset_dimensions()  # the size that a file declares is often wrong
    for row in page.iter_rows(values_only=True):
        if row and row[-1] is None:  # cells that are merely formatted
            filled = len(row) - row.count(None)
            tight = row[:filled].count(None) == 0
            row = row[: filled if tight else max(i for i, c in enumerate(row) if c is not None) + 1]
        yield tuple(row)


def _within_limits(name: str, packed: int, rows: Iterator[tuple]) -> Iterator[tuple]:
    """A far-off cell, or a long string that many cells share, costs the archive next to nothing."""
    width = text = gap = 0
    for number, row in enumerate(rows, 1):
        if number > MOST_ROWS:
            raise InputError(f"{name} has more rows than a workbook can. Save it again.")
        if not row:
            gap += 1
            continue
        width = max(width, len(row))
        text += sum(len(cell) for cell in row if isinstance(cell, str))
        _limits.check_shape(name, number, width)
        _limits.check_expansion(name, packed, text + _limits.CELL_BYTES * number * width)
        yield from [()] * gap
        yield row
        gap = 0
