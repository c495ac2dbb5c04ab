"""Place rows in their source's slots of time, and mark the cells that may show a lapse."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.coding import Coded
from sourcevet._table.times import Slots
from sourcevet._tasks.task import Array
from sourcevet._vet.constants import CLEAR, MOST_SUMS
from sourcevet._vet.faults import Faults

MOST_SLOTS, SUMS_A_SLOT = 128, 16


class Timing(NamedTuple):
    """Each row's `slot`, its `marks` as odd and as stuck, whether it is `cut`, and its `worth`."""

    slot: NDArray[np.intp]
    marks: NDArray[np.bool_]
    cut: NDArray[np.bool_]
    worth: Array


@dataclass(frozen=True)
class Calendar:
    """By source: a numeric `column` that may be stuck, or -1, at which `value`, and the slots that
    an earlier round `cut` out."""

    slots: Slots
    column: NDArray[np.intp]
    value: Array
    cut: NDArray[np.bool_]

    @classmethod
    def fit(cls, rows: Coded, numbers: Array, sources: int, dates: bool) -> Calendar:
        count = 2 ** int(np.log2(np.clip(MOST_SUMS / (SUMS_A_SLOT * sources), 4, MOST_SLOTS)))
        slots = Slots.fit(rows.time, rows.source, sources, count, dates)
        order = np.lexsort([rows.time, rows.source])
        stuck = _stuck(numbers[order], rows.source[order], sources)
        return cls(slots, *stuck, np.zeros((sources, count + 1), bool))

    def voiced(self, rows: Coded) -> Coded:
        """In a lapse a source answers as another one, whose answers may still tell something."""
        if not self.cut.any():
            return rows
        lapsed = self.cut[rows.source, self.slots.of(rows.time, rows.source)]
        return replace(rows, voice=rows.source + len(self.cut) * lapsed)

    def timing(self, rows: Coded, faults: Faults, count: Array) -> Timing:
        slot, column = self.slots.of(rows.time, rows.source), self.column[rows.source]
        stuck, at = np.zeros(len(rows), bool), np.flatnonzero(column >= 0)
        stuck[at] = faults.numbers(rows)[at, column[at]] == self.value[rows.source[at]]
        marks = np.array([faults.marks(rows, doubted=True), stuck])
        return Timing(slot, marks, self.cut[rows.source, slot], count.astype(np.float32))


def _stuck(
    numbers: Array, source: NDArray[np.intp], sources: int
) -> tuple[NDArray[np.intp], Array]:
    """Each source's longest run of one value, where it is far longer than the others' are."""
    column, value, best = np.full(sources, -1), np.zeros(sources), np.zeros(sources)
    sizes, together = np.bincount(source, minlength=sources), source[1:] == source[:-1]
    for at, cells in enumerate(numbers.T):
        same = (cells[1:] == cells[:-1]) & together
        if same.sum() < CLEAR**2:
            continue
        starts = np.flatnonzero(np.append(True, ~same))
        lengths = pd.Series(np.diff(starts, append=len(cells)), starts)
        longest = lengths.groupby(source[starts]).idxmax()
        owner, start, length = (
            longest.index.to_numpy(),
            longest.to_numpy(),
            lengths[longest].to_numpy(),
        )
        rate = np.median((np.bincount(source[1:], same, sources) + 1)[owner] / (sizes[owner] + 1))
        surprise = -(length - 1) * np.log(rate) * (length > CLEAR * np.median(length))
        found = surprise > np.maximum(best[owner], np.log(numbers.size) + CLEAR**2 / 2)
        owner = owner[found]
        column[owner], value[owner], best[owner] = at, cells[start[found]], surprise[found]
    return column, value
