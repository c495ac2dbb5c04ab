"""The largest gap between every two of many step functions, without visiting most of their steps.

Along one column, each source's accuracy is a step function of the stump's threshold. Their values
on a coarse grid bound each gap from below, and their ranges within a cell of the grid bound it
from above. Only cells that could beat the best gap so far are searched, step by step.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

STEPS_PER_CELL = 24
BLOCK = 1 << 19  # entries handled at once


@dataclass(frozen=True, eq=False)
class Curves:
    """Sorted `keys`, source * `width` + position, and the value that holds from each one on."""

    keys: NDArray[np.int64]
    values: NDArray[np.float64]
    width: int
    sources: int

    @classmethod
    def of(
        cls, source: NDArray, position: NDArray, step: NDArray, start: NDArray, sizes: NDArray
    ) -> Curves:
        """Counts that begin at `start` and move by each `step` of 1 or -1, over `sizes`.

        Positions count from 1, and steps at one position of one source are taken together.
        """
        width = int(position.max(initial=0)) + 1
        origins = np.arange(len(sizes), dtype=np.int64) * width
        # The step rides in the two low bits, since sorting is much faster than argsort.
        packed = np.append((origins[source] + position) * 4 + (step + 1), origins * 4 + 1)
        packed.sort()
        keys, counts = packed >> 2, np.cumsum((packed & 3) - 1)
        last = np.append(keys[1:] != keys[:-1], True)
        keys, counts = keys[last], counts[last]
        first = np.searchsorted(keys, origins)
        lengths = np.diff(first, append=len(keys))
        counts += np.repeat(start - counts[first], lengths)
        return cls(keys, counts / np.repeat(sizes, lengths), width, len(sizes))

    def at(self, keys: NDArray) -> NDArray[np.float64]:
        return self.values[np.searchsorted(self.keys, keys, side="right") - 1]

    def widen(self, gaps: NDArray[np.float64]) -> None:
        """Raise each `gaps[i, j]` to the largest |curve i - curve j|, in place."""
        steps = np.bincount(self.keys % self.width)
        edges = np.flatnonzero(steps)
        # Where the sources step at much the same positions, the grid can be all of them.
        complete = len(edges) * self.sources <= 4 * len(self.keys)
        if not complete:
            cell = steps.cumsum()[edges] // (STEPS_PER_CELL * self.sources)
            edges = edges[np.diff(cell, prepend=-1) > 0]
        corners = np.arange(self.sources)[:, None] * self.width + edges
        grid = self.at(corners)
        np.maximum(gaps, squareform(pdist(grid, "chebyshev")), out=gaps)
        if not complete:
            self._search_cells(corners, grid, gaps)

    def _search_cells(self, corners: NDArray, grid: NDArray, gaps: NDArray[np.float64]) -> None:
        first = np.searchsorted(self.keys, corners)
        counts = np.diff(first.ravel(), append=len(self.keys)).reshape(first.shape)
        padded = np.append(self.values, self.values[-1])  # reduceat cannot start past the end
        low, high = (
            np.where(
                counts, pick(grid, pick.reduceat(padded, first.ravel()).reshape(grid.shape)), grid
            )
            for pick in (np.minimum, np.maximum)
        )
        np.fill_diagonal(gaps, np.inf)
        block = max(1, BLOCK // grid.size)
        for top in range(0, self.sources, block):
            rows = slice(top, top + block)
            promising = high[rows, None] - low > gaps[rows, :, None]
            i, j, cell = np.unravel_index(np.flatnonzero(promising), promising.shape)
            # The gap can peak at a step of either curve.
            one, other, cell = np.append(i + top, j), np.append(j, i + top), np.tile(cell, 2)
            batches = 1 + counts[one, cell].sum() // BLOCK
            for batch in np.array_split(np.flatnonzero(counts[one, cell]), batches):
                where = one[batch], cell[batch]
                self._search_steps(one[batch], other[batch], first[where], counts[where], gaps)
        np.fill_diagonal(gaps, 0)
        np.maximum(gaps, gaps.T.copy(), out=gaps)

    def _search_steps(
        self, one: NDArray, other: NDArray, first: NDArray, counts: NDArray, gaps: NDArray
    ) -> None:
        """Compare curve `one` with curve `other` at `counts` of its steps from `first` on."""
        starts = counts.cumsum() - counts
        steps = np.repeat(first - starts, counts) + np.arange(counts.sum())
        theirs = self.at(self.keys[steps] + np.repeat((other - one) * self.width, counts))
        apart = np.abs(self.values[steps] - theirs)
        np.maximum.at(gaps, (one, other), np.maximum.reduceat(apart, starts))
