"""How a source's rows differ from the majority's, when its labels are not in question."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, rel_entr

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.faults import fault_in
from sourcevet._filter.leniency import distance
from sourcevet._filter.probes import RISK, ROWS
from sourcevet._filter.reading import Coded
from sourcevet._filter.regions import Column
from sourcevet._filter.tally import Tally

# The share of a source's rows that must lie elsewhere for a difference to be worth a word.
NOTABLE, FEWEST_ROWS = 0.1, 3
_CASES, _LABELS = -2, -1


class Fault(NamedTuple):
    column: Column
    wording: str


@dataclass(frozen=True)
class Differences:
    """Compares counts by bin in each column, then in the rule's cells, and last by label.

    `level` is each source's part of delta.
    """

    baseline: Baseline
    tally: Tally
    sample: Coded
    level: float

    @cached_property
    def _own(self) -> list[NDArray[np.float64]]:
        return [*self.baseline.probes.by_column(self.tally.sums[ROWS]), self.tally.labels]

    @cached_property
    def _ordinary(self) -> NDArray[np.float64]:
        """The weights of the members most like the rest. An odd one would make all look odd."""
        everyone, inside = self.baseline.weights, np.flatnonzero(self.baseline.weights)

        def oddness(weights: NDArray) -> NDArray[np.float64]:
            peers = float(weights @ self.tally.rows)
            return np.max([distance(c[inside], weights @ c / peers, peers) for c in self._own], 0)

        odd, closest = oddness(everyone), everyone.copy()
        closest[inside[odd > max(np.sort(odd)[len(odd) // 2], NOTABLE / 2)]] = 0
        # Where no majority is alike, the closest half would be an arbitrary one.
        return closest if np.median(oddness(closest)) < NOTABLE else everyone

    @cached_property
    def _usual(self) -> list[NDArray[np.float64]]:
        return [self._ordinary @ each for each in self._own]

    @cached_property
    def sizes(self) -> NDArray[np.float64]:
        """By source and comparison: the distance from the majority, or 0 if it is not notable."""
        sizes = np.zeros((len(self.tally.rows), len(self._own)))
        for index, (own, usual) in enumerate(zip(self._own, self._usual, strict=True)):
            size = distance(own, usual / usual.sum(), usual.sum())
            notable = np.flatnonzero((size >= NOTABLE) & (size * self.tally.rows >= FEWEST_ROWS))
            notable = notable[_differ(own[notable], usual, self.level / len(self._own))]
            sizes[notable, index] = size[notable]
        if self.baseline.members.answered.any():  # a cell then tells who else answered
            sizes[:, _CASES] = 0
        return sizes

    def columns(self, source: int) -> tuple[str, ...]:
        columns = self.baseline.probes.regions.columns
        return tuple(dict.fromkeys(columns[index].name for index in self._differing(source)))

    def clauses(self, source: int) -> list[str]:
        """The main differences, in words."""
        clauses = [fault.wording for fault in self.faults.get(source, [])[:2]]
        clauses = clauses or [self._in_column(source, each) for each in self._differing(source)[:2]]
        if self.sizes[source, _CASES] and not clauses and not self.sizes[source, _LABELS]:
            risk = self.tally.sums[RISK, :, 0]
            ratio = (
                risk[source]
                / self.tally.rows[source]
                / (self._ordinary @ risk / self._usual[0].sum())
            )
            kind = "harder" if ratio > 1.1 else "easier" if ratio < 0.9 else "another mix of"
            clauses.append(f"it has {kind} cases")
        if self.sizes[source, _LABELS] or not clauses:
            own, usual = self._shares(source, _LABELS)
            group = int((own - usual).argmax())
            name = self.baseline.probes.task.groups[group]
            clauses.append(
                f"{own[group]:.0%} of its labels are {name} (the majority: {usual[group]:.0%})"
            )
        return clauses

    @cached_property
    def faults(self) -> dict[int, list[Fault]]:
        """For sampled sources, the columns that look like another unit or hold a stand-in."""
        columns, dense = self.baseline.probes.regions.columns, self.sample.features.dense
        ordinary = np.flatnonzero(self._ordinary[self.sample.source])
        usual = dense[ordinary[:: 1 + len(ordinary) // 2_000]]
        faults: dict[int, list[Fault]] = {}
        for source in np.flatnonzero(self.sizes[:, :_CASES].any(axis=1)).tolist():
            own = dense[self.sample.rows_of(source)]
            for tried, index in enumerate(self._differing(source)):
                if tried >= 8 and source not in faults:
                    break
                column = columns[index]
                if column.kind != "number" or (at := column.position) >= dense.shape[1]:
                    continue
                if wording := fault_in(column, own[:, at], usual[:, at]):
                    faults.setdefault(source, []).append(Fault(column, wording))
        return faults

    def _differing(self, source: int) -> list[int]:
        sizes = self.sizes[source, :_CASES]
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()

    def _shares(self, source: int, index: int) -> tuple[NDArray, NDArray]:
        own, usual = self._own[index][source], self._usual[index]
        return own / own.sum(), usual / usual.sum()

    def _in_column(self, source: int, index: int) -> str:
        wordings, bins = self._regions[index]
        own, usual = (bins @ each for each in self._shares(source, index))
        # Of a region and its complement, name the one that the source has more of.
        best = int((np.abs(own - usual) + 0.02 * (own > usual)).round(6).argmax())
        return f"{wordings[best]} in {own[best]:.0%} of its rows (the majority: {usual[best]:.0%})"

    @cached_property
    def _regions(self) -> list[tuple[tuple[str, ...], NDArray]]:
        columns = (zip(*c.regions(), strict=True) for c in self.baseline.probes.regions.columns)
        return [(wordings, np.array(bins)) for wordings, bins in columns]


def _differ(counts: NDArray, usual: NDArray, level: float) -> NDArray[np.bool_]:
    """The likelihood-ratio test that each row of counts has the same shares as the usual ones."""
    rows, common = counts.sum(axis=1, keepdims=True), counts + usual
    common /= common.sum(axis=1, keepdims=True)
    deviance = rel_entr(counts, rows * common) + rel_entr(usual, usual.sum() * common)
    return np.asarray(2 * deviance.sum(axis=1) > chdtri((common > 0).sum(axis=1), level))
