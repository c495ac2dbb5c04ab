"""Hashes of rows. They stand in for random numbers, so no answer depends on the rows' order."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.rows import Features

Hashes = NDArray[np.uint64]


def mix(values: NDArray, salt: int = 0) -> Hashes:
    """Scramble whole numbers, differently for each salt."""
    offset = pd.util.hash_array(np.array([salt + 1], dtype=np.uint64))
    return pd.util.hash_array(values.astype(np.uint64, copy=False) + offset)


def uniform(hashes: Hashes) -> NDArray[np.float64]:
    """The hashes as numbers in [0, 1)."""
    return (hashes >> np.uint64(11)).astype(np.int64) / 2.0**53


def column_hashes(column: pd.Series) -> Hashes:
    if pd.api.types.is_signed_integer_dtype(column):
        return mix(column.to_numpy(np.int64, na_value=-(2**63)))
    codes, values = pd.factorize(column)
    texts = list(map(str, values)) if values.dtype == object else values.astype(str)
    hashes = pd.util.hash_array(np.asarray(texts, dtype=object), categorize=False)
    return np.append(hashes, np.uint64(0))[codes]


def value_hashes(column: pd.Series) -> Hashes:
    """As `column_hashes`, but quick on measurements and times, and for cells of any type."""
    if column.dtype.kind == "f":
        return mix(_bits(column.to_numpy(np.float64, na_value=np.nan)))
    if column.dtype.kind in "mM" and not isinstance(column.dtype, pd.ArrowDtype):
        return mix(column.array.view("i8"))
    try:
        return column_hashes(column)
    except TypeError:  # lists
        return column_hashes(column.map(str))


def occurrences(group: NDArray, *by: NDArray) -> NDArray[np.intp]:
    """Number the rows of each group from 0, in the order of the keys `by`."""
    turn = np.zeros(len(group), np.intp)
    at = np.flatnonzero(pd.Series(group).duplicated(keep=False))
    at = at[np.lexsort([key[at] for key in (*by[::-1], group)])]
    turn[at] = np.arange(len(at)) - np.searchsorted(group[at], group[at])
    return turn


def row_hashes(X: Features) -> Hashes:
    """Equal for rows whose features are equal."""
    if not isinstance(X, pd.DataFrame):
        cells = mix(_bits(X.data) ^ mix(X.indices)) * (X.data != 0)
        return mix(np.diff(np.append(np.uint64(0), cells.cumsum())[X.indptr]))
    multipliers = mix(np.arange(X.shape[1])) | np.uint64(1)
    numeric = np.array([dtype.kind in "fiub" for dtype in X.dtypes], dtype=bool)
    total = np.zeros(len(X), dtype=np.uint64)
    numbers = X.loc[:, numeric].to_numpy(np.float64, na_value=np.nan)
    step = max(1, 50_000 // max(1, numbers.shape[1]))  # pieces that stay in the processor's cache
    for start in range(0, len(X), step):
        total[start : start + step] = _bits(numbers[start : start + step]) @ multipliers[numeric]
    for position in np.flatnonzero(~numeric):
        column = X.iloc[:, position]
        if column.dtype == object:
            column = column.map(str, na_action="ignore")  # cells need not be hashable
        total += column_hashes(column) * multipliers[position]
    return mix(total)


def _bits(values: NDArray) -> Hashes:
    bits = np.add(values.real, 0.0, dtype=np.float64).view(np.uint64)  # adding turns -0.0 into 0.0
    bits ^= bits >> np.uint64(32)  # round numbers differ only in their high bits
    return bits
