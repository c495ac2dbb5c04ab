"""Whether identical rows are copies of one thing, or separate cases that coincide.

Each figure is a median over sources, so that a minority cannot change the reading by sending
copies or repeats.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.hashing import Hashes, row_hashes
from sourcevet._table.kinds import Kind, as_number
from sourcevet._table.rows import Features

ROWS_A_PANEL = 40  # Smaller sources are pooled, as they show too few pairs of rows.
COMMON_SHARE, COMMON_TIMES = 0.005, 5


@dataclass(frozen=True)
class Repeats:
    """`coincide` says that the columns are so coarse that chance explains the identical rows.

    Otherwise those are copies, but for the `common` ones, such as a form left at its defaults:
    most sources send them, and far more often than their usual row.
    """

    coincide: bool = False
    common: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, X: Features, kinds: Mapping[str, Kind], source: NDArray[np.intp], table_rows: int
    ) -> Repeats:
        """`X` is a sample, in the order of `source`, of a table of `table_rows` rows."""
        if not X.shape[1] or not len(source):
            return cls(coincide=True)
        pattern, hashes = pd.factorize(row_hashes(X))
        if len(hashes) == len(pattern):
            return cls()
        starts = np.searchsorted(source, source)
        panel = pd.factorize(starts // ROWS_A_PANEL)[0]
        counts = _counts(panel, pattern)
        observed = max(_match_rate(counts), 1 / table_rows)
        # Columns are seldom independent, so allow for ten times the matches that they would give.
        if isinstance(X, pd.DataFrame) and _chance_reaches(observed / 10, X, kinds, panel):
            return cls(coincide=True)
        share = np.median(counts / counts.sum(axis=1, keepdims=True), axis=0)
        times = np.bincount(pattern)
        common = (share >= COMMON_SHARE) & (times >= COMMON_TIMES * np.median(times))
        return cls(common=tuple(hashes[common].tolist()))

    def separate(self, identity: Hashes) -> NDArray[np.bool_]:
        """Which rows are cases of their own, however many others are identical to them."""
        return np.isin(identity, np.array(self.common, dtype=np.uint64)) | self.coincide


def _counts(panel: NDArray[np.intp], codes: NDArray[np.intp]) -> NDArray[np.float64]:
    shape = panel.max() + 1, codes.max() + 1
    cells = np.bincount(np.ravel_multi_index((panel, codes), shape), minlength=np.prod(shape))
    return cells.reshape(shape).astype(float)


def _own_rates(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each panel, the chance that two of its rows match."""
    sizes = counts.sum(axis=1)
    return (counts * (counts - 1)).sum(axis=1) / np.maximum(1, sizes * (sizes - 1))


def _match_rate(counts: NDArray[np.float64]) -> float:
    """How often two rows match, within the usual panel or between the usual two."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    rates = shares @ shares.T
    np.fill_diagonal(rates, _own_rates(counts))
    return float(max(np.median(rates.diagonal()), np.median(np.median(rates, axis=1))))


def _chance_reaches(
    rate: float, X: pd.DataFrame, kinds: Mapping[str, Kind], panel: NDArray[np.intp]
) -> bool:
    """Whether independent columns would match at this `rate`. Texts never match by chance."""
    if "text" in kinds.values():
        return False
    chance = np.ones(panel.max() + 1)
    for name, column in X.items():
        chance *= _own_rates(_counts(panel, pd.factorize(column, use_na_sentinel=False)[0]))
        if kinds[name] == "number":
            # Measurements are finer than the values seen, by about the ratio of their gaps.
            values = as_number(column)
            gaps = np.diff(np.unique(values[np.isfinite(values)]))
            chance *= gaps.min() / np.median(gaps) if len(gaps) > 30 else 1.0
        if np.median(chance) < rate:
            return False
    return True
