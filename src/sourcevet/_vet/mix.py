"""How far each source's mix of rows lies from that of the other members of the majority."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, rel_entr

from sourcevet._tasks.task import Array
from sourcevet._vet.constants import FRAILTY, MATTERS
from sourcevet._vet.judged import Grid, Judged


class Gap(NamedTuple):
    """The Kullback-Leibler `divergence` beyond chance, and the share that surely lies elsewhere"""

    divergence: Array
    size: Array

    @classmethod
    def of(cls, counts: Array, members: NDArray[np.bool_], level: float) -> Gap:
        """By the likelihood-ratio test of each row of `counts` against the other members' sum."""
        counts = counts.astype(float)
        usual = others(counts, members)
        own, theirs = (each.sum(axis=1) + 1e-9 for each in (counts, usual))
        common = (counts + usual) / (own + theirs)[:, None]
        deviance = rel_entr(counts, own[:, None] * common) + rel_entr(
            usual, theirs[:, None] * common
        )
        deviance, free = 2 * deviance.sum(axis=1), max(1, np.count_nonzero(counts.sum(axis=0)) - 1)
        rows = np.maximum(own * theirs / (own + theirs), 1)
        size = np.sqrt(np.maximum(0, deviance - chdtri(free, level)) / (4 * rows))  # by Pinsker
        return cls(np.maximum(0, deviance - chdtri(free, 0.05)) / (2 * rows), np.minimum(1, size))


@dataclass(frozen=True)
class Mix:
    """`sizes` are by source and column. `foreign` is how little the rule can know a source's rows.

    It is 1 - exp(-FRAILTY * D), where D sums the columns' divergences by their relevance to the
    rule. Once a source has taught, D leaves out twice the typical one, which the slopes show.
    `apart` is the same with nothing left out.
    """

    sizes: Array
    foreign: Array
    apart: Array

    @classmethod
    def of(
        cls,
        grid: Grid,
        counts: Array,
        relevance: Array,
        founders: NDArray[np.bool_],
        taught: NDArray[np.bool_],
        level: float,
    ) -> Mix:
        columns = np.split(counts, grid.starts[1:], axis=1)[: len(grid.columns)]
        if not columns:
            return cls(np.zeros((len(counts), 0)), np.zeros(len(counts)), np.zeros(len(counts)))

        def gaps(peers: NDArray[np.bool_], shown: NDArray | slice) -> Array:
            each = [Gap.of(column[shown], peers[shown], level / len(columns)) for column in columns]
            return np.array(each).transpose(1, 2, 0)

        # One odd source among few would make all the others look odd.
        odd, ordinary = gaps(founders, founders)[1].max(axis=1), founders.copy()
        ordinary[founders] = odd <= max(MATTERS, 2 * np.median(odd))
        divergence, sizes = gaps(ordinary, slice(None))
        # A backdoor must not pass for another population.
        far = (divergence * grid.triggers.spare(grid.columns)) @ relevance
        say = np.sqrt(counts[founders].sum(axis=1)) + 1e-9
        typical = np.quantile(far[founders], 0.5, weights=say, method="inverted_cdf")
        foreign, apart = -np.expm1(-FRAILTY * np.maximum(0, [far - 2 * typical * taught, far]))
        return cls(sizes, foreign, apart)


def others(counts: Array, members: NDArray[np.bool_]) -> Array:
    """For each source, the sum over the members but itself."""
    return np.maximum(0, members @ counts - counts * members[:, None])


def relevance(judged: Judged, grid: Grid, lean: NDArray, count: Array) -> Array:
    """How much each column has to do with the rule's answer, from 0 to 1."""
    outcome = np.unique(lean, return_inverse=True)[1].clip(max=50)
    found = []
    for cells in judged.bins[: len(grid.columns)]:
        table = np.bincount(outcome * 32 + cells, count, 32 * (outcome.max() + 1)).reshape(-1, 32)
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        free = (table.shape[0] - 1) * (table.shape[1] - 1)
        found.append(max(0, ((table - expected) ** 2 / expected).sum() - free))
    return np.array(found) / max([1e-9, *found])
