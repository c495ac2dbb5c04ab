"""Amounts so far from the rule that a single one would ruin a least-squares fit.

They are too few to show that their source is noisy, and to the rule's law they are a long tail.
But an honest tail thins out step by step, whereas a slip lies beyond a gap.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._columns.proposals import FEWEST_CELLS
from sourcevet._columns.ranges import LEAVING, WILD_GAP, before_gap
from sourcevet._columns.shares import FULL_VOTE, Mask
from sourcevet._table.coding import Coded
from sourcevet._tasks.task import Array, Task

# Two far labels can share a value by chance, or by being one row twice.
FEWEST_ALIKE = 3
# Even in a tail as long as Zipf's, the largest value is seldom so many times the next.
WIDEST_GAP = 20


class Wild(NamedTuple):
    """Labels with an error beyond the `reach`, and outside the other labels' `low` to `high`.

    Where most rows with some value have such labels, they are a population that the rule has not
    learned. `populations` lists those values for the source, and then for each dense column.
    """

    reach: float = np.inf
    low: float = -np.inf
    high: float = np.inf
    populations: tuple[NDArray, ...] = ()

    @classmethod
    def fit(cls, task: Task, rows: Coded, belief: Array, shown: Mask) -> Wild:
        """The reach is that of the `shown` rows."""
        if task.level != "interval" or len(pd.unique(rows.target[shown])) <= FEWEST_CELLS:
            return cls()
        errors = _errors(task, belief, rows.target)
        reach = _reach(errors[shown], rows.source[shown], rows.target[shown])
        tame, far = rows.target[shown & (errors <= reach)], rows.labelled & (errors > reach)
        if not far.any():
            return cls(reach, tame.min(), tame.max())
        # A source with many such labels is judged as a whole.
        sources = _holding(far, rows.source, FULL_VOTE, LEAVING)
        values = (_holding(far, cells, FEWEST_ALIKE, 0.5) for cells in rows.features.dense.T)
        return cls(reach, tame.min(), tame.max(), (sources, *values))

    def marks(self, task: Task, rows: Coded, belief: Array) -> Mask:
        if self.reach == np.inf:
            return np.zeros(len(rows), bool)
        wild = (rows.target < self.low) | (rows.target > self.high)
        wild[wild] = _errors(task, belief[:, wild], rows.target[wild]) > self.reach
        if self.populations and len(at := np.flatnonzero(wild)):
            columns = rows.source[at], *rows.features.dense[at].T
            for cells, values in zip(columns, self.populations, strict=True):
                wild[at] &= ~np.isin(cells, values)
        return wild


def _errors(task: Task, belief: Array, target: NDArray) -> Array:
    """In the labels' own unit, over the error that is usual for the row."""
    expected = task.decode(belief[0])
    usual = task.decode(belief[0] + belief[1]) - expected
    return np.abs(task.decode(target) - expected).clip(max=1e100) / np.maximum(usual, 1e-100)


def _reach(errors: Array, source: NDArray[np.intp], target: NDArray) -> float:
    # Each label counts once, as neither a pile of zeros nor a code shows how far the others go.
    distinct = pd.Series(errors).groupby(target, sort=False).max()
    middle, high, highest = np.quantile(distinct, [0.5, 0.9, 0.99], method="lower")
    # What most sources have is usual, short of a code such as 99999 that they share.
    usual = min(pd.Series(errors).groupby(source).max().median(), WILD_GAP * highest)
    # The longer the tail, the wider its honest gaps.
    gap = float(np.clip((high / max(middle, 1e-9)) ** 2, WILD_GAP, WIDEST_GAP))
    return gap * before_gap(errors, max(1, high, usual), gap)


def _holding(held: Mask, cells: NDArray, fewest: int, share: float) -> NDArray:
    """The values whose `held` rows are the `fewest` or more, and over a `share` of all theirs."""
    values, counts = np.unique(cells[held], return_counts=True)
    values, counts = values[counts >= fewest], counts[counts >= fewest]
    return values[counts > share * pd.Series(cells).value_counts().reindex(values).to_numpy()]
