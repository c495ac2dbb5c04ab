"""Read the feature columns of files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sourcevet._table.cells import is_nested
from sourcevet._table.kinds import Kind, read_column
from sourcevet._table.notation import Notation
from sourcevet._wording import quote
from sourcevet.files import _limits
from sourcevet.files._context import Context
from sourcevet.files._spellings import unify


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
    X, kinds, found, notes = {}, {}, {}, []
    for name, column in values.items():
        kind = given.get(name)
        if kind is None and is_nested(column):
            kind = "ignored"
            notes.append(f"Column {quote(name)} holds lists or objects, and is left out.")
        learned, sources = (notations or {}).get(name), context.codes
        kinds[name], X[name], reading = read_column(column, kind, sources, context.writers, learned)
        if reading:
            notes.extend(reading.notes(strict=strict))
            found[name] = reading.notation
        elif kinds[name] == "category":
            X[name] = unify(column, sources, (levels or {}).get(name, ()))[0]
    return Features(pd.DataFrame(X, index=pd.RangeIndex(len(values))), kinds, found, notes)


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
