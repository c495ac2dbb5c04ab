"""Faulty cells: wild values, a stand-in for missing, and another unit.

A wild value shows by itself. Other odd values may be a source's real population, so the labels
decide: the cells are faulty if the rule fits them better once the cells are mended.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._result.finding import Finding, Region
from sourcevet._rule.rule import Rule
from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Encoder
from sourcevet._tasks.task import Array
from sourcevet._vet.constants import CLEAR, MATTERS, WILD_GAP
from sourcevet._vet.events import Events

# Fewer values than this say nothing of a source's range.
FEWEST_VALUES = 20
MOST_SUSPECTS = 300


class Suspect(NamedTuple):
    """A source's `rows` in the sample, and its odd `columns`, with each one's `factors` if in
    another unit, and its commonest odd `values` where those may stand for missing."""

    source: int
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    factors: Array
    values: Array


@dataclass(frozen=True)
class Ranges:
    """By numeric column: the `middle`, the `bulk` that most sources reach, the `usual` range, which
    is a little wider, and the `tame` one."""

    middle: Array
    bulk: Array
    usual: Array
    tame: Array

    @classmethod
    def fit(cls, numbers: Array, source: NDArray[np.intp]) -> Ranges:
        by_source = pd.DataFrame(numbers).groupby(source)
        enough = by_source.count() >= FEWEST_VALUES
        ends = [ends.where(enough).median() for ends in (by_source.min(), by_source.max())]
        ordered, known = np.sort(numbers.T), (~np.isnan(numbers)).sum(axis=0)
        places = (np.array([[0.01], [0.5], [0.99]]) * (known - 1).clip(min=0)).round().astype(int)
        low, middle, high = ordered[np.arange(len(ordered)), places]
        told = (enough.sum() >= 3).to_numpy()
        bulk = np.where(told, ends, [low, high])
        tame = np.array([_tame(*each) for each in zip(ordered, middle, *bulk, strict=True)])
        tame = tame.reshape(-1, 2).T
        width = bulk[1] - bulk[0]
        usual = np.where(told & (width > 0), bulk + MATTERS * np.array([-width, width]), tame)
        return cls(middle, np.where(told & (width > 0), bulk, [[-np.inf], [np.inf]]), usual, tame)


def _tame(ordered: Array, middle: float, low: float, high: float) -> tuple[float, float]:
    """Walk outwards from the bulk, up to the first gap."""
    gaps = np.abs(ordered[(ordered < low) | (ordered > high)] - middle)
    reach = max(high - middle, middle - low) or (np.median(gaps) if len(gaps) else np.inf)
    gaps = np.append(reach, np.sort(gaps[gaps > reach]))
    reach = WILD_GAP * gaps[np.append(gaps[1:] > WILD_GAP * gaps[:-1], True).argmax()]
    return middle - reach, middle + reach


def outside(numbers: Array, ends: Array) -> Any:
    return (numbers < ends[0]) | (numbers > ends[1])


@dataclass(frozen=True)
class Faults:
    """`columns` are the numeric ones. `ends` narrows the tame ranges for some sources.

    The rest is by source too. `odd` names its columns with wild or doubted values. `doubted` is
    like `ends`, for wherever the labels do not speak for the values.
    """

    columns: NDArray[np.intp]
    names: list[str]
    ranges: Ranges
    ends: dict[int, Array] = field(default_factory=dict)
    findings: dict[int, list[Finding]] = field(default_factory=dict)
    p_values: dict[int, float] = field(default_factory=dict)
    odd: dict[int, tuple[str, ...]] = field(default_factory=dict)
    doubted: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def fit(cls, encoder: Encoder, rows: Coded) -> Faults:
        """With wild values only."""
        columns = np.flatnonzero([encoder.kinds[name] == "number" for name in encoder.numbers])
        ranges = Ranges.fit(rows.features.dense[:, columns], rows.source)
        names = [encoder.numbers[at] for at in columns]
        row, column = np.nonzero(outside(rows.features.dense[:, columns], ranges.tame))
        wild: dict[int, tuple[str, ...]] = {}
        for source, at in sorted(set(zip(rows.source[row].tolist(), column, strict=True))):
            wild[source] = (*wild.get(source, ()), names[at])
        return cls(columns, names, ranges, odd=wild)

    def numbers(self, rows: Coded) -> Array:
        dense = rows.features.dense
        return dense if len(self.columns) == dense.shape[1] else dense[:, self.columns]

    def marks(self, rows: Coded, doubted: bool = False) -> NDArray[np.bool_]:
        """Which rows have a faulty cell, or a `doubted` one."""
        numbers, narrowed = self.numbers(rows), self.doubted if doubted else self.ends
        marks = outside(numbers, self.ranges.tame).any(axis=1)
        if narrowed:
            slot = pd.Index(list(narrowed)).get_indexer(rows.source)
            ends = np.stack(list(narrowed.values()), axis=1)[:, slot[slot >= 0]]
            marks[slot >= 0] = outside(numbers[slot >= 0], ends).any(axis=1)
        return marks

    def suspects(
        self, rows: Coded, unlike: NDArray[np.bool_], spared: NDArray[np.bool_]
    ) -> list[Suspect]:
        """Sources with values far outside the usual range or, if `unlike`, in another unit.

        Rows that are `spared` may carry a trigger, and must not pass for faulty ones.
        """
        numbers, usual = self.numbers(rows), self.ranges.usual
        if not len(self.columns):
            return []
        odd = outside(numbers, usual)
        far = outside(numbers, usual + MATTERS * np.outer([-1, 1], usual[1] - usual[0]))
        far[spared] = False
        odds, fars = (pd.DataFrame(each).groupby(rows.source).sum() for each in (odd, far))
        piled = (fars > CLEAR) & (2 * fars > odds) & np.isfinite(usual[0])
        # Where most sources lie outside, each has a range of its own and none is the usual one.
        banded = 2 * (
            odds.div(np.bincount(rows.source)[odds.index], axis=0) > MATTERS
        ).sum() >= len(odds)
        piled &= ~banded
        tried = piled.index[piled.any(axis=1) | unlike[piled.index]][:MOST_SUSPECTS]
        if not len(tried):
            return []
        plain = ~np.isin(rows.source, tried) if 2 * len(tried) < len(piled) else ~odd.any(axis=1)
        typical, found = magnitudes(numbers[plain][:: 1 + len(rows) // 5_000]), []
        for source in tried:
            at = np.flatnonzero(rows.source == source)
            factors = unit_factors(magnitudes(numbers[at]), typical)
            factors[banded] = 1
            if len(columns := np.flatnonzero(piled.loc[source].to_numpy() | (factors != 1))):
                values = np.array([_stand_in(numbers[at[odd[at, c]], c]) for c in columns])
                factors = np.where(np.isnan(values), factors[columns], 1)
                found.append(Suspect(source, at, columns, factors, values))
        return found

    def odd_rows(self, rows: Coded, suspect: Suspect) -> NDArray[np.bool_]:
        numbers = rows.features.dense[suspect.rows][:, self.columns]
        return outside(numbers, self._ends(suspect))[:, suspect.columns].any(axis=1)

    def settled(self, rows: Coded, suspects: list[Suspect], rule: Rule, events: Events) -> Faults:
        """With the suspects whose labels side with mended cells, by a rule that never saw them."""
        settled = replace(self, ends={}, findings={}, p_values={}, odd={**self.odd}, doubted={})
        for suspect in suspects:
            own, odd = rows.take(suspect.rows), self.odd_rows(rows, suspect)
            mended = _fits(self._mended(own, suspect), rule, events)
            # Mended cells must leave little for another base rate to explain.
            gain = (mended - _fits(own, rule, events)).min() - max(0, np.ptp(mended) - CLEAR**2)
            if gain > CLEAR**2 / 2:
                settled.ends[suspect.source] = self._ends(suspect)
            if gain > -CLEAR:
                settled.doubted[suspect.source] = self._ends(suspect)
                settled.odd.setdefault(
                    suspect.source, tuple(self.names[c] for c in suspect.columns)
                )
            named = (suspect.factors != 1) | ~np.isnan(suspect.values)
            if gain > (-CLEAR if named.any() else CLEAR**2 / 2):
                settled.findings[suspect.source] = list(self._findings(own, suspect))
            if named.any() and odd.mean() > 0.5:
                settled.p_values[suspect.source] = float(np.exp(-max(0, gain)))
        return settled

    def _ends(self, suspect: Suspect) -> Array:
        ends = self.ranges.tame.copy()
        ends[:, suspect.columns] = np.where(
            suspect.factors == 1, self.ranges.usual[:, suspect.columns], np.inf
        )
        return ends

    def _mended(self, own: Coded, suspect: Suspect) -> Coded:
        dense, at = own.features.dense.copy(), suspect.columns
        cells = dense[:, self.columns[at]] / suspect.factors
        odd = outside(cells, self.ranges.usual[:, at]) & (suspect.factors == 1)
        dense[:, self.columns[at]] = np.where(odd, self.ranges.middle[at], cells)
        return replace(own, features=own.features._replace(dense=dense))

    def _findings(self, own: Coded, suspect: Suspect) -> Iterator[Finding]:
        odd = outside(self.numbers(own), self._ends(suspect))[:, suspect.columns]
        names = np.array(self.names, dtype=object)[suspect.columns]
        if (scaled := suspect.factors != 1).any():
            numbers = {"factor": float(np.median(suspect.factors[scaled])), "share": 1.0}
            yield Finding("unit", numbers=numbers, columns=tuple(names[scaled]))
        for at in np.flatnonzero(~scaled & ~scaled.any())[:3]:
            numbers, value = {"share": float(odd[:, at].mean())}, float(suspect.values[at])
            if np.isnan(value):
                yield Finding("out_of_range", numbers=numbers, columns=(names[at],))
            else:
                region = Region(names[at], "is", value)
                yield Finding("stand_in", numbers=numbers, columns=(names[at],), region=region)


def magnitudes(numbers: Array) -> Array:
    """By column, the logs of a low, a middle and a high size of the values that are not 0."""
    sizes = np.sort(np.where(numbers == 0, np.nan, np.abs(numbers)).T)
    known = (~np.isnan(sizes)).sum(axis=1)
    places = (np.array([[0.25], [0.5], [0.9]]) * known).astype(int)
    padded = np.column_stack([sizes, np.full(len(sizes), np.nan)])
    return np.where(known >= FEWEST_VALUES, np.log(padded[np.arange(len(sizes)), places]), np.nan)


def unit_factors(own: Array, typical: Array, least: float = 2) -> Array:
    """Under another unit, low and high values alike grow by one factor. 1 where they do not."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        factor, uneven = np.median(own - typical, axis=0), np.ptp(own - typical, axis=0)
    even = (np.abs(factor) > np.log(least)) & (uneven < np.abs(factor) / 3)
    return np.exp(np.where(even, factor, 0))


def _stand_in(odd: Array) -> float:
    values, counts = np.unique(odd, return_counts=True)
    return (
        float(values[counts.argmax()])
        if len(odd) > CLEAR and counts.max() > 0.9 * len(odd)
        else np.nan
    )


def _fits(rows: Coded, rule: Rule, events: Events) -> Array:
    """The log likelihood of one source's labels, at the rule's base rates and at its own.

    Mending must help at both: an odd value can stand in for a base rate, and the other way round.
    """
    answers = rule.task.events(rule.without_answers(rows), rows.target)
    table = events.table(*answers, np.zeros(len(rows), np.intp), np.ones(len(rows)), 1)
    slope, offset, _ = events.habits(table, np.ones(1))
    return np.concatenate(
        [events.log_likelihood(table, slope, each) for each in (0 * offset, offset)]
    )
