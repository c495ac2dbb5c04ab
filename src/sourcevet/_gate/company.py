"""Whether a column's values go with the other columns as they did in the accepted rows.

Rows of another population keep the company that such values kept before: where everyone is
retired, everyone is old. The values of a broken column go with anything. The evidence is the
pointwise mutual information, log p(other | value) / p(other), summed over rows and other columns.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sourcevet._gate.reasons import Positions
from sourcevet._tasks.task import Array
from sourcevet._vet.faults import FEWEST_VALUES
from sourcevet._vet.mix import Gap

MOST_ROWS = 8_000
# The chance that a column is heard though it is unrelated.
UNRELATED = 0.01


@dataclass(frozen=True)
class Company:
    """By column and row, the bins of the `old` rows and the `new`. `names` are the columns'."""

    names: list[str | None]
    old: NDArray[np.uint8]
    new: NDArray[np.uint8]

    def evidence(
        self, but: Collection[str | None], old: NDArray, new: NDArray, at: Positions
    ) -> float:
        """For the values coded `new` in the rows `at`, from all columns `but` some."""
        total, values = 0.0, int(max(old.max(), new.max())) + 1
        for other, then, now in zip(self.names, self.old, self.new[:, at], strict=True):
            # Two columns that are both stuck must not vouch for each other.
            if other not in but and (now != now[0]).any():
                bins = int(max(then.max(), now.max())) + 1
                counts = np.bincount(old.astype(np.intp) * bins + then, minlength=values * bins)
                counts = counts.reshape(values, bins)
                # A column that never had to do with these values would only add noise.
                if Gap.of(counts, np.ones(values, bool), UNRELATED / values).size.any():
                    table = _information(counts, counts.sum(axis=1), counts.sum(axis=0) / len(old))
                    total += table[new.astype(np.intp), now].sum()
        return total

    def by_row(self, among: Collection[str | None]) -> tuple[list[str], Positions, Array, Array]:
        """Columns `among` these, some old rows, and by column the evidence in those and the new.

        Other old rows give the chances, so that these are as new to them as the new ones are.
        """
        chosen = [at for at, name in enumerate(self.names) if name in among]
        old, new = self.old[chosen], self.new[chosen]
        rows = np.random.default_rng(0).permutation(old.shape[1])[:MOST_ROWS]
        starts = np.cumsum([0, *(np.maximum(old.max(axis=1), new.max(axis=1)) + 1).tolist()])
        column = np.repeat(np.arange(len(chosen)), np.diff(starts))

        def held(bins: NDArray) -> Array:
            marks = np.zeros((bins.shape[1], starts[-1]), np.float32)
            np.put_along_axis(marks, bins.T + starts[:-1], 1, axis=1)
            return marks

        def scored(bins: NDArray) -> Array:
            pieces = np.array_split(bins, 1 + bins.shape[1] // MOST_ROWS, axis=1)
            sums = (np.take_along_axis(held(p) @ table, p.T + starts[:-1], 1) for p in pieces)
            return np.concatenate(list(sums)).T

        taught = held(old[:, rows[::2]])
        counts = taught.T @ taught
        table = _information(counts, counts.diagonal(), counts.diagonal() / len(taught)).T
        table = (table * (column[:, None] != column)).astype(np.float32)
        names = [str(self.names[at]) for at in chosen]
        return names, rows[1::2], scored(old[:, rows[1::2]]), scored(new)


def _information(counts: Array, rows: Array, usual: Array) -> Array:
    """From each value's `rows` and each bin's `usual` share. Shrunk to 0, as for one never seen."""
    expected = np.outer(rows, usual)
    prior = np.maximum(FEWEST_VALUES * usual, 1)
    return np.log((counts + prior) / (expected + prior))
