"""How a source's rows differ from the majority's, when its labels are not in question."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, rel_entr

from sourcevet._data.encoding import Encoded
from sourcevet._filter.baseline import Baseline, distance
from sourcevet._filter.probes import RISK, ROWS
from sourcevet._filter.regions import Column, cells_of
from sourcevet._filter.tally import Tally
from sourcevet._wording import shorten

# The share of a source's rows that must lie elsewhere for a difference to be worth a word.
NOTABLE = 0.1


@dataclass(frozen=True)
class Differences:
    """`level` is each source's part of delta. `sample` holds the rows of the `owners`."""

    baseline: Baseline
    tally: Tally
    level: float
    sample: Encoded
    owners: NDArray[np.intp]

    @cached_property
    def sizes(self) -> NDArray[np.float64]:
        """By source: the distance in each column, the difficulty and the labels; 0 if not notable."""
        baseline, peers = self.baseline, self.baseline.totals[ROWS, 0]
        own = [*baseline.shares(self.tally.sums[ROWS]), self.tally.labels]
        usual = [
            *(each / peers for each in baseline.shares(baseline.bins[ROWS])),
            baseline.label_shares,
        ]
        sizes = np.column_stack([distance(*pair, peers) for pair in zip(own, usual, strict=True)])
        for index, (counts, shares) in enumerate(zip(own, usual, strict=True)):
            notable = sizes[:, index] >= NOTABLE
            notable[notable] = _differ(counts[notable], shares * peers, self.level / len(own))
            sizes[~notable, index] = 0
        return sizes

    def columns(self, source: int) -> tuple[str, ...]:
        columns = self.baseline.probes.regions.columns
        return tuple(dict.fromkeys(columns[index].name for index in self._differing(source)))

    def _differing(self, source: int) -> list[int]:
        sizes = self.sizes[source, :-2]
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()

    def faults(self, source: int) -> list[str]:
        """Clauses for the columns that look like a unit mistake or a stand-in for missing."""
        columns, found = self.baseline.probes.regions.columns, []
        for index in self._differing(source)[:3]:
            if columns[index].kind == "number" and len(rows := self._rows_of(source)):
                own = cells_of(self.sample.take(rows), columns[index])
                found.append(_fault(columns[index], own[~np.isnan(own)], self._usual(index)))
        return [clause for clause in found if clause]

    def clauses(self, source: int) -> list[str]:
        clauses = self.faults(source)[:2]
        if not clauses:
            clauses = [self._in_column(source, index) for index in self._differing(source)[:2]]
        if self.sizes[source, -1]:
            clauses.append(self.base_rate(source))
        if self.sizes[source, -2] and not clauses:
            sums, usual = self.tally.sums[:, source, 0], self.baseline.totals[:, 0]
            ratio = (sums[RISK] / sums[ROWS]) / (usual[RISK] / usual[ROWS])
            kind = "harder" if ratio > 1.1 else "easier" if ratio < 0.9 else "another mix of"
            clauses.append(f"it has {kind} cases")
        return clauses

    def base_rate(self, source: int) -> str:
        own, usual = self.tally.labels[source] / self.tally.rows[source], self.baseline.label_shares
        group = int((own - usual).argmax())
        name = self.baseline.probes.task.groups[group]
        return f"{own[group]:.0%} of its labels are {name} (the majority: {usual[group]:.0%})"

    def _in_column(self, source: int, index: int) -> str:
        own = self.baseline.shares(self.tally.sums[ROWS, source])[index] / self.tally.rows[source]
        usual = (
            self.baseline.shares(self.baseline.bins[ROWS])[index] / self.baseline.totals[ROWS, 0]
        )
        wordings, bins = self._regions[index]
        own, usual = bins @ own, bins @ usual
        best = int(np.abs(own - usual).round(6).argmax())
        return f"{wordings[best]} in {own[best]:.0%} of its rows (the majority: {usual[best]:.0%})"

    @cached_property
    def _regions(self) -> list[tuple[tuple[str, ...], NDArray]]:
        columns = (zip(*c.regions(), strict=True) for c in self.baseline.probes.regions.columns)
        return [(wordings, np.array(bins)) for wordings, bins in columns]

    @cached_property
    def _order(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        sizes = np.bincount(self.owners, minlength=len(self.tally.rows))
        return np.argsort(self.owners, kind="stable"), np.append(0, sizes.cumsum())

    def _rows_of(self, source: int) -> NDArray[np.intp]:
        order, starts = self._order
        return order[starts[source] : starts[source + 1]]

    @cached_property
    def _alike(self) -> dict[int, NDArray[np.float64]]:
        return {}

    def _usual(self, index: int) -> NDArray[np.float64]:
        """Values of a column, from the members that lie closest to the majority in it."""
        if index not in self._alike:
            members, sizes = self.baseline.weights > 0, self.sizes[:, index]
            rows = np.flatnonzero((members & (sizes <= np.median(sizes[members])))[self.owners])
            column = self.baseline.probes.regions.columns[index]
            values = cells_of(self.sample.take(rows[:: 1 + len(rows) // 2_000]), column)
            self._alike[index] = values[~np.isnan(values)]
        return self._alike[index]


def _differ(counts: NDArray, usual: NDArray, level: float) -> NDArray[np.bool_]:
    """The likelihood-ratio test that each row of counts has the same shares as the usual ones."""
    rows, common = counts.sum(axis=1, keepdims=True), counts + usual
    common /= common.sum(axis=1, keepdims=True)
    deviance = rel_entr(counts, rows * common) + rel_entr(usual, usual.sum() * common)
    return np.asarray(2 * deviance.sum(axis=1) > chdtri((common > 0).sum(axis=1), level))


def _fault(column: Column, own: NDArray, usual: NDArray) -> str:
    if len(own) < 5 or len(usual) < 5:
        return ""
    name = shorten(column.name)
    values, counts = np.unique(own, return_counts=True)
    value, share = values[counts.argmax()], counts.max() / len(own)
    others = usual[usual != value]
    if share >= 0.1 and np.mean(usual == value) < share / 3 and len(np.unique(others)) > 10:
        low, lower, upper, high = np.quantile(others, [0.005, 0.25, 0.75, 0.995])
        if not low - (upper - lower) / 2 <= value <= high + (upper - lower) / 2:
            return (
                f"{name} is {column.show(value)} in {share:.0%} of its values, "
                "which may stand for a missing value"
            )
    if not own.any() or not usual.any():
        return ""
    # Under another unit, low and high values alike grow by one factor.
    ratios = np.quantile(np.abs(own[own != 0]), [0.25, 0.5, 0.9])
    ratios /= np.quantile(np.abs(usual[usual != 0]), [0.25, 0.5, 0.9])
    factor = float(np.median(ratios))
    if np.ptp(np.log(ratios)) < np.abs(np.log(factor)) / 3 and not 0.5 < factor < 2:
        size = f"{factor:,.0f}" if factor >= 10 else f"{factor:.2g}"
        return f"{name} is about {size} times the majority's, which may be another unit"
    return ""
