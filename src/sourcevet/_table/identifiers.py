"""Find the columns that merely name the source or the row. No rule may lean on them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.kinds import Kind, as_days, as_number, as_text

MOST_ROWS = 10_000


def identifying_columns(
    X: pd.DataFrame,
    kinds: Mapping[str, Kind],
    sources: NDArray[np.intp],
    label: NDArray | None = None,
) -> list[str]:
    """`label` is a number for each row. A column that follows it within sources is a real one."""
    found = []
    rows = np.random.default_rng(0).permutation(len(X))[:MOST_ROWS]
    X, sources, label = X.iloc[rows], sources[rows], None if label is None else label[rows]
    for name, kind in kinds.items():
        if kind == "ignored":
            continue
        if kind in ("number", "date"):
            values = as_number(X[name]) if kind == "number" else as_days(X[name])
        else:
            values = pd.factorize(as_text(X[name]))[0].astype(float)
        order = np.argsort(values, kind="stable")  # the rows are shuffled, so ties are too
        ordered, owners = np.nan_to_num(values[order], nan=np.inf), sources[order]
        distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        if distinct == 1:
            continue
        counts_rows = kind == "number" and _counts_rows(ordered, distinct, len(rows) < MOST_ROWS)
        if counts_rows or _constant_in_each(ordered, owners):
            found.append(name)
        elif kind != "text" and _runs_by_source(owners):
            ranks = np.argsort(order)
            if kind == "category" or label is None or not _follows(ranks, label, sources):
                found.append(name)
    return found


def _counts_rows(ordered: NDArray, distinct: int, all_rows: bool) -> bool:
    """Whole numbers that never repeat: with few gaps, or where a sample of others would repeat."""
    if len(ordered) < 30 or distinct < len(ordered) or (ordered != np.round(ordered)).any():
        return False
    return bool(ordered[-1] - ordered[0] < (1.2 if all_rows else len(ordered) / 20) * len(ordered))


def _constant_in_each(ordered: NDArray, owners: NDArray) -> bool:
    value_of = np.empty(owners.max() + 1)
    value_of[owners] = ordered
    spare_rows = len(owners) - np.count_nonzero(np.bincount(owners))
    return bool(spare_rows >= 10 and (value_of[owners] == ordered).all())


def _runs_by_source(owners: NDArray) -> bool:
    """Whether sorting by the column sorts by source, as with a batch number or a date."""
    shares = np.bincount(owners) / len(owners)
    by_chance = len(owners) * (1 - shares @ shares)
    # Of two sources, any column in another unit does.
    enough = np.count_nonzero(shares) > 2 and by_chance > 25
    return bool(enough and np.count_nonzero(np.diff(owners)) < 0.2 * by_chance)


def _follows(ranks: NDArray, label: NDArray, sources: NDArray) -> bool:
    both = pd.DataFrame({"ranks": ranks, "label": label})
    products = (both - both.groupby(sources).transform("mean")).prod(axis=1)
    return bool(abs(products.sum()) > 3 * np.sqrt((products**2).sum()))
