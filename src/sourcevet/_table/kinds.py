"""Decide what kind of values each column holds, and read a column as its kind."""

from __future__ import annotations

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from sourcevet._errors import InputError
from sourcevet._table.dates import may_hold_dates
from sourcevet._table.notation import read_dates, read_numbers
from sourcevet._table.rows import Features
from sourcevet._wording import listing, quote

Kind = Literal["number", "category", "date", "text", "ignored"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_EPOCH = np.datetime64("1970-01-01")


def column_kinds(X: Features, given: Mapping[str, Kind] | None = None) -> dict[str, Kind]:
    """The kind of each column: as `given`, or else inferred. A sparse matrix has no entries."""
    if not isinstance(X, pd.DataFrame):
        return {}
    given = {str(name): kind for name, kind in (given or {}).items()}
    for name, kind in given.items():
        if name not in X.columns:
            close = get_close_matches(name, list(X.columns), 1)
            hint = f"Did you mean {quote(close[0])}?" if close else f"Use {listing(X.columns)}."
            raise InputError(f"`kinds` names {quote(name)}, which is not a feature. {hint}")
        if kind not in KINDS:
            raise InputError(f"{quote(kind)} is not a kind. Use one of {listing(KINDS)}.")
    return {name: given.get(name) or infer_kind(X[name]) for name in X.columns}


def infer_kind(column: pd.Series) -> Kind:
    if types.is_complex_dtype(column):
        raise InputError(f"Complex data not supported: split column {quote(column.name)} in two.")
    if isinstance(column.dtype, pd.CategoricalDtype) or types.is_bool_dtype(column):
        return "category"
    if types.is_numeric_dtype(column) or types.is_timedelta64_dtype(column):
        return "number"
    values = column.dropna()
    if values.empty:
        return "ignored"
    if types.infer_dtype(values) in ("datetime64", "datetime", "date"):
        return "date"
    if types.is_list_like(values.iloc[0]):
        raise InputError(
            f"Column {quote(column.name)} holds lists, but each argument must be a string or a "
            "number. Spread it over one column for each entry."
        )
    counts = as_text(values).value_counts(sort=False)
    distinct = pd.Series(counts.index)
    # A stray word among numbers must not turn the column into thousands of categories.
    numbers = np.isfinite(as_number(distinct))
    if counts[numbers].sum() >= 0.9 * len(values) or numbers.sum() >= 9 * (~numbers).sum():
        return "number"
    if may_hold_dates(distinct) and np.isfinite(as_days(distinct)).mean() >= 0.9:
        return "date"
    return kind_of_words(counts)


def kind_of_words(counts: pd.Series) -> Kind:
    """The kind of a column of neither numbers nor dates, from how often each text occurs."""
    distinct = counts.index.to_series()
    # Scripts that are written without spaces count a word for each character.
    words = distinct.str.count("\\s+|[\u0e00-\u0e7f\u3040-\u9fff]").mean() + 1
    repeats = counts.sum() / len(distinct)
    if len(distinct) > 30 and (words >= 3 or (words >= 1.5 and repeats < 3)):
        return "text"
    return "ignored" if len(distinct) > 30 and repeats < 1.1 else "category"


def as_number(column: pd.Series) -> NDArray[np.float64]:
    """Floats, with NaN for whatever is not surely a number. Durations are in days."""
    if types.is_timedelta64_dtype(column):
        column = column / pd.Timedelta(days=1)
    elif not types.is_numeric_dtype(column):
        numbers = read_numbers(column)
        return np.where(numbers.unsure, np.nan, numbers.values)
    return column.to_numpy(np.float64, na_value=np.nan)


def as_days(column: pd.Series) -> NDArray[np.float64]:
    """Days since 1970, with NaN for whatever is not surely a date."""
    dates = read_dates(column)
    return np.where(dates.unsure, np.nan, (dates.values - _EPOCH) / np.timedelta64(1, "D"))


def as_text(column: pd.Series) -> pd.Series:
    """Strings, with 1 and 1.0 alike: one missing value turns a column of integers into floats."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str")
    codes, values = pd.factorize(column)
    names = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values.tolist()]
    return pd.Series(pd.array(names, dtype="str").take(codes, allow_fill=True), index=column.index)
