"""The first sums by source: what the rule makes of its rows, before its own response is known."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._tasks.classes import given
from sourcevet._tasks.task import Array, Task
from sourcevet._vet.reference import Grid, Reference
from sourcevet._vet.summarise.rows import Evaluated


@dataclass(frozen=True)
class Sums:
    """A summary whose fields all add up."""

    def merge(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Counts(Sums):
    """`rows` is a source's worth as evidence, of its `size` in rows.

    `misses` counts the labels that are not the rule's, and `risk` how many are expected. `events`
    counts the noes and the yeses by channel and level, `scores` the rows by the plain rule's level,
    and `bins` the hits and the misses in each bin of the grid. `confusions` has a column for each
    expected and each given label, and `faults` one for each fault in the cells. `credit` sums the
    chance that a label is right, and `wary` is as in `Inference`. `gold` has the rows with gold,
    and their credit. Where other answers outvote a source, `backing` sums the features' log odds in
    its favour. `offsets` sums those of amounts. The events' log likelihood under the rule is
    `overstated` by labels far off.
    """

    size: Array
    rows: Array
    risk: Array
    misses: Array
    credit: Array
    wary: Array
    gold: Array
    backing: Array
    offsets: Array
    overstated: Array
    events: Array
    scores: Array
    bins: Array
    confusions: sparse.csr_array
    faults: sparse.csr_array

    @classmethod
    def of(cls, reference: Reference, rows: Evaluated) -> Counts:
        task, sources = reference.rule.task, len(reference.members)
        source, count, (belief, _, inference, alone) = rows.source, rows.count, rows.prediction
        outcome, total = task.outcome(belief, rows.target), partial(_total, source, sources)
        backing = np.zeros(sources)
        if alone is not None:
            odds = given(alone, rows.target) - given(alone, outcome.expected)
            backing = total(odds * count * outcome.miss)
        marked = np.ones(len(rows.marks.row)), (source[rows.marks.row], rows.marks.fault)
        bins = by_bin(reference.grid, rows.bins, 2 * source + outcome.miss, count, 2 * sources)
        levelled, offsets = reference.levels.removed(source, rows.target), outcome.offset
        if reference.levels.amount.any():
            offsets = task.outcome(belief, levelled).offset + reference.levels.offset[source, 0]
        answers, overstated = task.events(belief, levelled), np.zeros(sources)
        events = reference.events.table(*answers, source, count, sources)
        scores = events.sum(axis=0)
        if reference.class_odds:
            answers = reference.class_odds.events(task, source, belief, rows.target)
            events = reference.events.table(*answers, source, count, sources)
        if task.ordered:
            overstated = total(reference.events.overstated(*answers) * count)
        credit, known = count * ~outcome.miss, np.zeros(len(source), bool)
        if inference is not None:
            shared = rows.shared[0]
            credit, known = count * inference.credit, np.isin(shared.item, shared.gold_items)
        gold = [np.bincount(source[known], each[known], sources) for each in (count, credit)]
        return cls(
            total(None),
            total(count),
            total(outcome.risk * count),
            total(outcome.miss * count),
            total(credit),
            total(credit if inference is None else count * inference.wary),
            np.column_stack(gold),
            backing,
            total(offsets * count),
            overstated,
            events,
            scores,
            bins.reshape(sources, 2, -1),
            by_confusion(task, rows, outcome.expected, 1.0 * ~rows.unjudged, sources),
            sparse.csr_array(marked, (sources, len(reference.faults))),
        )


def _total(source: NDArray[np.intp], sources: int, values: Array | None) -> Array:
    return np.bincount(source, values, sources)


def by_bin(grid: Grid, bins: NDArray, owner: NDArray, values: Array, owners: int) -> Array:
    """The sums of `values`, by owner and bin of the grid. Complex ones give two for one pass."""
    values = values.astype(np.result_type(values, float), copy=False)
    sums = np.empty((owners, grid.starts[-1]), np.csingle if np.iscomplexobj(values) else np.single)
    total = np.empty((owners, np.diff(grid.starts).max()), values.dtype)
    owner = owner.astype(np.int32)
    for cells, (start, end) in zip(bins, pairwise(grid.starts), strict=True):
        # Unlike NumPy's sums by index, SciPy's lets other threads run.
        sparse.coo_array((values, (owner, cells.astype(np.int32))), total.shape).toarray(out=total)
        sums[:, start:end] = total[:, : end - start]
    return sums


def confusion_of(task: Task, expected: NDArray, target: NDArray) -> NDArray[np.intp]:
    """The expected label times the number of labels, plus the given label."""
    return task.group_of(expected) * len(task.groups) + task.group_of(target)


def by_confusion(
    task: Task, rows: Evaluated, expected: NDArray, values: Array, sources: int
) -> sparse.csr_array:
    """The sums of `values`, by source and confusion."""
    width = len(task.groups) ** 2
    cell = rows.source * width + confusion_of(task, expected, rows.target)
    if sources * width <= len(cell):
        return sparse.csr_array(np.bincount(cell, values, sources * width).reshape(sources, -1))
    code, cells = pd.factorize(cell)
    return sparse.csr_array((np.bincount(code, values), divmod(cells, width)), (sources, width))
