"""The questions put to every source, and the per-source sums that answer them.

Every probe asks the same thing: among these rows, are there more misses than the majority has?
Rows are summed into bins, and a probe is a set of bins. The bins are, in order: all rows; each
lean and level; each event of the task; each bin of each column; each spike by lean;
each close call by the expected class.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._filter.regions import Regions
from sourcevet._filter.task import LEVELS, RISK_EDGES, Opinion, Task

ROWS, MISSES, RISK = range(3)
Family = Literal["overall", "sure", "lean", "close", "event", "region"]
# How each source's share of delta is spent.
BUDGET = {
    "overall": 0.1,
    "sure": 0.2,
    "shape": 0.3,
    "lean": 0.2,
    "close": 0.1,
    "event": 0.3,
    "region": 0.2,
}
CLOSE_EDGES = (0.1, 0.2, 0.3)


class Probe(NamedTuple):
    family: Family
    wording: str
    bins: NDArray[np.intp]


@dataclass(frozen=True)
class Probes:
    task: Task
    regions: Regions

    @cached_property
    def cells(self) -> slice:
        return slice(1, 1 + len(self.task.groups) * LEVELS)

    @cached_property
    def column_starts(self) -> NDArray[np.intp]:
        return self.cells.stop + len(self.task.events) + self.regions.starts

    @cached_property
    def _spikes(self) -> list[tuple[int, str, int]]:
        """The column, wording and bin of each spike that is also summed for each lean apart.

        With two classes, a trigger gives half its rows the label that they had anyway.
        """
        columns = self.regions.columns if self.task.outputs == 2 else []
        return [
            (index, *spike) for index, column in enumerate(columns) for spike in column.spikes()
        ]

    @cached_property
    def _close_calls(self) -> slice:
        """With two classes. A lean follows the base rate, so it cannot show a moved boundary."""
        start = int(self.column_starts[-1]) + 2 * len(self._spikes)
        return slice(start, start + 2 * (len(CLOSE_EDGES) + 1) * (self.task.outputs == 2))

    @property
    def width(self) -> int:
        return self._close_calls.stop

    @cached_property
    def all(self) -> list[Probe]:
        cells = np.arange(self.cells.start, self.cells.stop).reshape(-1, LEVELS)
        probes = [Probe("overall", "", np.zeros(1, dtype=int))]
        probes += [Probe("sure", "", cells[:, :level].ravel()) for level in (*range(1, 7), None)]
        spans = [slice(3), slice(5), slice(None)]
        if len(cells) <= 4:  # few leans leave room to look closer, at the doubtful rows too
            spans += [slice(2), slice(4), slice(7), slice(2, None), slice(4, None)]
        for name, levels in zip(self.task.groups, cells, strict=True):
            probes += [Probe("lean", name, levels[span]) for span in spans]
        for index, event in enumerate(self.task.events, self.cells.stop):
            probes.append(Probe("event", event.wording, np.array([index])))
        for column, start in zip(self.regions.columns, self.column_starts, strict=False):
            probes += [Probe("region", w, start + np.flatnonzero(b)) for w, b in column.regions()]
        halves = product((wording for _, wording, _ in self._spikes), self.task.groups)
        for index, (wording, name) in enumerate(halves, self.column_starts[-1]):
            wording = f"{wording} and the other features point to {name}"
            probes.append(Probe("region", wording, np.array([index])))
        calls = np.arange(self.width)[self._close_calls].reshape(-1, len(CLOSE_EDGES) + 1)
        for name, levels in zip(self.task.groups, calls, strict=False):
            probes += [Probe("close", name, levels[first:]) for first in range(1, len(levels))]
        return probes

    @cached_property
    def family(self) -> NDArray[np.str_]:
        return np.array([probe.family for probe in self.all])

    @property
    def shape_share(self) -> float:
        """The part that goes to the tests of shape, which need two groups of labels."""
        return 0.5 if self.task.events else BUDGET["shape"] * (len(self.task.groups) == 2)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each probe's part of a source's share of delta."""
        names, family, counts = np.unique(self.family, return_inverse=True, return_counts=True)
        budgets = np.array([BUDGET[name] for name in names])
        return ((1 - self.shape_share) * budgets / budgets.sum() / counts)[family]

    @cached_property
    def counts_classes(self) -> NDArray[np.bool_]:
        """Marks the probes whose misses are of a class, and not of a quantity's size."""
        return np.isin(self.family, ["sure", "lean"]) | (not self.task.events)

    @cached_property
    def two_sided(self) -> NDArray[np.intp]:
        """The probes over all leans or all rows, which show any loss of order in the labels."""
        return np.flatnonzero(np.isin(self.family, ["overall", "sure"]))

    @cached_property
    def ordering(self) -> NDArray[np.bool_]:
        """Marks those of them that nothing else moves, such as the level of a quantity."""
        return np.isin(self.family, ["overall", "sure"]) & self.counts_classes

    @property
    def order_probe(self) -> int:
        """The probe that counts every stray."""
        return int(self.two_sided[-1])

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        ends = np.cumsum([0, *(len(probe.bins) for probe in self.all)])
        layout = (np.ones(ends[-1]), np.concatenate([probe.bins for probe in self.all]), ends)
        return sparse.csr_array(layout, shape=(len(self.all), self.width))

    def of(self, bins: NDArray) -> NDArray[np.float64]:
        """Sums by bin, on the last axis, as sums by probe."""
        flat = bins.reshape(-1, bins.shape[-1])
        return (self._matrix @ flat.T).T.reshape(*bins.shape[:-1], len(self.all))

    def by_column(self, bins: NDArray) -> list[NDArray[np.float64]]:
        """Counts by bin, split into one array for each column and a last for the rule's cells."""
        cells, groups = bins[..., self.cells], len(self.task.groups)
        if groups > 12:  # too many leans to compare one by one
            cells = cells.reshape(*cells.shape[:-1], groups, LEVELS).sum(axis=-2)
        return [*(bins[..., start:stop] for start, stop in pairwise(self.column_starts)), cells]

    def sums(self, owner: NDArray, owners: int, opinion: Opinion, bins: NDArray) -> NDArray:
        """The rows, misses and risk (first axis) of each owner (second) in each bin (third)."""
        sums = np.zeros((3, self.width, owners))  # each bin's owners together, for speed

        def add(start: int, size: int, index: NDArray, miss: NDArray, risk: NDArray) -> None:
            """`index` is the bin, counted from `start`, times `owners`, plus the owner."""
            rows, misses, risks = sums[:, start : start + size].reshape(3, -1)
            rows[:] = np.bincount(index, minlength=len(rows))
            misses[:] = np.bincount(index[miss], minlength=len(rows))
            risks[:] = np.bincount(index, risk, len(rows))

        missed = np.flatnonzero(opinion.miss)
        add(0, 1, owner, missed, opinion.risk)
        cell = opinion.lean * LEVELS + sum(opinion.stray_risk >= edge for edge in RISK_EDGES)
        add(1, self.cells.stop - 1, cell * owners + owner, opinion.stray, opinion.stray_risk)
        for index, event in enumerate(self.task.events):
            risk = np.full(len(owner), event.rate)
            add(self.cells.stop + index, 1, owner, opinion.events[:, index], risk)
        for (start, stop), cell in zip(pairwise(self.column_starts), bins.T, strict=True):
            add(start, stop - start, cell * np.intp(owners) + owner, missed, opinion.risk)
        for index, (position, _, spike) in enumerate(self._spikes):
            rows = np.flatnonzero(bins[:, position] == spike)
            half, start = (
                opinion.lean[rows] * owners + owner[rows],
                self.column_starts[-1] + 2 * index,
            )
            add(start, 2, half, opinion.stray[rows], opinion.stray_risk[rows])
        if size := self.width - self._close_calls.start:
            cell = opinion.expected * (size // 2) + sum(
                opinion.risk >= edge for edge in CLOSE_EDGES
            )
            add(self._close_calls.start, size, cell * owners + owner, missed, opinion.risk)
        return sums.transpose(0, 2, 1)
