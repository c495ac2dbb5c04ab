"""One column that is empty, stuck or recoded, in another unit, or holds a stand-in.

Each is a share of rows in some cell, judged by `Peers`. Where another population could give the
same share, the `Company` that the values keep decides.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._gate.company import Company
from sourcevet._gate.reasons import Mask, Positions, Reason
from sourcevet._gate.shares import Peers
from sourcevet._gate.vocabulary import held_by_one
from sourcevet._result.finding import Region
from sourcevet._table import regions
from sourcevet._table.cells import NO_AMOUNT, spell
from sourcevet._tasks.task import Array
from sourcevet._vet.constants import CLEAR, MATTERS
from sourcevet._vet.faults import Ranges, magnitudes, outside, unit_factors
from sourcevet._vet.mix import Gap

# A mile is 1.6 kilometres, and no two common units are nearer but for the yard and the metre.
LEAST_FACTOR = 1.5
DECADES = 20 * 365
_STAND_INS = NO_AMOUNT | {"-1", "-9", "-99", "-999", "999", "-9999", "9999"}


@dataclass(frozen=True)
class Column:
    """Its `old` and `new` cells, as numbers or as codes of `values`. The label has no `name`."""

    name: str | None
    kind: str
    old: Array
    new: Array
    peers: Peers
    company: Company
    values: pd.Index | None = None
    # Accepted sources with a fault in this column, whose rows do not show what is usual.
    faulty: tuple[int, ...] = ()

    def fault(self, at: Positions, scaled: Collection[str | None]) -> Reason | None:
        """The first that the rows `at` show, since one fault often looks like several."""
        unit = partial(self._unit, scaled)
        tests: Sequence[Callable[[Positions, Array], Reason | None]] = {
            "number": (self._empty, unit, self._stuck, self._stand_in, self._out_of_range),
            "category": (self._empty, self._stuck, self._recoded),
            "text": (self._empty, self._stuck),
            "date": (self._empty, self._stand_in_date),
            "ignored": (self._empty,),
        }[self.kind]
        if self.name is None:  # its blanks and its unknown classes have tests of their own
            tests = tuple(test for test in tests if test not in (self._empty, self._recoded))
            at = at[~np.isnan(self.new[at])]
        return next(filter(None, (test(at, self.new[at]) for test in tests if len(at))), None)

    def _empty(self, at: Positions, cells: Array) -> Reason | None:
        old, new = np.isnan(self.old), np.isnan(cells)
        if not self._exceeded(old, new, MATTERS) or self._is_population(old, at[new]):
            return None
        return self._share("empty_column", old, new, at, region=Region(self._name, "missing"))

    def _stuck(self, at: Positions, cells: Array) -> Reason | None:
        values, counts = commonest(cells)
        if not len(values) or counts[0] < len(cells) / 2 or self._marks_batches:
            return None
        old, new = self.old == values[0], cells == values[0]
        if not self._exceeded(old, _but_first(new), 1) or self._is_population(old, at[new]):
            return None
        if self.name is None:
            label = self._shown(values[0])
            return Reason.of("one_label", at[new], old.mean(), new.mean(), classes=(label,))
        return self._share("stuck_column", old, new, at, region=self._holding(values[0]))

    def _stand_in(self, at: Positions, cells: Array) -> Reason | None:
        """A pile on one value, beyond the accepted ones or where its neighbours have none."""
        values, counts = commonest(cells)
        known = self._ordered
        if not len(values) or counts[0] <= CLEAR or not len(known) or self._is_batch(cells):
            return None
        held = np.searchsorted(known, values, "right") - np.searchsorted(known, values)
        excess = counts - CLEAR * held * len(cells) / len(known)
        first, *rest = np.argsort(-excess, kind="stable")[:2]
        value = values[first]
        alone = all(excess[first] > CLEAR * (1 + excess[each]) for each in rest)
        # If the whole column has moved, the pile is an old one in a new place.
        moved = np.mean((cells != value) & outside(cells, known[[0, -1]])) > MATTERS
        if not alone or moved:
            return None
        return self._pile(at, cells, value, 0 if self._lies_apart(value) else MATTERS)

    def _stand_in_date(self, at: Positions, cells: Array) -> Reason | None:
        """New dates lie beyond the old as a matter of course, but not decades away on one day."""
        if not len(self._ordered):
            return None
        far = cells[outside(cells, self._ordered[[0, -1]] + [-DECADES, DECADES])]
        values, counts = commonest(far)
        return (
            self._pile(at, cells, values[0], 0)
            if len(far) and counts[0] > max(CLEAR, len(far) / 2)
            else None
        )

    def _pile(self, at: Positions, cells: Array, value: float, least: float) -> Reason | None:
        old, new = self.old == value, cells == value
        if not self._exceeded(old, _but_first(new), least) or self._is_population(old, at[new]):
            return None
        where = {"region": self._holding(value), "numbers": {"share": new.mean()}}
        return self._share("stand_in", old, new, at, **where)

    def _unit(self, scaled: Collection[str | None], at: Positions, cells: Array) -> Reason | None:
        if (factor := self.factor(cells)) == 1 or self._marks_batches:
            return None
        # Half of the new sizes lie beyond their own median, and the accepted should not.
        middle, side = np.exp(magnitudes(cells[:, None])[1, 0]), np.sign(factor - 1)
        old, new = (side * np.abs(v) >= side * middle * 0.999**side for v in (self.old, cells))
        old, new = old & (self.old != 0), new[(cells != 0) & ~np.isnan(cells)]
        peers = replace(self.peers, source=self.peers.source[self._sized])
        if not peers.exceeded(old[self._sized], new, MATTERS, times=1):
            return None
        # No choice of rows like the accepted ones leaves their range.
        within = outside(cells, self._ordered[[0, -1]]).mean() < MATTERS
        if within and self.preference(scaled, at, cells / factor) > CLEAR**2 / 2:
            return None
        rows = at[np.argsort(-side * np.nan_to_num(np.abs(cells), nan=middle), kind="stable")]
        numbers = {"factor": factor, "share": 1.0}
        figures = np.exp(self._magnitudes[1, 0]), middle
        return Reason.of("unit", rows, *figures, numbers=numbers, columns=(self._name,))

    def _out_of_range(self, at: Positions, cells: Array) -> Reason | None:
        """Wild values, many a whole range away, or many outside it and spread otherwise."""
        known = self._ordered
        if not len(known) or self._rises or self._is_batch(cells):
            return None
        if not ((cells < known[0]) | (cells > known[-1])).any():
            return None
        ranges = self._ranges
        far = ranges.usual + np.ptp(ranges.usual) * np.array([[-1], [1]])
        tried = [(ranges.tame, 0.0), (far, MATTERS)]
        own, usual = (np.ptp(np.nanquantile(each, [0.1, 0.9])) for each in (cells, known))
        if not usual / LEAST_FACTOR < own < usual * LEAST_FACTOR:
            tried.append((ranges.usual, 2 * MATTERS))
        for ends, least in tried:
            old, new = outside(self.old, ends), outside(cells, ends)
            if new.sum() > 1 and self._exceeded(old, new, least):
                numbers = {"low": known[0], "high": known[-1], "median": np.median(cells[new])}
                return self._share("beyond_range", old, new, at, numbers=numbers)
        return None

    def _recoded(self, at: Positions, cells: Array) -> Reason | None:
        """New categories are a population's, unless they replace old ones or mean "missing"."""
        assert self.values is not None
        new = ~np.isnan(cells) & ~np.isin(cells, self._ordered)
        if not new.any() or self._is_batch(cells):
            return None
        values = commonest(cells[new])[0]
        region = self._holding(values[0])
        if region.value.lower() in _STAND_INS:
            old, new = self.old == values[0], cells == values[0]
            found = {"region": region, "numbers": {"share": new.mean()}}
            many = self._exceeded(old, new, MATTERS / 2)
            return self._share("stand_in", old, new, at, **found) if many else None
        gone = np.mean(~np.isin(self._ordered, cells))
        if gone < new.mean() / 2 or not self._exceeded(self._own, new, MATTERS):
            return None
        return self._share("recoded_column", self._own, new, at, region=region)

    def preference(self, but: Collection[str | None], at: Positions, mended: Array) -> float:
        """How much better the cells go with the other columns as they are, than `mended`."""
        old, *tried = map(self._bins.bins, (self.old, self.new[at], mended))
        given, other = (self.company.evidence(but, old, cells, at) for cells in tried)
        return given - other

    def factor(self, cells: Array) -> float:
        """By which their low and high values alike have grown, or 1."""
        return float(unit_factors(magnitudes(cells[:, None]), self._magnitudes, LEAST_FACTOR)[0])

    def wild(self) -> Reason | None:
        """Values that would cost their rows in an audit. A few stop nothing."""
        if self.kind != "number" or not len(self._ordered) or self._rises:
            return None
        if not outside(self.new, self._ordered[[0, -1]]).any():
            return None
        old, new = (outside(cells, self._ranges.tame) for cells in (self.old, self.new))
        return self._share("some_wild", old, new, np.arange(len(new))) if new.any() else None

    @property
    def is_familiar(self) -> bool:
        """Whether its new values mostly lie among the old, as a date's or a total's never do."""
        if not len(self._ordered):
            return False
        return bool(outside(self.new, self._ordered[[0, -1]]).mean() < MATTERS)

    def distance(self, cells: Array) -> float:
        """The share of these cells that surely lie elsewhere than the accepted ones."""
        size = self._bins.size
        counts = np.array([self._counts, np.bincount(self._bins.bins(cells), minlength=size)])
        return float(Gap.of(counts, np.array([True, False]), self.peers.level).size[1])

    def as_own(self, other: Column, at: Positions) -> Array:
        """Another column's new cells, coded as this one's."""
        cells = other.new[at]
        if self.values is None or other.values is None:
            return cells
        codes = np.append(self.values.get_indexer(other.values), np.nan)
        return codes[np.nan_to_num(cells, nan=-1).astype(int)]

    def _exceeded(self, old: Mask, new: Mask, least: float) -> bool:
        peers = replace(self.peers, source=self.peers.source[self._sound])
        return bool(new.any()) and peers.exceeded(old[self._sound], new, least)

    def _is_population(self, old: Mask, rows: Positions) -> bool:
        """A delivery of one category is as likely as a broken one. Of one number, it is not."""
        needed = 0 if self.kind == "category" and self.name is not None else CLEAR**2 / 2
        return self.company.evidence([self.name], old, np.ones(len(rows)), rows) > needed

    def _share(self, kind: str, old: Mask, new: Mask, at: Positions, **where: Any) -> Reason:
        then = old[self._sound].mean()
        return Reason.of(kind, at[new], then, new.mean(), columns=(self._name,), **where)

    def _holding(self, value: float) -> Region:
        if self.values is None:
            return self._bins.holding(value)
        return Region(self._name, "is", self._shown(value))

    def _shown(self, value: float) -> Any:
        return float(value) if self.values is None else self.values[int(value)]

    def _lies_apart(self, value: float) -> bool:
        """Beyond the accepted values, and not just the next on their scale, unless it is a code."""
        known = np.unique(self._ordered)
        step = 0 if spell(float(value)) in _STAND_INS or len(known) < 2 else np.diff(known).min()
        return not known[0] - step <= value <= known[-1] + step

    def _is_batch(self, cells: Array) -> bool:
        return self._marks_batches and _changes(cells) < MATTERS

    @property
    def _name(self) -> str:
        return "label" if self.name is None else self.name

    @cached_property
    def _marks_batches(self) -> bool:
        """Whether it stays the same through long runs of a source's rows, as a month or a site."""
        if self.name is None:  # files are often sorted by their label
            return False
        shares = commonest(self.old)[1] / len(self.old)
        in_order = self.old[np.argsort(self.peers.source, kind="stable")]
        return bool(_changes(in_order) <= MATTERS * (1 - shares @ shares))

    @cached_property
    def _rises(self) -> bool:
        """As a time or a running total does, so that new values lie beyond the old."""
        steps = np.diff(self.old[np.argsort(self.peers.source, kind="stable")])
        return self.name is not None and (steps < 0).sum() < MATTERS * (steps > 0).sum()

    @cached_property
    def _sound(self) -> Mask:
        return ~np.isin(self.peers.source, self.faulty)

    @cached_property
    def _ordered(self) -> Array:
        cells = self.old[self._sound]
        return np.sort(cells[~np.isnan(cells)])

    @cached_property
    def _sized(self) -> Mask:
        return self._sound & (np.abs(self.old) > 0)

    @cached_property
    def _own(self) -> Mask:
        """The accepted rows whose value no other source has."""
        return held_by_one(np.nan_to_num(self.old, nan=-1), self.peers.source) & (self.old >= 0)

    @cached_property
    def _magnitudes(self) -> Array:
        return magnitudes(self._ordered[:: 1 + len(self._ordered) // 5_000, None])

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges.fit(self.old[self._sound, None], self.peers.source[self._sound])

    @cached_property
    def _bins(self) -> regions.Column:
        if self.values is None:
            return regions.Column.of_numbers(self._name, self.kind, 0, self._ordered)
        common = commonest(self._ordered)[0][: regions.MOST_LEVELS]
        return regions.Column(self._name, self.kind, 0, np.empty(0), common)

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self._bins.bins(self.old[self._sound]), minlength=self._bins.size)


def commonest(cells: Array) -> tuple[Array, Array]:
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return values[order], counts[order]


def _but_first(held: Mask) -> Mask:
    """The row that picked a value is no evidence for it."""
    return np.delete(held, held.argmax())


def _changes(cells: Array) -> float:
    return float(np.mean(cells[1:] != cells[:-1])) if len(cells) > 1 else 0.0
