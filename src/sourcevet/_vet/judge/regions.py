"""Wrong labels in one place: a region of the features, or one class given as another.

The likelihood ratio of "half of these rows are wrong" is at most the ratio at the best share, so
Wilks' theorem gives a p-value. It grows only where the labels are nearer to half wrong than to
right, which is always enough to matter.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr, rel_entr

from sourcevet._columns import others
from sourcevet._tasks.task import Array
from sourcevet._vet.judge.tags import TagErrors
from sourcevet._vet.populations import MEDIAN_GAP
from sourcevet._vet.reference import Grid
from sourcevet._vet.summarise.ratios import Ratios

# A source must miss the rule in this much more of a region's rows than the members do.
LEAST_EXCESS = 0.1


def worst_regions(
    grid: Grid, ratios: Ratios, bins: Array, members: NDArray[np.bool_], known: Array
) -> tuple[NDArray[np.intp], Array]:
    """Each source's worst region, and the p-value of that being so bad.

    Half of the budget goes to the region in which the other sources are worst, since faults are
    often shared. The source's own labels play no part in that choice. Evidence counts as far as
    the source's rows are `known` to the rule.
    """
    named, regions = grid.regions[0], grid.regions[1].astype(np.float32)
    worsts, p_values = np.zeros(len(bins), np.intp), np.ones(len(bins))
    held = members | bins.any(axis=(1, 2))  # a sample may have rows of few of the sources
    bins, members, known = bins[held], members[held], known[held]
    found, rows, misses = (e @ regions for e in (ratios.bins[held], bins.sum(axis=1), bins[:, 1]))
    # The rule may fail there for everyone, so the source must also be worse than the members are.
    rest, peers = others(rows, members), members @ rows + 1
    worse = (found > 0) & (misses > rows * (others(misses, members) / (rest + 1) + LEAST_EXCESS))
    source, at = np.nonzero(worse & [region is not None for region in named])
    total = members @ found
    variance = ratios.squares @ regions / peers - (total / peers) ** 2
    varied = _spreads(found[members], rows[members], variance)
    own, size, rest = found[source, at], rows[source, at], rest[source, at]
    excess = np.maximum(0, own - size * (total[at] - own * members[source]) / (rest + 1))
    # As in any score test the variance is that of both samples, or a few peers would seem exact.
    pooled = variance[at] + excess**2 * rest / (size * (size + rest) ** 2)
    error = size * pooled * (1 + size / (rest + 1)) + (size * varied[at]) ** 2
    # A trigger may have no row among the members, and is suspect for that very reason.
    unseen = (at >= len(named) - len(grid.triggers.columns)) & (rest < size)
    beyond = np.where(unseen, own, np.minimum(own, excess**2 / (2 * error + 1e-9)))

    shown, each = np.zeros_like(found), np.arange(len(found))
    shown[source, at] = beyond * known[source]
    shared, worst = (shown.sum(axis=0) - shown).argmax(axis=1), shown.argmax(axis=1)
    p_shared = _p_value(shown[each, shared], 2)
    p_worst = _p_value(shown[each, worst], 2 * len(named))
    worsts[held] = np.where(p_shared < p_worst, shared, worst)
    p_values[held] = np.minimum(p_shared, p_worst)
    return worsts, p_values


def _spreads(sums: Array, rows: Array, variance: Array) -> Array:
    """By region, how much the members' mean ratios vary beyond chance. Each counts by its rows."""
    order = np.argsort(-rows.sum(axis=1), kind="stable")[:200]
    sums, rows = sums[order], np.maximum(rows[order], 1e-9)
    gaps = sums / rows - sums.sum(axis=0) / rows.sum(axis=0)
    excess = np.where(
        rows >= np.median(rows, axis=0), (gaps / MEDIAN_GAP) ** 2 - variance / rows, np.nan
    )
    return np.sqrt(np.maximum(0, np.nanmedian(excess, axis=0)))


def worst_confusions(
    ratios: Ratios, counts: sparse.csr_array, members: NDArray[np.bool_], known: Array, room: float
) -> tuple[NDArray[np.intp], Array]:
    """Each source's worst confusion, as a column of `counts`, and its p-value.

    It must also be commoner than among the members, with their share raised by the `room`: both
    among the rows that the rule gives that class, and among those that have that label.
    """
    gains, rows, labels = ratios.confusions.tocoo(), counts.tocoo(), math.isqrt(counts.shape[1])
    wrong = gains.col // labels != gains.col % labels
    source, cell, gain = gains.row[wrong], gains.col[wrong], gains.data[wrong]
    worst, found = np.zeros(len(known), np.intp), np.zeros(len(known))
    if len(gain):
        own, sizes, beyond = counts[source, cell], [], []
        theirs = (members @ counts)[cell] - own * members[source]
        # Choosing rows by their features keeps the first share, and by their label the second.
        for of_rows, of_cell in zip(divmod(rows.col, labels), divmod(cell, labels), strict=True):
            totals = sparse.csr_array((rows.data, (rows.row, of_rows)), (len(known), labels))
            size = totals[source, of_cell]
            rest = (members @ totals)[of_cell] - size * members[source]
            usual = np.minimum(
                (theirs + 0.5 / labels) / (rest + 1) + room, own / np.maximum(size, 1)
            )
            beyond.append(rel_entr(own, size * usual) + rel_entr(size - own, size * (1 - usual)))
            sizes.append(size)
        gain = np.min([gain - np.log(2) * sizes[0], *beyond], axis=0)
        order = np.argsort(gain)
        worst[source[order]], found[source[order]] = cell[order], gain[order]
    return worst, _p_value(found * known, labels * (labels - 1))


def worst_tags(errors: TagErrors, room: float) -> Array:
    """Each source's p-value of leaving out, or adding, some tag so much more than the members."""
    return _p_value(errors.evidence(room).max(axis=1), len(errors.tags))


def _p_value(log_ratio: Array, tried: int) -> Array:
    return np.minimum(1, max(2, tried) * ndtr(-np.sqrt(2 * np.maximum(log_ratio, 0, dtype=float))))
