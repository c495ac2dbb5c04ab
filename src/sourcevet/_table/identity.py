"""Tell which rows describe one thing, looking past the columns that only number them."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.hashing import row_hashes
from sourcevet._table.kinds import Kind, as_number, column_kinds
from sourcevet._table.rows import Features

_ID_NAME = re.compile(r"(^|[\W_])(?i:id|key)$|[a-z]I[Dd]$|^(?i:index|row|no\.?|#|unnamed: \d+)$")


def feature_kinds(X: Features, given: Mapping[str, Kind] | None) -> dict[str, Kind]:
    """As `column_kinds`, but serial numbers are ignored: in a sorted file they leak the label."""
    kinds = column_kinds(X, given)
    for name, kind in kinds.items():
        if kind == "number" and name not in (given or {}) and _is_serial(X, name):
            kinds[name] = "ignored"
    return kinds


def _is_serial(X: pd.DataFrame, name: str) -> bool:
    """Named like an id, and a different whole number for nearly every different row."""
    if not _ID_NAME.search(name):
        return False
    values = pd.Series(as_number(X[name])).dropna()
    rows = len(pd.unique(row_hashes(X)))
    return bool((values % 1 == 0).all() and values.nunique() > max(30, 0.9 * rows))


def identical_rows(X: Features, kinds: dict[str, Kind]) -> NDArray[np.intp]:
    """A code for each row, equal where the features in use are equal."""
    ignored = [name for name, kind in kinds.items() if kind == "ignored"]
    used = X.drop(columns=ignored) if isinstance(X, pd.DataFrame) else X
    return pd.factorize(row_hashes(used))[0]


def could_coincide(X: Features, kinds: dict[str, Kind], twins: NDArray[np.intp]) -> bool:
    """Whether chance explains the identical rows: independent columns would give a tenth as many.

    It decides whether such rows are separate cases or copies. Text and sparse rows never coincide.
    """
    if not isinstance(X, pd.DataFrame) or "text" in kinds.values():
        return False
    group = np.bincount(twins).astype(float)
    observed, chance = group @ (group - 1) / len(twins) ** 2, 1.0
    for name in (name for name, kind in kinds.items() if kind != "ignored"):
        shares = X[name].value_counts(normalize=True, dropna=False).to_numpy(float)
        chance *= shares @ shares
        if kinds[name] == "number":
            # Measurements are finer than the values seen, by about the ratio of their gaps.
            values = as_number(X[name])
            gaps = np.diff(np.unique(values[np.isfinite(values)]))
            chance *= gaps.min() / np.median(gaps) if len(gaps) > 30 else 1.0
        if chance < observed / 10:
            return False
    return True
