"""Judge how often a source holds something against how often the other sources do.

If source s has c_s of its n_s rows in some cell, the others lead one to expect

    e_s = n_s * sum over t != s of min(c_t, 1 + n_t * share) / sum over t != s of n_t,

where the share is that same quotient over all sources, or twice the median source's if that is
more. The cap keeps a minority that piles rows into one cell from vouching for each other.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class CellCounts(NamedTuple):
    """One entry for each pair of a cell and a source that holds it. `of_row` is each row's."""

    cell: NDArray[np.intp]
    source: NDArray[np.intp]
    rows: NDArray[np.int64]
    expected: NDArray[np.float64]
    of_row: NDArray[np.intp]

    @classmethod
    def of(cls, cell: NDArray[np.intp], source: NDArray[np.intp], sizes: NDArray) -> CellCounts:
        of_row, pairs = pd.factorize(cell * len(sizes) + source)
        cell, source = np.divmod(pairs, len(sizes))
        capped = count = np.bincount(of_row)
        least = 2 * _median_shares(cell, count / sizes[source], np.sqrt(sizes), source)
        for _ in range(8):
            share = np.maximum(least, np.bincount(cell, capped) / sizes.sum())
            capped = np.minimum(count, 1 + sizes[source] * share[cell])
        others = (np.bincount(cell, capped)[cell] - capped) / (sizes.sum() - sizes[source] + 1)
        return cls(cell, source, count, sizes[source] * others, of_row)


def _median_shares(cell: NDArray, share: NDArray, votes: NDArray, source: NDArray) -> NDArray:
    """By cell, the share that sources with half of the `votes` reach. For most cells it is 0."""
    medians, half = np.zeros(cell.max(initial=-1) + 1), votes.sum() / 2
    at = np.flatnonzero(np.bincount(cell, votes[source])[cell] > half)
    at = at[np.argsort(-share[at], kind="stable")]
    reached = at[pd.Series(votes[source[at]]).groupby(cell[at]).cumsum().to_numpy() > half]
    np.maximum.at(medians, cell[reached], share[reached])
    return medians
