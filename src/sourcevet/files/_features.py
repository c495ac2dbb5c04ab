"""Decide what each column holds, by a vote of the sources, and read it as that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.cells import MISSING, distinct, is_among, is_nested
from sourcevet._table.dates import may_hold_dates
from sourcevet._table.kinds import Kind, kind_of_words
from sourcevet._table.notation import Notation, Reading, read_dates, read_numbers
from sourcevet._table.numbers import plain_numbers
from sourcevet._wording import quote
from sourcevet.files import _limits
from sourcevet.files._habits import Context
from sourcevet.files._spellings import unify

_FEW_VALUES = 20


class Features(NamedTuple):
    X: pd.DataFrame
    kinds: dict[str, Kind]
    notations: dict[str, Notation]
    notes: list[str]


def read_features(
    values: pd.DataFrame,
    given: Mapping[str, Kind],
    context: Context,
    levels: Mapping[str, Sequence[str]] | None = None,
    notations: Mapping[str, Notation] | None = None,
    *,
    strict: bool = False,
) -> Features:
    """Read each column as its `given` kind, and as the `levels` and `notations` learned before.

    If `strict`, a column that is mostly in another unit is refused.
    """
    X, found = {}, Features(pd.DataFrame(), {}, {}, [])
    for name, column in values.items():
        kind = given.get(name)
        if kind is None and is_nested(column):
            kind = "ignored"
            found.notes.append(f"Column {quote(name)} holds lists or objects, and is left out.")
        if reading := _as_amounts(column, kind, context, (notations or {}).get(name)):
            found.notes.extend(reading.notes(strict=strict))
            X[name], found.notations[name] = reading.values, reading.notation
            found.kinds[name] = "date" if reading.values.dtype.kind == "M" else "number"
            continue
        found.kinds[name] = kind = kind or _kind_of_words(column)
        if kind == "category":
            X[name] = unify(column, context.sources, (levels or {}).get(name, ()))[0]
        else:
            X[name] = _as_text(column)
    return found._replace(X=pd.DataFrame(X, index=pd.RangeIndex(len(values))))


def _as_amounts(
    column: pd.Series, kind: Kind | None, context: Context, learned: Notation | None
) -> Reading | None:
    """The column as numbers or dates, if it is to be or the sources show that it is."""
    plain = plain_numbers(column) if kind in (None, "number") else None
    if kind == "date" or (kind is None and not plain and may_hold_dates(column)):
        dates = read_dates(column, context.writers, learned)
        if kind or carries(dates.read, dates.stray, context):
            return dates
    if kind in (None, "number"):
        numbers = read_numbers(column, context.writers, learned, plain)
        if kind or (
            numbers.read.any() and carries(numbers.read, numbers.stray, context, numbers.values)
        ):
            return numbers
    return None


def carries(
    read: NDArray[np.bool_],
    stray: NDArray[np.bool_],
    context: Context,
    values: NDArray | None = None,
) -> bool:
    """Whether a reading of a column stands, in spite of its `stray` cells.

    It does if half of the sources have none. Where most have some, it stands only over many
    different `values`: 1, 2, 3 and 'more' are categories, but 'not measured' among ages is a gap.
    """
    if not read.any() or not stray.any():
        return bool(read.any())
    good, bad = (np.bincount(context.sources, each * context.times) for each in (read, stray))
    if ((good > 0) & (bad == 0)).sum() >= (good + bad > 0).sum() / 2:
        return True
    varied = values is None or len(pd.unique(values[read])) > _FEW_VALUES
    return varied and bool((good >= 3 * bad)[good + bad > 0].mean() >= 0.5)


def _as_text(column: pd.Series) -> pd.Series:
    codes, text = distinct(column)
    if not text.str.isascii().all():
        text = text.str.normalize("NFC").str.replace("\xa0", " ")
    return pd.Series(text.mask(is_among(text, MISSING)).array.take(codes))


def _kind_of_words(column: pd.Series) -> Kind:
    text = _as_text(column).dropna().rename(column.name)
    return kind_of_words(text.value_counts(sort=False)) if len(text) else "ignored"


def spread(values: pd.DataFrame) -> pd.DataFrame:
    """Give lists of numbers of one length, such as embeddings, a column for each entry."""
    if not any(is_nested(column) for _, column in values.items()):
        return values
    parts = [_entries(column) if is_nested(column) else column for _, column in values.items()]
    whole = pd.concat(parts, axis="columns")
    _limits.check_shape("The input, with its lists spread out,", *whole.shape)
    return values if whole.columns.has_duplicates else whole


def _entries(column: pd.Series) -> pd.DataFrame | pd.Series:
    cells = column.dropna()
    try:
        entries = np.array(list(cells.to_numpy()), np.float64)
    except (TypeError, ValueError, OverflowError):
        return column
    if entries.ndim != 2 or not entries.size:
        return column
    _limits.check_shape(f"Column {quote(column.name)}", len(column), entries.shape[1])
    names = [f"{column.name}[{at}]" for at in range(entries.shape[1])]
    return pd.DataFrame(entries, cells.index, names).reindex(column.index)
