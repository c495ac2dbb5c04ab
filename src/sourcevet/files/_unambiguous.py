"""Respell the cells whose meaning hung on their file, so that they keep it in any other."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sourcevet._table.cells import is_text, may_hold_text
from sourcevet._table.dates import parse_dates
from sourcevet._table.notation import read_numbers
from sourcevet._table.numbers import parse_numbers
from sourcevet.files._context import Context


def unambiguous(values: pd.DataFrame, read: pd.DataFrame) -> pd.DataFrame:
    """`values` as they came, but for cells such as 1,5, 1.234 for 1234, and 01/02/24.

    Those take the value that was `read`, with a decimal point or as an ISO date.
    """
    changed = {}
    for name, meant in read.items():
        if name in values and may_hold_text(values[name]) and meant.dtype.kind in "fM":
            respell = _dates if meant.dtype.kind == "M" else _numbers
            rows, text = respell(values[name], meant.to_numpy())
            if rows.any():
                column = values[name].astype("str" if is_text(values[name]) else object).copy()
                column.iloc[np.flatnonzero(rows)] = text
                changed[name] = column
    return values.assign(**changed) if changed else values


def thousands(context: Context, names: Iterable[str]) -> pd.DataFrame:
    """In columns of numbers that were not audited, the values of 1.234 where it means 1234."""
    values, found = context.stack.values, {}
    for name in () if context.writers.use_points else names:
        if may_hold_text(values[name]) and (open := parse_numbers(values[name]).marks() == 2).any():
            numbers = read_numbers(values[name], context.writers)
            if not numbers.stray.any():
                found[name] = np.where(open, numbers.values, np.nan)
    return pd.DataFrame(found, values.index)


def _numbers(column: pd.Series, meant: NDArray[np.float64]) -> tuple[NDArray[np.bool_], list[str]]:
    alone = parse_numbers(column)
    read = ~np.isnan(meant) & ~np.isnan(alone.values)
    units = np.array(alone.names, object)[0 if alone.units is None else alone.units]
    units = np.broadcast_to(units, len(meant))
    percent = read & (units == "%")
    if percent.any() and (read & ~percent).any():  # each kind of cell set the other's scale
        rows, units = read, np.full(len(meant), "")
    else:
        meant = np.where(percent, (100 * np.where(percent, meant, 0)).round(10), meant)
        differs = read & (meant != alone.values)
        if not (alone.has_commas or differs.any()):
            return differs, []
        marks = alone.marks()
        rows = read & ((marks < 0) | (differs & (marks == 2)))
    digits = pa.array(meant[rows]).cast(pa.string()).to_pylist()
    return rows, [f"{n} {unit}".strip() for n, unit in zip(digits, units[rows], strict=True)]


def _dates(column: pd.Series, meant: NDArray[np.datetime64]) -> tuple[NDArray[np.bool_], list[str]]:
    rows = ~np.isnat(meant) & (not parse_dates(column).exact)
    return rows, pd.Series(meant[rows]).astype(str).tolist()
