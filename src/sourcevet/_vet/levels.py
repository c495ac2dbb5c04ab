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
from scipy.special import expit

from sourcevet._chance import CLEAR
from sourcevet._rule.rule import Rule
from sourcevet._table.coding import Coded
from sourcevet._tasks.amounts import STEEPNESS, USUAL
from sourcevet._tasks.task import Array
from sourcevet._vet.populations import sure_spread

# With fewer rows, an offset cannot be told from wrong labels unless many sources have one.
FEWEST_ROWS = 20
# Of the median of n errors of Student's t, in squared scales, times n.
MEDIAN_VARIANCE = 16 / 9


class Levels(NamedTuple):
    """By source, as an `amount` and as an `offset` of every channel. Most are 0.

    The sources' offsets surely have this `spread`, which takes many sources to show. Classes and
    tags have only that.
    """

    amount: Array
    offset: Array
    spread: float = 0.0

    @classmethod
    def fit(cls, rule: Rule, rows: Coded, belief: Array, count: Array, sources: int) -> Levels:
        """Of each source's median error, what lies beyond a usual error."""
        amount = np.zeros(sources)
        if rule.alone.blend.spread:
            odds, held = rule.task.events(belief, rows.target)
            spreads = [_spread(*each, rows.source, count) for each in zip(odds, held, strict=True)]
            return cls(amount, amount[:, None], float(np.median(spreads)))
        if rule.task.level != "interval" or rule.crowd is not None or not count.any():
            return cls(amount, amount[:, None])
        at, scale = count > 0, np.median(belief[1])
        errors = pd.Series((rows.target - belief[0])[at] / scale).groupby(rows.source[at]).median()
        error, sizes = errors.to_numpy(), np.bincount(rows.source, count)[errors.index]
        spread = sure_spread(error - np.median(error), MEDIAN_VARIANCE / sizes)
        most = np.where(sizes < FEWEST_ROWS, CLEAR * spread, np.inf)
        error = error.clip(-most, most)
        amount[errors.index] = error - error.clip(-USUAL, USUAL)
        return cls(scale * amount, STEEPNESS * amount[:, None], STEEPNESS * spread)

    def removed(self, source: NDArray[np.intp], target: NDArray) -> NDArray:
        return target - self.amount[source] if self.amount.any() else target

    def within(self, offset: Array) -> Levels:
        """As much of them as an `offset` holds."""
        held = offset.mean(axis=1) / np.where(self.amount, self.offset[:, 0], np.inf)
        share = held.clip(0, 1)
        return self._replace(amount=share * self.amount, offset=share[:, None] * self.offset)


def _spread(odds: Array, held: NDArray[np.bool_], source: NDArray[np.intp], count: Array) -> float:
    """Of one event's offsets, each by one of Newton's steps, which no prior has shrunk."""
    chance = expit(odds)
    pull, mass = (np.bincount(source, count * e) for e in (held - chance, chance * (1 - chance)))
    offset = pull[mass > 0] / mass[mass > 0]
    return sure_spread(offset - np.median(offset), 1 / mass[mass > 0]) if mass.any() else 0.0
