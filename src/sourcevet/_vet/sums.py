"""Each source's sums: computed for a block and merged, so that memory and Dask share one path."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._tasks.classes import given
from sourcevet._tasks.task import Array, Task
from sourcevet._vet.events import Events
from sourcevet._vet.judged import Grid, Judged

MOST_EXAMPLES = 5


@dataclass(frozen=True)
class Sums:
    """Fields add up, except for frames of example rows, of which the worst are kept."""

    def merge(self, other: Self) -> Self:
        pairs = ((getattr(self, each.name), getattr(other, each.name)) for each in fields(self))
        return type(self)(
            *(_worst(pd.concat([a, b])) if isinstance(a, pd.DataFrame) else a + b for a, b in pairs)
        )


@dataclass(frozen=True)
class Tally(Sums):
    """What the rule makes of each source's rows, before its habits are known.

    `events` counts the noes and the yeses by channel and level. `bins` counts the rule's hits and
    misses in each bin of the grid, and `residuals` sums the residuals there. `moment` is the sum of
    residual times score. `confusions` has a column for each expected and each given label.
    `credit` sums the chance that a label is right. Where other answers outvote a source, `backing`
    sums the features' log odds in its favour.
    """

    rows: Array
    faulty: Array
    repeated: Array
    uncounted: Array
    risk: Array
    misses: Array
    credit: Array
    moment: Array
    backing: Array
    events: Array
    bins: Array
    residuals: Array
    confusions: sparse.csr_array
    examples: pd.DataFrame

    @classmethod
    def of(cls, task: Task, grid: Grid, events: Events, sources: int, judged: Judged) -> Tally:
        source, count, (belief, _, inference, alone) = judged.source, judged.count, judged.ruling
        opinion = task.opinion(belief, judged.target)
        right, wrong = task.log_chances(belief, judged.target)
        doubt, expected, miss = wrong - right, opinion.expected, opinion.miss
        credit = ~miss if inference is None else inference.credit
        residual = opinion.residual * count
        backing = np.zeros(len(source))
        if alone is not None:
            backing = given(alone, judged.target) - given(alone, expected)
        total = partial(np.bincount, source, minlength=sources)
        shown = {"source": source, "row": judged.position, "given": judged.target}
        examples = pd.DataFrame(shown | {"expected": expected, "doubt": doubt}, copy=False)
        return cls(
            total(count),
            total(judged.faulty),
            total(~judged.faulty * (1 - judged.weight)),
            total((count > 0) * (1 - count)),
            total(opinion.risk * count),
            total(opinion.miss * count),
            total(credit * count),
            total(residual * opinion.score),
            total(backing * count * miss),
            events.table(*task.events(belief, judged.target), source, count, sources),
            by_bin(grid, judged.bins, 2 * source + miss, count, 2 * sources).reshape(
                sources, 2, -1
            ),
            by_bin(grid, judged.bins, source, residual, sources),
            by_confusion(task, judged, expected, 1.0 * ~judged.faulty, sources),
            _worst(examples[miss & ~judged.faulty]),
        )


def by_bin(grid: Grid, bins: NDArray, owner: NDArray, values: Array, owners: int) -> Array:
    """The sums of `values`, by owner and bin of the grid."""
    sums, values = np.empty((owners, grid.starts[-1]), np.float32), values.astype(np.float64)
    for cells, start, end in zip(bins, grid.starts, grid.starts[1:], strict=False):
        total = np.bincount(owner * (end - start) + cells, values, owners * (end - start))
        sums[:, start:end] = total.reshape(owners, -1)
    return sums


def by_confusion(
    task: Task, judged: Judged, expected: NDArray, values: Array, sources: int
) -> sparse.csr_array:
    """The sums of `values` by source, and by expected label times labels plus given label."""
    labels = len(task.groups)
    cell = task.group_of(expected) * labels + task.group_of(judged.target)
    code, cells = pd.factorize(judged.source * labels**2 + cell)
    return sparse.csr_array(
        (np.bincount(code, values), divmod(cells, labels**2)), (sources, labels**2)
    )


def _worst(examples: pd.DataFrame) -> pd.DataFrame:
    order = np.argsort(-examples["doubt"].to_numpy(), kind="stable")
    source = examples["source"].to_numpy()[order]
    return examples.iloc[order[pd.Series(source).groupby(source).cumcount() < MOST_EXAMPLES]]
