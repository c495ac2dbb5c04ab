"""Find the columns that merely name the source or the row. No rule may lean on them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._data.kinds import Kind, as_days, as_number


def identifying_columns(
    X: pd.DataFrame, kinds: Mapping[str, Kind], sources: NDArray[np.intp]
) -> list[str]:
    # Pairs of rows from one source: a real feature differs within some of them.
    order = np.argsort(sources, kind="stable")
    same = np.flatnonzero(np.diff(sources[order]) == 0)
    same = same[:: max(1, len(same) // 2_000)]
    first, second = X.iloc[order[same]], X.iloc[order[same + 1]]
    return [
        name
        for name, kind in kinds.items()
        if kind != "ignored"
        and (
            _names_source(X[name], first[name], second[name], sources)
            or _names_row(X[name], kind, sources)
        )
    ]


def _names_source(column: pd.Series, first: pd.Series, second: pd.Series, sources: NDArray) -> bool:
    if len(first) < 10 or not first.array.equals(second.array):
        return False
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return len(values) > 1 and len(np.unique(sources * len(values) + codes)) == len(set(sources))


def _names_row(column: pd.Series, kind: Kind, sources: NDArray) -> bool:
    """Whether it counts the rows, or is a serial number or time that runs source by source."""
    if kind not in ("number", "date"):
        return False
    head = as_number(column.iloc[:100]) if kind == "number" else np.zeros(1)
    if (head != np.round(head)).any():
        return False
    values = as_number(column) if kind == "number" else as_days(column)
    distinct = len(pd.unique(values))
    if len(values) < 30 or distinct < 0.9 * len(values):
        return False
    if kind == "number" and distinct == len(values) and np.ptp(values) < 1.2 * len(values):
        return True
    changes = np.count_nonzero(np.diff(sources[np.argsort(values)]))
    by_chance = len(values) * (1 - np.sum((np.bincount(sources) / len(values)) ** 2))
    return bool(changes < 0.2 * by_chance)
