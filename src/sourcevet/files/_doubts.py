"""The queue of rows to relabel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet.files._names import unused

LEAST_DOUBT = 0.5  # more likely wrong than right
MOST_ROWS = 1_000_000


@dataclass(frozen=True)
class Doubts:
    """`expected` and `doubt` of the doubtful rows, the most doubtful first, by their positions."""

    marks: pd.DataFrame

    @classmethod
    def of(cls, marks: pd.DataFrame) -> Doubts:
        doubtful = marks.loc[marks["doubt"] >= LEAST_DOUBT, ["expected", "doubt"]]
        return cls(doubtful.sort_values("doubt", ascending=False, kind="stable")[:MOST_ROWS])

    def merge(self, other: Doubts) -> Doubts:
        return Doubts.of(pd.concat([self.marks, other.marks]))

    @property
    def positions(self) -> NDArray[np.intp]:
        return self.marks.index.to_numpy(np.intp)

    def beside(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The queue, from `rows` that are indexed by position."""
        marks = {unused(name, list(rows.columns)): each for name, each in self.marks.items()}
        return rows.loc[self.marks.index].assign(**marks).reset_index(drop=True)
