"""Settle a cell that has two readings by the habit that the cells around it show."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet.files._format import Format
from sourcevet.files._stack import Stack


@dataclass(frozen=True, eq=False)
class Context:
    """Where each row came from. `sources` holds a code from 0 for each row.

    Where one row stands for several equal ones, `weights` says for how many.
    """

    stack: Stack
    sources: NDArray[np.intp]
    format: Format
    weights: NDArray[np.int64] | None = None

    @cached_property
    def times(self) -> NDArray[np.int64]:
        return np.ones(len(self.sources), np.int64) if self.weights is None else self.weights

    @cached_property
    def writers(self) -> NDArray[np.intp]:
        """A code for each source in each file: those rows were most likely typed alike."""
        return pd.factorize(self.sources * len(self.stack.sheets) + self.stack.files)[0]


def habit(
    groups: NDArray[np.intp], first: NDArray, second: NDArray, doubts: NDArray | None = None
) -> NDArray[np.int8]:
    """For each row, 1 or -1 if its group's cells show the first or the second habit, or else 0.

    Nine in ten of the telling cells must agree. The second habit also needs a telling cell for
    every ten `doubts`, so that one slip does not change the reading of a whole column.
    """
    firsts, seconds = np.bincount(groups, first), np.bincount(groups, second)
    needed = 0 if doubts is None else np.bincount(groups, doubts) / 10
    is_second = (seconds > 9 * firsts) & (seconds >= needed)
    return ((firsts > 9 * seconds).astype(np.int8) - is_second)[groups]


def first_known(*habits: NDArray[np.int8]) -> NDArray[np.int8]:
    known = habits[0]
    for weaker in habits[1:]:
        known = np.where(known == 0, weaker, known)
    return known
