"""The part of each source's level of amounts that is too large for yes-or-no events to measure.

A source whose amounts lie several errors off says yes to every cut, which shows neither its slope
nor how far off it is. So that part is taken out before the events are counted, and is added to the
offsets that they give.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._rule.rule import Rule
from sourcevet._table.coding import Coded
from sourcevet._tasks.amounts import STEEPNESS, USUAL
from sourcevet._tasks.task import Array

# In a source with fewer rows, an offset cannot be told from wrong labels.
FEWEST_ROWS = 20


class Levels(NamedTuple):
    """By source, as an `amount` and as an `offset` of every channel. Most are 0."""

    amount: Array
    offset: Array

    @classmethod
    def fit(cls, rule: Rule, rows: Coded, belief: Array, count: Array, sources: int) -> Levels:
        """Of each source's median error, what lies beyond a usual error."""
        amount, offset = np.zeros(sources), np.zeros((sources, 1))
        if rule.task.level == "interval" and rule.crowd is None:
            large = np.bincount(rows.source, count, sources) >= FEWEST_ROWS
            at = (count > 0) & large[rows.source]
            error = pd.Series((rows.target - belief[0])[at]).groupby(rows.source[at]).median()
            scale = np.median(belief[1])
            amount[error.index] = error - error.clip(-USUAL * scale, USUAL * scale)
            offset = STEEPNESS * amount[:, None] / scale
        return cls(amount, offset)

    def removed(self, source: NDArray[np.intp], target: NDArray) -> NDArray:
        return target - self.amount[source] if self.amount.any() else target

    def within(self, offset: Array) -> Levels:
        """As much of them as an `offset` holds."""
        held = offset.mean(axis=1) / np.where(self.amount, self.offset[:, 0], np.inf)
        share = held.clip(0, 1)
        return Levels(share * self.amount, share[:, None] * self.offset)
