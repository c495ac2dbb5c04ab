"""Workbooks of Excel and LibreOffice. Formulas are never run: a cell gives its saved value."""

from __future__ import annotations

import io
import os
import pickle
import re
import subprocess
import sys
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sourcevet._errors import InputError, option
from sourcevet._table.cells import narrowed
from sourcevet._wording import listing, quote, shorten
from sourcevet.files import _limits
from sourcevet.files._limits import Contents
from sourcevet.files._names import find
from sourcevet.files._options import Format
from sourcevet.files._sheet import TOP_ROWS, Sheet, find_header, from_grid

_COPIES = 4  # calamine's cells, its rectangle of them, Python's objects and their pickle


class _Page(NamedTuple):
    title: str
    visible: bool
    grid: list[list[Any]]


def read_workbook(file: Contents, wanted: Collection[str], format: Format) -> Sheet:
    pages = _pages(file)
    (title, _, grid), above = _choose(file.name, pages, wanted, format)
    if above >= len(grid):
        raise InputError(
            f"{file.name} has nothing in row {above + 1}. Check {option('header_row')}."
        )
    file.check_table(len(grid), len(grid[above]))
    cells = np.array(grid[above:], object)[1:]
    cells[cells == ""] = None
    sheet = from_grid(file.name, grid[above], pd.DataFrame(cells, dtype=object), above + 2)
    values = pd.DataFrame({name: _typed(column) for name, column in sheet.values.items()})
    which = [f"{file.name}: read the sheet {quote(title)}."] if len(pages) > 1 else []
    return replace(sheet, values=values, notes=(*which, *sheet.notes))


def _pages(file: Contents) -> list[_Page]:
    # calamine says what is wrong with a file that is no sound archive.
    with suppress(zipfile.BadZipFile, NotImplementedError, UnicodeError):
        members = zipfile.ZipFile(io.BytesIO(file.data)).infolist()
        file.check_expansion(sum(member.file_size for member in members))
    most = _COPIES * max(_limits.room_to_unpack(file.size), 2**24)
    done = subprocess.run(
        [sys.executable, "-SP", Path(__file__).with_name("_calamine.py"), str(most)],
        input=file.data,
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    if re.search(rb"memory allocation|MemoryError|capacity overflow|Cell limit", done.stderr):
        raise file.expands()
    if done.returncode:
        why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].split(": ", 1)[-1]
        raise InputError(
            f"{file.name} is not a readable Excel or OpenDocument workbook ({shorten(why, 80)}). "
            "If it is a zip archive, unpack it. Otherwise save it again, with no password."
        )
    file.check_expansion(len(done.stdout))
    return [_Page(*page) for page in pickle.loads(done.stdout)]


def _choose(
    name: str, pages: list[_Page], wanted: Collection[str], format: Format
) -> tuple[_Page, int]:
    """The one sheet that has the wanted columns, and the position of its header."""
    titles = [page.title for page in pages]
    if format.sheet is not None and (title := find(format.sheet, titles)):
        pages = [pages[titles.index(title)]]
    elif format.sheet is not None and len(pages) > 1:
        raise InputError(
            f"{name} has no sheet {quote(format.sheet)}. It has {listing(map(quote, titles))}."
        )
    else:
        pages = [page for page in pages if page.visible]
    top = max(TOP_ROWS, format.header_row or 0)
    found = [(page, *find_header(page.grid[:top], wanted, format)) for page in pages if page.grid]
    if not found:
        raise InputError(f"{name} is empty. Ask for it again, or leave it out.")
    most = max(matches for _, _, matches in found)
    best = [(page, above) for page, above, matches in found if matches == most]
    if len(best) > 1 and (most or not wanted):
        raise InputError(
            f"{name} has a table on each of the sheets "
            f"{listing(quote(page.title) for page, _ in best)}. Choose one with "
            f"{option('sheet')}, or save each as a file of its own."
        )
    return best[0]


def _typed(column: pd.Series) -> pd.Series:
    """calamine gives each number as a float, and a time of midnight as a date."""
    kinds = set(map(type, column.to_numpy())) - {type(None)}
    if kinds and kinds <= {date, datetime}:
        return column.astype("M8[us]")
    if kinds and kinds <= {int, float}:
        numbers = column.to_numpy().astype(np.float64)
        known = numbers[~np.isnan(numbers)]
        whole = ((known == known.round()) & (abs(known) <= 2**53)).all()
        return pd.Series(numbers, dtype="int64[pyarrow]" if whole else "double[pyarrow]")
    return narrowed(column)
