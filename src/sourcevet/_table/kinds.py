"""Decide what kind of values each column holds, and read it as that, in files and frames alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from sourcevet._errors import InputError
from sourcevet._table.cells import as_words, is_number
from sourcevet._table.dates import may_hold_dates
from sourcevet._table.notation import Notation, Reading, Writers, read_dates, read_numbers
from sourcevet._table.numbers import plain_numbers
from sourcevet._table.rows import Features
from sourcevet._wording import did_you_mean, listing, quote

Kind = Literal["number", "category", "date", "text", "ignored"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_EPOCH = np.datetime64("1970-01-01")
_MOST_NUMBERED_LEVELS = 20


class Column(NamedTuple):
    """A column's kind and values. Numbers and dates also have the `reading` that gave them."""

    kind: Kind
    values: NDArray | pd.Series
    reading: Reading | None = None


def column_kinds(
    X: Features, given: Mapping[str, Kind] | None = None, sources: NDArray[np.intp] | None = None
) -> dict[str, Kind]:
    """The kind of each column: as `given`, or else inferred. A sparse matrix has no entries."""
    if not isinstance(X, pd.DataFrame):
        return {}
    given = {str(name): kind for name, kind in (given or {}).items()}
    for name, kind in given.items():
        if name not in X.columns:
            hint = did_you_mean(name, X.columns) or f" Use {listing(X.columns)}."
            raise InputError(f"`kinds` names {quote(name)}, which is not a feature.{hint}")
        check_kind(kind)
    return {name: given.get(name) or infer_kind(X[name], sources) for name in X.columns}


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"{quote(kind)} is not a kind. Use one of {listing(KINDS)}.")


def infer_kind(column: pd.Series, sources: NDArray[np.intp] | None = None) -> Kind:
    """The kind of a frame's column: as its type declares, or else as `read_column` finds."""
    if types.is_complex_dtype(column):
        raise InputError(f"Complex data not supported: split column {quote(column.name)} in two.")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if not (filled := pd.notna(column.array)).any():
        return "ignored"
    if is_number(column):
        return "number"
    if types.is_list_like(column.iloc[filled.argmax()]):
        raise InputError(
            f"Column {quote(column.name)} holds lists, but each argument must be a string or a "
            "number. Spread it over one column for each entry."
        )
    return read_column(column, sources=sources).kind


def read_column(
    column: pd.Series,
    kind: Kind | None = None,
    sources: NDArray[np.intp] | None = None,
    writers: Writers | None = None,
    learned: Notation | None = None,
) -> Column:
    """A column read as its `kind`, or else as the first of date, number and words that fits.

    `sources` holds a code from 0 for each row. Only a file has `writers`.
    """
    plain = plain_numbers(column) if kind in (None, "number") else None
    if kind == "date" or (kind is None and not plain and may_hold_dates(column)):
        dates = read_dates(column, writers, learned)
        if kind or _fits(dates, sources):
            return Column("date", dates.values, dates)
    if kind in (None, "number"):
        flags = kind and types.is_bool_dtype(column)
        numbers = read_numbers(
            column.astype("Float64") if flags else column, writers, learned, plain
        )
        if kind or _fits(numbers, sources):
            return Column("number", numbers.values, numbers)
    words = as_words(column).str.replace("\xa0", " ")
    return Column(kind or _kind_of_words(words.value_counts(sort=False)), words)


def _fits(reading: Reading, sources: NDArray[np.intp] | None) -> bool:
    """Whether the column holds numbers, or dates, as this `reading` takes it to."""
    if reading.writers.place is None and np.sum(reading.unsure) > reading.read.sum() / 10:
        return False  # a frame has no option to settle 01/02/2024, so its words are kept
    if sources_agree(reading, np.zeros(len(reading.read), np.intp) if sources is None else sources):
        return True
    # A few words, however frequent, must not turn measurements into thousands of categories.
    values = len(pd.unique(reading.values[reading.read]))
    if values <= _MOST_NUMBERED_LEVELS:
        return False
    return values >= 9 * as_words(reading.column[reading.stray]).nunique()


def sources_agree(reading: Reading, sources: NDArray[np.intp]) -> bool:
    """Whether half of the sources write only what was read, or mostly that if the values vary.

    So 1, 2, 3 and 'more' are categories, but 'not measured' among ages is a missing value.
    """
    if not reading.read.any() or not reading.stray.any():
        return bool(reading.read.any())
    good, bad = np.bincount(sources, reading.read), np.bincount(sources, reading.stray)
    filled = good + bad > 0
    if (bad == 0)[filled].mean() >= 0.5:
        return True
    values = reading.values[reading.read]
    varied = values.dtype.kind == "M" or len(pd.unique(values)) > _MOST_NUMBERED_LEVELS
    return varied and bool((good >= 3 * bad)[filled].mean() >= 0.5)


def _kind_of_words(counts: pd.Series) -> Kind:
    """The kind of a column of neither numbers nor dates, from how often each text occurs."""
    if len(counts) <= 30:
        return "category" if len(counts) else "ignored"
    # Scripts that are written without spaces count a word for each character.
    words = counts.index.to_series().str.count("\\s+|[\u0e00-\u0e7f\u3040-\u9fff]").mean() + 1
    repeats = counts.mean()
    if words >= 3 or (words >= 1.5 and repeats < 3):
        return "text"
    return "ignored" if repeats < 1.1 else "category"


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
