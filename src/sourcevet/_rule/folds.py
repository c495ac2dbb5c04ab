"""Which fit of the rule judges each row: one that saw nothing of its source, where that can be."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.coding import Coded
from sourcevet._tasks.task import Array, Task

# Half of this many cases give nearly as good a rule as all of them. Fewer need four folds.
MANY_CASES = 6_000
# A fold may hold out at most this share of the weight, or of the weight of any class.
MOST_HELD_OUT = 0.8


@dataclass(frozen=True)
class Folds:
    """Each source's fold. Without those, and for the `scarce` classes, rows go by their case."""

    count: int
    of_source: NDArray[np.intp] | None = None
    scarce: tuple[int, ...] = ()

    @classmethod
    def by_case(cls, task: Task, rows: Coded) -> Folds:
        return cls(2 if len(pd.unique(rows.case)) > MANY_CASES or task.outputs > 100 else 4)

    @classmethod
    def by_source(
        cls, task: Task, rows: Coded, weight: Array, sources: int, site: list[int]
    ) -> Folds:
        """Sources take turns, so that those alike in the dense columns at `site` are apart."""
        plain, totals = cls.by_case(task, rows), np.bincount(rows.source, weight, sources)
        about = np.zeros((len(site), sources))
        about[:, rows.source] = np.nan_to_num(rows.features.dense[:, site].T)
        order = np.lexsort([-totals.round(6), *about, totals == 0])
        of_source = np.argsort(order) % plain.count
        shares = np.bincount(of_source, totals) / totals.sum()
        if np.count_nonzero(totals) < 3 or shares.max() > MOST_HELD_OUT:
            return plain
        if not task.discrete:
            return cls(plain.count, of_source)
        cells = of_source[rows.source] * len(task.groups) + rows.target
        held = np.bincount(cells, weight, plain.count * len(task.groups)).reshape(plain.count, -1)
        scarce = held.max(axis=0) > MOST_HELD_OUT * held.sum(axis=0)
        return cls(plain.count, of_source, tuple(np.flatnonzero(scarce).tolist()))

    def __call__(self, rows: Coded) -> NDArray[np.intp]:
        source = rows.voice if self.of_source is None else rows.voice % len(self.of_source)
        if self.of_source is not None and not self.scarce:
            return self.of_source[source]
        by_case = (rows.case % np.uint64(self.count)).astype(np.intp)
        if self.of_source is None:
            return by_case
        return np.where(np.isin(rows.target, self.scarce), by_case, self.of_source[source])
