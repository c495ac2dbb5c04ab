"""Whether new rows fall in some cell, such as "age is missing", more than accepted rows do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sourcevet._gate.reasons import Mask, Positions
from sourcevet._vet.constants import CLEAR
from sourcevet._vet.mix import Gap

# A share is "nearly all" once the rows outside the cell are this many times fewer than they were.
NEARLY_ALL = 20


def far_above(now: float, then: float, least: float, times: float = CLEAR) -> bool:
    """Another population can multiply a share, so it must pass that by the `least`, or be all."""
    return now > min(times * then + least, 1 - (1 - then) / NEARLY_ALL)


def surely_above(held: float, rows: int, then: float, accepted: int, level: float) -> bool:
    counts = np.array([[then * accepted, (1 - then) * accepted], [held, rows - held]])
    return held > then * rows and Gap.of(counts, np.array([True, False]), level).size[1] > 0


@dataclass(frozen=True)
class Peers:
    """The `source` of each accepted row, and the `level` of each test."""

    source: Positions
    level: float

    def exceeded(self, old: Mask, new: Mask, least: float, times: float = CLEAR) -> bool:
        """Whether the `new` rows are in the cell far more than the `old`, and beyond chance.

        Where accepted sources themselves stand out in it, the new rows must exceed each of those.
        """
        now, then = new.mean() if len(new) else 0.0, old.mean() if len(old) else 1.0
        if not far_above(now, then, least, times):
            return False
        if not surely_above(new.sum(), len(new), then, len(old), self.level):
            return False
        held, rows = np.bincount(self.source, old), np.bincount(self.source)
        apart = Gap.of(np.column_stack([held, rows - held]), rows > 0, self.level).size > 0
        return all(
            far_above(now, held[peer] / rows[peer], least, times)
            and surely_above(new.sum(), len(new), held[peer] / rows[peer], rows[peer], self.level)
            for peer in np.flatnonzero(apart & (held > then * rows))
        )
