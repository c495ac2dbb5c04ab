"""Write a table in the format that its extension names. No cell is ever run as a formula."""

from __future__ import annotations

import gzip
import json
import math
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl.cell import WriteOnlyCell

from sourcevet._errors import InputError
from sourcevet._wording import quote
from sourcevet.files import _excel
from sourcevet.files._cells import NO_AMOUNT, as_written, is_among, is_number, matches, spell
from sourcevet.files._output import atomic
from sourcevet.files._paths import PathLike, extension

_FORMULA = "[\\x00-\\x20]*[-+=@\uff0b\uff0d\uff1d\uff20]"
_HARMLESS = "\\s*[-+]?[$€£]?([\\d.,' \xa0\u202f]*([eE][-+]?\\d+)?%?|-|inf)\\s*"
_PLAIN_NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?"
_EXCEL_DIGITS = 15


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write `frame`'s columns as .csv, .tsv, .jsonl (each also .gz), .xlsx or .parquet."""
    check_table(path, frame.shape)
    frame = frame.rename(columns=str).reset_index(drop=True)
    with atomic(path) as draft, draft.open("wb") as file:
        write = _WRITERS[extension(Path(path))]
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                write(frame, packed)
        else:
            write(frame, file)


def check_table(path: PathLike | None, shape: tuple[int, int] = (0, 0)) -> None:
    """Refuse a name that `write_table` has no format for, or a format too small for `shape`."""
    if path is None:
        return
    kind, packed = extension(Path(path)), Path(path).suffix.lower() == ".gz"
    if kind not in _WRITERS or (packed and kind in (".xlsx", ".parquet")):
        raise InputError(
            f"The name {path} does not say how to write a table. End it in .csv, .tsv, .xlsx, "
            ".parquet, .jsonl or .csv.gz."
        )
    if kind == ".xlsx" and (shape[0] >= _excel.MOST_ROWS or shape[1] > _excel.MOST_COLUMNS):
        raise InputError(
            f"{path} cannot hold {shape[0]:,} rows by {shape[1]:,} columns: a workbook has at most "
            f"{_excel.MOST_ROWS - 1:,} by {_excel.MOST_COLUMNS:,}. Use .csv or .parquet."
        )


def _write_delimited(frame: pd.DataFrame, file: IO[bytes], separator: str = ",") -> None:
    cells = {name: _defused(column) for name, column in frame.items()}
    header = _defused(pd.Series(frame.columns, dtype="str"))
    # The writer quotes a carriage return only if it ends lines with one.
    texts = (each for each in (header, *cells.values()) if each.dtype == "str")
    returns = any(text.str.contains("\r", regex=False).any() for text in texts)
    pd.DataFrame(cells).to_csv(
        file,
        sep=separator,
        header=header.tolist(),
        index=False,
        lineterminator="\r\n" if returns else "\n",
    )


def _defused(column: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run. A signed number is not such."""
    if is_number(column):
        return column
    text = as_written(column)
    risky = matches(text, f"{_FORMULA}(?s:.*)") & ~matches(text, _HARMLESS)
    return text.mask(risky, "'" + text) if risky.any() else text


def _typed(column: pd.Series) -> pd.Series:
    """Text from a CSV file as numbers, if all of it is numbers and none would lose a digit."""
    if column.dtype != "str":
        return column
    column = column.mask(column == "")
    text = column.dropna()
    if text.empty or not matches(text, _PLAIN_NUMBER).all():
        return column
    whole = not text.str.contains(".", regex=False).any()
    if text.str.len().max() > (18 if whole else 24):
        return column
    numbers = pa.array(column).cast(pa.int64() if whole else pa.float64())
    typed = pd.Series(pd.arrays.ArrowExtensionArray(numbers), name=column.name)
    # As ids, 1.1 and 1.10 are two.
    return typed if typed.nunique() == text.nunique() else column


def _write_parquet(frame: pd.DataFrame, file: IO[bytes]) -> None:
    columns = []
    for _, column in frame.items():
        try:
            columns.append(pa.array(_typed(column), from_pandas=True))
        except (pa.ArrowException, OverflowError):  # cells of several types
            columns.append(pa.array(_typed(as_written(column))))
    pq.write_table(pa.table(columns, list(frame.columns)), file)


def _write_json_lines(frame: pd.DataFrame, file: IO[bytes]) -> None:
    columns = [map(_plain, _typed(column)) for _, column in frame.items()]
    for row in zip(*columns, strict=True):
        record = dict(zip(frame.columns, row, strict=True))
        file.write(json.dumps(record, ensure_ascii=False, default=spell).encode() + b"\n")


def _plain(cell: Any) -> Any:
    """The cell in Python's own types, and None if it is missing."""
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if isinstance(cell, float) and math.isinf(cell):
        return str(cell)
    return None if not isinstance(cell, list | dict) and pd.isna(cell) else cell


def _write_excel(frame: pd.DataFrame, file: IO[bytes]) -> None:
    for name, column in frame.items():
        if (
            not is_number(column)
            and as_written(column).str.len().max() > _excel.MOST_CELL_CHARACTERS
        ):
            raise InputError(
                f"Column {quote(name)} has a cell longer than the {_excel.MOST_CELL_CHARACTERS:,} "
                "characters that a workbook can hold. Use .csv or .parquet."
            )
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("data")
    page.append([_text_cell(page, name) for name in frame.columns])
    for row in zip(*(_excel_values(column) for _, column in frame.items()), strict=True):
        page.append([_excel_cell(page, cell) for cell in row])
    book.save(file)


def _excel_values(column: pd.Series) -> Iterator[Any]:
    """A workbook has a type for each cell, so a number among gaps or stray words stays one."""
    column = _typed(column)
    if column.dtype != "str":
        return map(_plain, column)
    text = as_written(column)
    numeric = matches(text, _PLAIN_NUMBER)
    if not (numeric | is_among(text, NO_AMOUNT)).all():  # these may be ids
        numeric &= matches(text, "-.*")
    return (
        float(cell)
        if number and spell(float(cell)) == cell and len(cell) <= _EXCEL_DIGITS
        else cell or None
        for cell, number in zip(text, numeric, strict=True)
    )


def _excel_cell(page: Any, cell: Any) -> Any:
    match cell:
        case None | bool() | float():
            return cell
        case int() | Decimal() if len(str(abs(cell))) <= _EXCEL_DIGITS:
            return cell
        case datetime() | date() | time() if getattr(cell, "tzinfo", None) is None:
            return cell
    return _text_cell(page, spell(cell))


def _text_cell(page: Any, text: str) -> Any:
    # A workbook cannot hold control characters, but has this spelling for them.
    legal = re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", lambda c: f"_x{ord(c[0]):04X}_", text)
    cell = WriteOnlyCell(page, legal)
    cell.data_type = "s"  # never a formula, whatever it starts with
    cell.quotePrefix = re.match(_FORMULA, text) is not None  # nor after it is edited
    return cell


_WRITERS: dict[str, Callable[[pd.DataFrame, Any], None]] = {
    ".csv": _write_delimited,
    ".tsv": lambda frame, file: _write_delimited(frame, file, "\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}
