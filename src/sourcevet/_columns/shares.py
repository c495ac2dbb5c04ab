"""Compare a group's share of rows in some cells, such as "age is missing", with its peers'."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, rel_entr

Mask = NDArray[np.bool_]
Values = NDArray[np.float64]

# Another population can multiply a share by this much.
POPULATION_FACTOR = 3
# A share is "nearly all" once the rows outside the cells are this many times fewer than usual.
NEARLY_ALL = 20
# A group has a full vote on what is usual once it has this many values.
FULL_VOTE = 20
# Another population may lie this many times as far from the others as the median peer does.
MEDIAN_GAPS = 4


@dataclass(frozen=True)
class Groups:
    """Each row's group, the `peers` that show what is usual, and the groups that are `tested`.

    In an audit every source is both. At the gate the accepted sources are the peers. `level` is
    the chance of a false finding that one test of one group may have.
    """

    of_row: NDArray[np.intp]
    peers: Mask
    tested: Mask
    level: float

    def count(self, values: NDArray | None = None) -> Values:
        """The sum of `values` in each group, or its number of rows."""
        return np.bincount(self.of_row, values, len(self.peers)).astype(float)

    @cached_property
    def sizes(self) -> Values:
        return self.count()

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The rows, group by group."""
        return np.argsort(self.of_row, kind="stable")

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        return np.append(0, self.sizes.cumsum()).astype(np.intp)

    @cached_property
    def lenient(self) -> Groups:
        """For a test that makes no finding by itself."""
        return replace(self, level=_lenient(self.level))

    def rows_of(self, group: int) -> NDArray[np.intp]:
        return self.order[self.starts[group] : self.starts[group + 1]]

    def votes(self, rows: Values) -> Values:
        return np.minimum(rows, FULL_VOTE) * self.peers

    def without(self, outlying: Mask, rows: Values) -> Mask:
        """The peers but for the `outlying` ones. What half of the peers do is usual."""
        votes = self.votes(rows)
        minority = 2 * (votes @ (outlying & self.tested)) < votes.sum()
        return self.peers & ~(outlying & self.tested & minority)

    def median(self, values: Values, rows: Values) -> float:
        """The median of the peers' `values`, each of which rests on so many `rows`."""
        votes = self.votes(rows)
        if not votes.any():
            return np.nan
        return np.quantile(values[votes > 0], 0.5, weights=votes[votes > 0], method="inverted_cdf")

    def exceeding(self, held: Values, least: float, tries: float = 1) -> tuple[Mask, float]:
        """The tested groups that hold far more of some cells than any peer, and the usual share.

        `held` counts the cells by group, and `least` is the smallest excess share that matters.
        `tries` is the number of cells from which these were picked.
        """
        rows, level = self.sizes, self.level / tries
        shares = held / np.maximum(rows, 1)
        peers = self.peers & ~(self.tested & (shares > self.median(shares, rows)))
        for _ in range(2):  # a faulty minority must not make its own fault usual
            pooled = float(held @ peers), float(rows @ peers)
            peers = self.without(exceeds(held, rows, *pooled, least, level), rows)
        pooled = float(held @ peers), float(rows @ peers)
        found = self.tested & exceeds(held, rows, *pooled, least, level)
        if found.any():
            # Sites differ, so a group must also exceed the peer that is surely highest.
            highest = np.argmax(peers * (shares - 1 / np.sqrt(rows + 1) + 1))
            found &= exceeds(held, rows, held[highest], rows[highest], least, _lenient(level))
        return found, pooled[0] / max(pooled[1], 1)


def _lenient(level: float) -> float:
    """Of a test that only seconds another."""
    return float(np.sqrt(level))


def exceeds(
    held: Values | float, rows: Values | float, usual: float, of: float, least: float, level: float
) -> Mask:
    """Whether `held` of `rows` is far more than `usual` of `of` rows, and beyond chance."""
    now, then = held / np.maximum(rows, 1), usual / max(of, 1)
    far = now > min(POPULATION_FACTOR * then + least, 1 - (1 - then) / NEARLY_ALL)
    counts = np.column_stack([held, np.subtract(rows, held)])
    return far & (_deviance(counts, np.array([[usual, of - usual]])) > chdtri(1, 2 * level))


class Gap(NamedTuple):
    """The Kullback-Leibler `divergence` beyond chance, and the share that surely lies elsewhere."""

    divergence: Values
    size: Values

    @classmethod
    def of(cls, counts: NDArray, peers: Mask, level: float, chance: float = 0.05) -> Gap:
        """By the likelihood-ratio test of each row of `counts` against the other peers' sum.

        Like rows get a size with the probability `level`, and a divergence with that of `chance`.
        """
        found, held = np.zeros((2, len(counts))), counts.any(axis=1)
        counts = counts[held].astype(float)
        usual = others(counts, peers[held])
        own, theirs = (each.sum(axis=1) + 1e-9 for each in (counts, usual))
        deviance, free = _deviance(counts, usual), max(1, np.count_nonzero(counts.sum(axis=0)) - 1)
        rows = np.maximum(own * theirs / (own + theirs), 1)
        size = np.sqrt(np.maximum(0, deviance - chdtri(free, level)) / (4 * rows))  # by Pinsker
        found[:, held] = (
            np.maximum(0, deviance - chdtri(free, chance)) / (2 * rows),
            size.clip(max=1),
        )
        return cls(*found)


def others(counts: NDArray, peers: Mask) -> NDArray:
    """For each group, the sum over the peers but itself."""
    return np.maximum(0, peers @ counts - counts * peers[:, None])


def _deviance(first: Values, second: Values) -> Values:
    """The G statistic of two samples, for each row of counts."""
    sizes = [each.sum(axis=1, keepdims=True) + 1e-9 for each in (first, second)]
    common = (first + second) / (sizes[0] + sizes[1])
    terms = rel_entr(first, sizes[0] * common) + rel_entr(second, sizes[1] * common)
    return 2 * terms.sum(axis=1)
