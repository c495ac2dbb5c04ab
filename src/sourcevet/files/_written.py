"""What the writers share: a column's type, and rows put together by Arrow, not cell by cell."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sourcevet._table.cells import as_written, contiguous, full

TEXT = pa.large_string()
_SHORTEST = r"-?(0|[1-9]\d*)\.(0|\d*[1-9])"  # no two of these are one number
_PLAIN_NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]\d\d)?"
SURE_DIGITS = 15  # any decimal this long survives as a float
_CELLS_AT_A_TIME = 2_000_000


def as_arrow(column: pd.Series) -> pa.Array:
    """The column in one type. Cells of several types become text, which holds any of them."""
    if column.dtype == object:
        column = column.map(_listed) if any(map(_is_tags, column.array)) else column
        if len(set(map(type, column.dropna().array))) > 1:
            return as_text(column)
    try:
        cells = contiguous(pa.array(column, from_pandas=True))
    except (pa.ArrowException, OverflowError):
        return as_text(column)
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def as_text(column: pd.Series) -> pa.Array:
    return contiguous(pa.array(as_written(column).mask(column.isna()), TEXT))


def is_string(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), TEXT)


def typed(cells: pa.Array) -> pa.Array:
    """Text from a CSV file as numbers, if all of it is numbers and none would lose a digit."""
    if not is_string(cells):
        return cells
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        if _all(cells, r"0|-?[1-9]\d*"):
            return cells.cast(pa.int64())
        if _all(cells, _SHORTEST):
            return _as_floats(cells)
        if not _all(cells, _PLAIN_NUMBER):
            return cells
        numbers = _as_floats(cells)
    except pa.ArrowInvalid:
        return cells
    # As ids, 1.1 and 1.10 are two.
    return numbers if pc.count_distinct(numbers) == pc.count_distinct(cells) else cells


def _all(text: pa.Array, pattern: str) -> bool:
    """Whether there are cells, and all match. Most columns that do not show it at once."""
    return not full(text[:100], pattern).false_count and bool(pc.all(full(text, pattern)).as_py())


def _as_floats(text: pa.Array) -> pa.Array:
    numbers = text.cast(pa.float64())
    long = text.filter(pc.greater(pc.binary_length(text), SURE_DIGITS))
    changed = long.filter(pc.not_equal(long.cast(pa.float64()).cast(TEXT), long))
    if all(Decimal(each) == Decimal(repr(float(each))) for each in changed.tolist()):
        return numbers
    # Long ids beside the 17.0 that pandas writes in a column with gaps. A true fraction raises.
    return pc.replace_substring_regex(text, r"\.0+$", "").cast(pa.int64())


def spelled_numbers(cells: pa.Array) -> pa.Array | None:
    """The shortest digits that read back the same, or None if the cells are not numbers."""
    if pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type):
        return cells.cast(TEXT)
    if not pa.types.is_floating(cells.type):
        return None
    cells = cells.cast(pa.float32()) if cells.type == pa.float16() else cells
    text = pc.if_else(pc.is_nan(cells), None, cells).cast(TEXT)
    whole = pc.equal(cells, pc.floor(cells))
    return where(whole, text, lambda some: pc.replace_substring_regex(some, r"^(-?\d+)$", r"\1.0"))


def where(chosen: pa.Array, text: pa.Array, change: Callable[[pa.Array], Any]) -> pa.Array:
    """Change the `chosen` cells, and spend no time on the others."""
    chosen = chosen.fill_null(False)
    if not chosen.true_count:
        return text
    return pc.replace_with_mask(text, chosen, pa.array(change(text.filter(chosen)), text.type))


def joined(*parts: pa.Array | str, between: str = "") -> pa.Array:
    """The parts side by side in each row, or null where one of them is."""
    texts = (pa.scalar(p, TEXT) if isinstance(p, str) else p.cast(TEXT) for p in (*parts, between))
    return pc.binary_join_element_wise(*texts)


def as_bytes(lines: pa.Array) -> pa.Buffer:
    whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(whole, pa.scalar("", TEXT))[0].as_buffer()


def batches(frame: pd.DataFrame) -> Iterator[slice]:
    """Few enough rows at a time that their text takes little memory."""
    step = max(1, _CELLS_AT_A_TIME // max(1, frame.shape[1]))
    return (slice(at, min(at + step, len(frame))) for at in range(0, len(frame), step))


def _is_tags(cell: Any) -> bool:
    return isinstance(cell, tuple | set | frozenset | np.ndarray)


def _listed(cell: Any) -> Any:
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    return list(cell) if isinstance(cell, tuple) else cell
