"""Write a table in the format that its extension names. No cell is ever run as a formula."""

from __future__ import annotations

import gzip
import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sourcevet._errors import InputError
from sourcevet._table.cells import spell
from sourcevet.files import _workbook, _written
from sourcevet.files._formulas import guarded
from sourcevet.files._output import atomic
from sourcevet.files._paths import PathLike, extension
from sourcevet.files._written import TEXT, as_arrow, joined, typed, where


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
    if kind == ".xlsx" and (shape[0] >= _workbook.MOST_ROWS or shape[1] > _workbook.MOST_COLUMNS):
        raise InputError(
            f"{path} cannot hold {shape[0]:,} rows by {shape[1]:,} columns: a workbook has at most "
            f"{_workbook.MOST_ROWS - 1:,} by {_workbook.MOST_COLUMNS:,}. Use .csv or .parquet."
        )


def _write_delimited(frame: pd.DataFrame, file: IO[bytes], separator: str = ",") -> None:
    def field(column: pd.Series) -> pa.Array:
        cells = as_arrow(column)
        if (text := _written.spelled_numbers(cells)) is None:
            text = guarded(_spelled(cells, column))
            text = where(pc.match_substring_regex(text, f'["\r\n{separator}]'), text, _quoted)
        if frame.shape[1] == 1:  # an empty line would be no row
            return where(pc.equal(text.fill_null(""), ""), text.fill_null(""), _quoted)
        return text.fill_null("")

    names = field(pd.Series(frame.columns, dtype="str")).tolist()
    file.write(f"{separator.join(names)}\n".encode())
    for rows in _written.batches(frame):
        fields = [field(column) for _, column in frame[rows].items()]
        file.write(_written.as_bytes(joined(joined(*fields, between=separator), "\n")))


def _quoted(text: pa.Array) -> pa.Array:
    return joined('"', pc.replace_substring(text, '"', '""'), '"')


def _spelled(cells: pa.Array, column: pd.Series) -> pa.Array:
    """Any cells but numbers, as text. Dates, which mostly all differ, are spelled by Arrow."""
    if _written.is_string(cells):
        return cells.cast(TEXT)
    if pa.types.is_date(cells.type) or getattr(cells.type, "tz", "") is None:
        return pc.replace_substring_regex(cells.cast(TEXT), r"( 00:00:00)?\.0+$| 00:00:00$", "")
    if pa.types.is_nested(cells.type):
        column = pd.Series(cells.tolist(), dtype=object)
    return _written.as_text(column)


def _write_parquet(frame: pd.DataFrame, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    columns = [typed(as_arrow(column)) for _, column in frame.items()]
    pq.write_table(pa.table(columns, list(frame.columns)), file)


def _write_json_lines(frame: pd.DataFrame, file: IO[bytes]) -> None:
    # Whether text is numbers is a matter of the whole column.
    columns = {name: _json_values(column) for name, column in frame.items()}
    for rows in _written.batches(frame):
        pairs = [joined(f"{_json(name)}: ", values[rows]) for name, values in columns.items()]
        file.write(_written.as_bytes(joined("{", joined(*pairs, between=", "), "}\n")))


def _json_values(column: pd.Series) -> pa.Array:
    cells = typed(came := as_arrow(column))
    if _written.is_string(came) and pa.types.is_floating(cells.type):  # JSON as it stands
        text = pc.if_else(cells.is_valid(), came.cast(TEXT), None)
    elif (text := _written.spelled_numbers(cells)) is not None:
        text = where(pc.ends_with(text, "inf"), text, _quoted)
    elif pa.types.is_boolean(cells.type):
        text = cells.cast(TEXT)
    elif column.dtype == object or pa.types.is_nested(cells.type):  # each cell keeps its own type
        text = pa.array(map(_json, column.tolist()), TEXT)
    else:
        text = _spelled(cells, column)
        special = pc.match_substring_regex(text, r'["\\\x00-\x1f]')
        escaped = where(special, text, lambda some: [_json(each)[1:-1] for each in some.tolist()])
        text = joined('"', escaped, '"')
    return text.fill_null("null")


def _json(cell: Any) -> str:
    return _ENCODER.encode(_strict(cell))


def _strict(cell: Any) -> Any:
    """JSON has no NaN and no infinity."""
    match cell:
        case float():
            return cell if math.isfinite(cell) else None if math.isnan(cell) else str(cell)
        case str() | int():
            return cell
        case np.ndarray() | np.number() | np.bool_():
            return _strict(cell.tolist())
        case list() | tuple():
            return list(map(_strict, cell))
        case set() | frozenset():
            return _strict(sorted(cell, key=str))
        case dict():
            return {spell(name): _strict(value) for name, value in cell.items()}
    return None if pd.isna(cell) else spell(cell)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_WRITERS: dict[str, Callable[[pd.DataFrame, Any], None]] = {
    ".csv": _write_delimited,
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _workbook.write_workbook,
}
