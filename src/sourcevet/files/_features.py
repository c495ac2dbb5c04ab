"""Decide what each column holds, by a vote of the sources, and read it as that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.kinds import Kind, infer_kind
from sourcevet._wording import count, quote
from sourcevet.files import _dates, _limits, _numbers
from sourcevet.files._cells import MISSING, NO_AMOUNT, distinct, is_among, is_nested, spell
from sourcevet.files._habits import Context
from sourcevet.files._spellings import unify

_FEW_VALUES = 20


class Features(NamedTuple):
    """`numbers` are not in `X` yet: 1,234 is settled for all columns of a file together."""

    X: dict[str, pd.Series]
    numbers: dict[str, _numbers.Numbers]
    kinds: dict[str, Kind]
    notes: list[str]

    def frame(self, values: Mapping[str, NDArray[np.float64]], rows: int) -> pd.DataFrame:
        columns = {
            name: values[name] if name in self.numbers else self.X[name] for name in self.kinds
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(rows))


def read_features(
    values: pd.DataFrame,
    given: Mapping[str, Kind],
    context: Context,
    levels: Mapping[str, Sequence[str]] | None = None,
) -> Features:
    found = Features({}, {}, {}, [])
    for name, column in values.items():
        kind = given.get(name)
        if kind is None and is_nested(column):
            kind = "ignored"
            found.notes.append(f"Column {quote(name)} holds lists or objects, and is left out.")
        if kind in (None, "number", "date") and _add_amounts(found, column, kind, context):
            continue
        kind = kind or _kind_of_words(column)
        found.kinds[name] = kind
        if kind == "category":
            found.X[name] = unify(column, context.sources, (levels or {}).get(name, ()))[0]
        else:
            found.X[name] = _as_text(column)
    return found


def _add_amounts(found: Features, column: pd.Series, kind: Kind | None, context: Context) -> bool:
    """Add the column as numbers or dates, if it is to be or the sources show that it is."""
    name, numbers = column.name, _numbers.read_numbers(column, context)
    read = ~np.isnan(numbers.values)
    stray = strays(column, read)
    if kind == "date" or (kind is None and stray.any()):
        dates, serials = _dates.read_dates(column), _dates.from_serials(numbers.values)
        dated = dates.read | ~np.isnat(serials)
        undated = (read | stray) & ~dated
        if kind or (dates.read.sum() > 0.1 * dated.sum() and carries(dated, undated, context)):
            moments = np.where(dates.read, _dates.settle(name, dates, context), serials)
            found.X[name], found.kinds[name] = pd.Series(moments), "date"
            found.notes.extend(stray_note(column, undated, "date", context))
            return True
    if not (kind or carries(read, stray, context, numbers.values)):
        return False
    found.numbers[name], found.kinds[name] = numbers, "number"
    found.notes.extend(stray_note(column, stray, "number", context))
    return True


def strays(column: pd.Series, read: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The cells that were not `read`, and do not stand for a missing value either."""
    stray = ~read
    if stray.any():
        codes, text = distinct(column[stray])
        stray[~read] = ~is_among(text, NO_AMOUNT)[codes]
    return stray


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


def stray_note(column: pd.Series, stray: NDArray, kind: str, context: Context) -> list[str]:
    if not stray.any():
        return []
    first = int(stray.argmax())
    return [
        f"Column {quote(column.name)} has {count(int(stray.sum()), 'cell')} without a {kind}, "
        f"read as missing. The first is {quote(spell(column.iloc[first]))}, at "
        f"{context.stack.place(first)}."
    ]


def _as_text(column: pd.Series) -> pd.Series:
    codes, text = distinct(column)
    if not text.str.isascii().all():
        text = text.str.normalize("NFC").str.replace("\xa0", " ")
    return pd.Series(text.mask(is_among(text, MISSING)).array.take(codes))


def _kind_of_words(column: pd.Series) -> Kind:
    text = _as_text(column).dropna().rename(column.name)
    if 0 < text.nunique() <= _FEW_VALUES:
        return "category"
    kind = infer_kind(text)
    return kind if kind in ("text", "ignored") else "category"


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
