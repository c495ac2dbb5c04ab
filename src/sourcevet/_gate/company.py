"""Whether a column's values go with the other columns as they did in the accepted rows.

Rows of another population keep the company that such values kept before: where everyone is
retired, everyone is old. The values of a broken column go with anything. The evidence is the
pointwise mutual information, log p(other | value) / p(other), summed over rows and other columns.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sourcevet._gate.reasons import Positions
from sourcevet._tasks.task import Array
from sourcevet._vet.faults import FEWEST_VALUES


@dataclass(frozen=True)
class Company:
    """By column and row, the bins of the `old` rows and the `new`. `names` are the columns'."""

    names: list[str | None]
    old: NDArray[np.uint8]
    new: NDArray[np.uint8]

    def evidence(self, name: str | None, old: NDArray, new: NDArray, at: Positions) -> float:
        """For the values coded `new` in the rows `at`, given the `old` rows' codes."""
        total, values = 0.0, int(max(old.max(), new.max())) + 1
        for other, then, now in zip(self.names, self.old, self.new[:, at], strict=True):
            # Two columns that are both stuck must not vouch for each other.
            if other != name and (now != now[0]).any():
                bins = int(max(then.max(), now.max())) + 1
                counts = np.bincount(old.astype(np.intp) * bins + then, minlength=values * bins)
                total += _information(counts.reshape(values, bins))[new.astype(np.intp), now].sum()
        return total


def _information(counts: Array) -> Array:
    """Shrunk to 0, which it is for a value or a bin that was never seen."""
    usual = counts.sum(axis=0) / counts.sum()
    expected = counts.sum(axis=1, keepdims=True) * usual
    prior = np.maximum(FEWEST_VALUES * usual, 1)
    return np.log((counts + prior) / (expected + prior))
