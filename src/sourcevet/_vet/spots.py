"""Wrong labels in one spot: a region of the features, or one class given as another.

With p the rule as seen through a source's honest habits, and q the chance of a wrong label, the
product of (p + q) / 2p over a spot's rows is the likelihood ratio of "half of these are wrong".
It is at most the ratio at the best share, so Wilks' theorem gives a p-value. It grows only where
the labels are nearer to half wrong than to right, which is always enough to matter.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr, rel_entr

from sourcevet._tasks.task import Array, Task
from sourcevet._vet.constants import MATTERS
from sourcevet._vet.habits import MEDIAN_GAP
from sourcevet._vet.judged import Grid, Judged
from sourcevet._vet.mix import others
from sourcevet._vet.noise import SHARES, SLIGHT, Clean, log_likelihoods, odds_of_wrong
from sourcevet._vet.sums import Sums, by_bin, by_confusion


@dataclass(frozen=True)
class Ratios(Sums):
    """Log likelihood ratios: by bin, by confusion, and of each share of noise in all rows.

    `squares` sums the members' squared ratios in each bin.
    """

    bins: Array
    squares: Array
    confusions: sparse.csr_array
    noise: Array

    @classmethod
    def of(
        cls,
        task: Task,
        grid: Grid,
        members: NDArray[np.bool_],
        slope: Array,
        shift: Array,
        clean: Clean,
        judged: Judged,
    ) -> Ratios:
        source, count, belief, sources = (
            judged.source,
            judged.count,
            judged.ruling.belief,
            len(slope),
        )
        seen = task.seen(belief, slope[source], shift[:, source])
        ratio, right = odds_of_wrong(task, seen, judged.target)
        # Other laws than that of classes may have a longer tail than the rule gives them.
        allowed = float(SHARES[clean.floor if task.discrete else max(clean.floor, SLIGHT)])
        honest = 1 - allowed + allowed * ratio
        evidence = np.log((1 + ratio) / honest / 2)
        bins = by_bin(grid, judged.bins, source, count * evidence, sources)
        at = np.flatnonzero(members[source])
        squares = by_bin(grid, judged.bins[:, at], 0 * at, (count * evidence**2)[at], 1)[0]
        confusions = sparse.csr_array((sources, len(task.groups) ** 2))
        if task.discrete:
            # Here q is 1 for one label, and each row that points to the class pays log 2 later.
            gain = count * np.log(np.exp(-right.clip(min=-30)) + 1) - count * np.log(honest)
            expected = task.opinion(belief, judged.target).expected
            confusions = by_confusion(task, judged, expected, gain, sources)
        noise = log_likelihoods(clean.odds(task, judged), source, count, sources)
        return cls(bins, squares, confusions, noise)


def worst_regions(
    grid: Grid, ratios: Ratios, bins: Array, members: NDArray[np.bool_], known: Array
) -> tuple[NDArray[np.intp], Array]:
    """Each source's worst region, and the p-value of that being so bad.

    Half of the budget goes to the region in which the other sources are worst, since faults are
    often shared. The source's own labels play no part in that choice. Evidence counts as far as
    the source's rows are `known` to the rule.
    """
    named, regions = grid.regions[0], grid.regions[1].astype(np.float32)
    found, rows, misses = (each @ regions for each in (ratios.bins, bins.sum(axis=1), bins[:, 1]))
    # The rule may fail there for everyone, so the source must also be worse than the members are.
    rest, peers = others(rows, members), members @ rows + 1
    worse = (found > 0) & (misses > rows * (others(misses, members) / (rest + 1) + MATTERS))
    source, at = np.nonzero(worse & [region is not None for region in named])
    total = members @ found
    variance = ratios.squares @ regions / peers - (total / peers) ** 2
    varied = _spreads(found[members], rows[members], variance)
    own, size, rest = found[source, at], rows[source, at], rest[source, at]
    excess = np.maximum(0, own - size * (total[at] - own * members[source]) / (rest + 1))
    error = size * variance[at] * (1 + size / (rest + 1)) + (size * varied[at]) ** 2
    beyond = np.where(rest >= size, np.minimum(own, excess**2 / (2 * error + 1e-9)), own)

    shown, each = np.zeros_like(found), np.arange(len(found))
    shown[source, at] = beyond * known[source]
    shared, worst = (shown.sum(axis=0) - shown).argmax(axis=1), shown.argmax(axis=1)
    p_shared = _p_value(shown[each, shared], 2)
    p_worst = _p_value(shown[each, worst], 2 * len(named))
    return np.where(p_shared < p_worst, shared, worst), np.minimum(p_shared, p_worst)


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

    It must also be commoner than among the members, with that share raised by the `room`.
    """
    gains, rows, labels = ratios.confusions.tocoo(), counts.tocoo(), math.isqrt(counts.shape[1])
    wrong = gains.col // labels != gains.col % labels
    source, cell, gain = gains.row[wrong], gains.col[wrong], gains.data[wrong]
    worst, found = np.zeros(len(known), np.intp), np.zeros(len(known))
    if len(gain):
        pointed = sparse.csr_array(
            (rows.data, (rows.row, rows.col // labels)), (len(known), labels)
        )
        own, size = counts[source, cell], pointed[source, cell // labels]
        theirs = (members @ counts)[cell] - own * members[source]
        usual = (theirs + 0.5 / labels) / (
            (members @ pointed)[cell // labels] - size * members[source] + 1
        )
        usual = np.minimum(usual + room, own / np.maximum(size, 1))
        beyond = rel_entr(own, size * usual) + rel_entr(size - own, size * (1 - usual))
        gain = np.minimum(gain - np.log(2) * size, beyond)
        order = np.argsort(gain)
        worst[source[order]], found[source[order]] = cell[order], gain[order]
    return worst, _p_value(found * known, labels * (labels - 1))


def _p_value(log_ratio: Array, tried: int) -> Array:
    return np.minimum(1, max(2, tried) * ndtr(-np.sqrt(2 * np.maximum(log_ratio, 0, dtype=float))))
