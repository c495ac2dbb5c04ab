"""What one column's cells alone suggest may be wrong, before the rest of their rows is asked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._chance import DECISIVE
from sourcevet._columns.faults import Cells, Column
from sourcevet._columns.laws import Student, TwoUnits
from sourcevet._columns.ranges import FAR, LEAST_FACTOR, LEAVING, NEAR, WILD_GAP, Range, log_sizes
from sourcevet._columns.shares import (
    FULL_VOTE,
    MEDIAN_GAPS,
    NEARLY_ALL,
    POPULATION_FACTOR,
    Groups,
    Values,
)
from sourcevet._table.cells import NO_AMOUNT
from sourcevet._table.encoding import MOST_LEVELS

# The least excess share of empty cells, or of a familiar value, that is worth a finding.
LEAST_SHARE = 0.1
# Fewer odd cells than this are slips, and show no pattern.
FEWEST_CELLS = 4
MOST_PILES = 6
# The quantiles at which a group's sizes are set against the usual ones.
PLACES = (0.25, 0.5, 0.9)
DECADES = 20 * 365
_CODES = NO_AMOUNT | {"-1", "-9", "-99", "-999", "999", "-9999", "9999"}


class Proposal(NamedTuple):
    """A fault that the rows `at` may have. `then` and `now` are the peers' figure and the group's.

    It is `plain` if the cells show it by themselves, so that it stands unless the rest of their
    rows bears them out. Otherwise the rest of their rows must speak against them.
    """

    kind: str
    group: int
    cells: Cells
    at: NDArray[np.intp]
    then: float
    now: float
    plain: bool
    factor: float | None = None


@dataclass(frozen=True)
class Proposer:
    """A `steady` column is expected to hold the same values in any group and at any time.

    `in_time` lists the rows that have a time, group by group and in its order.
    """

    column: Column
    cells: Values
    groups: Groups
    tame: Values
    steady: bool
    in_time: NDArray[np.intp]

    def __iter__(self) -> Iterator[Proposal]:
        """At most one for each group, beside empty cells, as one fault can look like several."""
        yield from self._empty()
        tests = {
            "number": (self._runs, self._piles, self._moves),
            "category": (self._piles, self._new_levels),
            "text": (self._piles,),
        }.get(self.column.kind, ())
        if self.column.kind == "date":
            tests = (self._far_dates,)
        elif not len(self.range.values):
            return
        taken = set()
        for test in tests:
            for proposal in test():
                if proposal.group not in taken and (self.steady or self._is_gross(proposal)):
                    taken.add(proposal.group)
                    yield proposal

    @cached_property
    def range(self) -> Range:
        if self.column.kind == "number":
            return Range.fit(self.cells, self.groups, self.tame)
        usual = self.groups.peers[self.groups.of_row] & ~np.isnan(self.cells)
        return Range(np.sort(self.cells[usual]), usual)

    def in_part(self) -> Iterator[Proposal]:
        """A unit far from the usual one, in only some of a group's cells."""
        moves = self._moves() if len(self.range.values) else ()
        return (each for each in moves if each.cells.in_part and self._is_gross(each))

    def in_unit(self, factor: float, group: int) -> Proposal | None:
        """A group too small to show a unit by itself may share one that another group shows."""
        at = self.groups.rows_of(group)
        sizes = log_sizes(self.cells[at])
        sizes = sizes[~np.isnan(sizes)]
        gain = self.range.law(sizes - np.log(factor)).sum() - self.range.law(sizes).sum()
        if gain > DECISIVE and self._is_novel(self.cells[at]):
            return self._unit(group, Cells(), sizes, factor, plain=len(sizes) < FULL_VOTE)
        return None

    def has_leverage(self, proposal: Proposal) -> bool:
        """Whether moved cells would bend a model, whatever the rest of their rows says."""
        if (factor := proposal.factor) is not None:
            return not 1 / WILD_GAP < factor < WILD_GAP or self._is_converted(proposal.group)
        far = np.isfinite(proposal.cells.high)  # of any population's range, and not all cells
        return bool(far or Cells((), *self.tame)(self.cells[proposal.at]).any())

    def figures(self, proposal: Proposal) -> dict[str, float]:
        """How far its cells have moved."""
        if proposal.factor is not None:
            return {"factor": proposal.factor}
        held, known = self.cells[proposal.at], self.range.values
        own = {"median": np.nanmedian(held), "least": np.nanmin(held), "most": np.nanmax(held)}
        return {"low": known[0], "high": known[-1], **own}

    def _is_converted(self, group: int) -> bool:
        """Whether most of a group's cells have more decimals than the peers ever write."""
        return bool(self._finer[group] > max(FULL_VOTE, self.groups.sizes[group] / 2))

    @cached_property
    def _finer(self) -> Values:
        for scale in (1, 10, 100):
            cells = self.cells.clip(-1e6, 1e6) * scale
            finer = self.groups.count(np.abs(cells - cells.round()) > 1e-3 + 1e-6 * np.abs(cells))
            if self.groups.median(finer, self.groups.sizes) == 0:
                return finer
        return 0 * finer

    def _is_gross(self, proposal: Proposal) -> bool:
        """Whether neither the passing of time nor another site could explain it."""
        if proposal.kind == "unit":
            return proposal.plain and abs(np.log10(proposal.factor or 1)) >= 1
        if proposal.kind != "stand_in" or self.column.kind not in ("number", "date"):
            return False
        value, known = proposal.cells.among[0], self.range.values
        return self.column.kind == "date" or (
            f"{value:g}" in _CODES and not known[0] <= value <= known[-1]
        )

    def _shares(
        self, kind: str, cells: Cells, least: float, plain: bool, tries: float = 1
    ) -> Iterator[Proposal]:
        held = cells(self.cells)
        counts = self.groups.count(held)
        found, usual = self.groups.exceeding(counts, least, tries)
        for group in np.flatnonzero(found & (counts >= FEWEST_CELLS)).tolist():
            at = self.groups.rows_of(group)
            yield Proposal(kind, group, cells, at[held[at]], usual, held[at].mean(), plain)

    def _empty(self) -> Iterator[Proposal]:
        # Categories beyond the commonest have no code, and would pass for empty.
        if np.isnan(self.cells).any() and len(self.column.levels) < MOST_LEVELS:
            yield from self._shares("empty_column", Cells((np.nan,)), LEAST_SHARE, plain=True)

    def _runs(self) -> Iterator[Proposal]:
        """One value for far longer at a time than the peers ever keep one."""
        if not len(order := self.in_time):
            return
        cells, group = self.cells[order], self.groups.of_row[order]
        followed = np.diff(group) == 0
        fresh = np.append(True, (np.diff(cells) != 0) | ~followed)
        starts, longest = np.flatnonzero(fresh), np.zeros(len(self.groups.peers))
        lengths = np.diff(starts, append=len(order))
        np.maximum.at(longest, group[starts], lengths)
        least = FULL_VOTE * max(1, self.groups.median(longest, self.groups.sizes) / 2)
        long = (lengths == longest[group[starts]]) & (lengths >= least)
        for start, length in zip(starts[long], lengths[long], strict=True):
            own, same = group == group[start], cells == cells[start]
            theirs = same & ~own
            stays = (np.sum(theirs & ~fresh) + 1) / (np.sum(theirs[:-1] & followed) + 2)
            # If it is all of the group's rows, or common at other times too, it is no episode.
            episode = np.sum(own & same) / 2 <= length < own.sum() * (1 - 1 / NEARLY_ALL)
            if episode and own.sum() * stays**length < self.groups.level:
                shares = theirs.sum() / max(1, np.sum(~own)), length / own.sum()
                stuck, at = Cells((cells[start],)), order[start : start + length]
                yield Proposal("stuck_run", int(group[start]), stuck, at, *shares, plain=True)

    def _piles(self) -> Iterator[Proposal]:
        """Many cells on one value, where the group's other values are as usual."""
        known = self.range.values
        for value, owners in self._piled_values():
            share = np.mean(self.range.values == value)
            if self.column.kind == "number":
                apart = not known[0] <= value <= known[-1]
                rare = share < 1 / NEARLY_ALL / POPULATION_FACTOR
                least = LEAST_SHARE * (share > 1 / FULL_VOTE**2 or not rare)
            else:
                name = self.column.levels[int(value)].lower() if self.column.levels else None
                apart = rare = name in _CODES
                least = LEAST_SHARE / 2 if rare else LEAST_SHARE
            for each in self._shares("stand_in", Cells((value,)), least, rare, len(self.cells)):
                stuck = each.now > 1 - 1 / NEARLY_ALL and not (
                    apart and (self.column.levels or f"{value:g}" in _CODES)
                )
                if stuck and not self._is_next(value) and (share > 0 or not self.column.levels):
                    yield each._replace(kind="stuck_column", plain=True)
                elif not stuck and each.group in owners and (rare or not self.column.levels):
                    yield each

    def _piled_values(self) -> Iterator[tuple[float, set[int]]]:
        """The values that groups hold in greatest excess, and the groups with no other like it."""
        ordered = np.sort(self.cells[self.groups.tested[self.groups.of_row]])
        if not (ordered[FEWEST_CELLS - 1 :] == ordered[: 1 - FEWEST_CELLS]).any():
            return
        pairs = pd.DataFrame({"group": self.groups.of_row, "value": self.cells}).value_counts()
        pairs = pairs[self.groups.tested[pairs.index.get_level_values("group")]]
        group, value = (pairs.index.get_level_values(name).to_numpy() for name in pairs.index.names)
        held, known, rows = pairs.to_numpy(), self.range.values, self.groups.sizes[group]
        usual = np.searchsorted(known, value, "right") - np.searchsorted(known, value)
        usual = np.maximum(0, usual - held * self.groups.peers[group]) / len(known)
        excess = np.where(held > rows * (1 - 1 / NEARLY_ALL), 1 - usual, 0) * held
        excess = np.maximum(excess, held - POPULATION_FACTOR * usual * rows)
        order = np.lexsort([-excess, group])
        first = np.flatnonzero(np.diff(group[order], prepend=-1))
        second = np.append(excess[order], 0)[first + 1] * (np.diff(first, append=len(order)) > 1)
        top = order[first]
        # If the whole column has moved, a pile is an old one in a new place.
        beyond = self.groups.count((self.cells < known[0]) | (self.cells > known[-1]))[group[top]]
        beyond -= held[top] * ((value[top] < known[0]) | (value[top] > known[-1]))
        alone = excess[top] > POPULATION_FACTOR * (1 + second.clip(min=0))
        alone &= beyond <= LEAVING * (rows[top] - held[top]) + 1
        totals = pd.Series(excess[top] * alone).groupby(value[top]).sum().nlargest(MOST_PILES)
        for each in totals.index[totals >= FEWEST_CELLS - 1]:
            yield each, set(group[top][alone & (value[top] == each)].tolist())

    def _is_next(self, value: float) -> bool:
        """Whether a count, such as of batches, has gone on by one."""
        steps = np.diff(np.unique(self.range.values))
        return len(steps) > 0 and (steps == 1).all() and value == self.range.values[-1] + 1

    def _far_dates(self) -> Iterator[Proposal]:
        """New dates lie beyond the old as a matter of course, but not decades away on one day."""
        if len(known := self.range.values):
            low, high = np.quantile(known, [0.25, 0.75])
            reach = DECADES + FAR * (high - low)
            far = self.cells[(self.cells < low - reach) | (self.cells > high + reach)]
            for value in pd.Series(far).value_counts().index[:1]:
                yield from self._shares("stand_in", Cells((value,)), 0, plain=True)

    def _new_levels(self) -> Iterator[Proposal]:
        """Categories that few groups have are a population's, unless they replace the usual."""
        known, groups = ~np.isnan(self.cells), self.groups
        codes = self.cells[known].astype(np.intp)
        counts = np.zeros((len(groups.peers), min(len(self.column.levels), 200) + 1))
        np.add.at(counts, (groups.of_row[known], codes.clip(max=counts.shape[1] - 1)), 1)
        counts, votes = counts[:, :-1], groups.votes(groups.sizes)
        # A level is usual if the peers that have it, or are too small to show it, are a majority.
        shares = groups.peers @ counts / max(1.0, groups.sizes[groups.peers].sum())
        lacking = (counts == 0) & (np.outer(groups.sizes, shares) > 1)
        new = (2 * (votes @ lacking) >= votes.sum()) | (shares == 0)
        if not new.any():
            return
        usual = shares * ~new / max(shares @ ~new, 1e-9)
        cells = Cells(tuple(np.flatnonzero(new).astype(float).tolist()))
        for each in self._shares("recoded_column", cells, LEAST_SHARE, plain=True):
            kept = POPULATION_FACTOR * counts[each.group] / groups.sizes[each.group]
            if usual @ (kept < usual) > each.now / 2:
                yield each

    def _moves(self) -> Iterator[Proposal]:
        """Another unit in all of a group's cells or in some, or values out of the range."""
        groups, span, usual = self.groups, self.range.span, self.range.sizes
        if len(usual) < FULL_VOTE:
            return
        sizes, beyond = log_sizes(self.cells), span.beyond(self.cells, NEAR)
        rows, odd = groups.count(~np.isnan(sizes)), groups.count(beyond | self._negated)
        means = groups.count(np.nan_to_num(sizes - usual.mean())) / np.maximum(rows, 1)
        error = usual.std() * np.sqrt(1 / np.maximum(rows, 1) + 1 / len(usual))
        resized = np.abs(means) > np.maximum(0.8 * np.log(LEAST_FACTOR), 4 * error)
        shifts = groups.count(np.nan_to_num(self.cells - span.middle).clip(-1e100, 1e100))
        shifted = np.abs(shifts) > FAR * self.range.values.std() * groups.sizes
        tried = groups.tested & (rows >= FEWEST_CELLS) & (resized | shifted | (odd >= FEWEST_CELLS))
        if not tried.any():
            return
        far = Cells((), *span._replace(positive=False).limits(FAR))
        if span.positive:
            far = far._replace(high=span.limits(FAR)[1])
        partly: dict[int, Proposal] = {}
        excess = np.maximum(0, (means - groups.median(means, rows)) ** 2 - error**2)
        least = MEDIAN_GAPS * np.sqrt(groups.median(excess, rows))
        sound = self.range.usual & groups.without(resized, rows)[groups.of_row] & ~np.isnan(sizes)
        quantiles = np.quantile(sizes[sound] if sound.any() else usual, PLACES)
        negative = [(Cells(low=0, high=np.inf), LEAVING)] if self._negated.any() else []
        for cells, share in (*negative, (far, 0)):
            partly |= {e.group: e for e in self._shares("out_of_range", cells, share, True)}
        for group in np.flatnonzero(tried).tolist():
            at = groups.rows_of(group)
            novel = self._is_novel(self.cells[at]) or self._is_converted(group)
            at = at[~np.isnan(sizes[at])]
            if not novel and odd[group] < FEWEST_CELLS:
                if found := self._one_unit(group, sizes[at], quantiles, least, 0):
                    yield found._replace(plain=False)
                continue
            if group not in partly or not self._negated[at].any():
                found = self._mixed_units(group, sizes[at], beyond[at])
                found = found or self._one_unit(
                    group, sizes[at], quantiles, least, beyond[at].mean()
                )
                if found and (group not in partly or np.isin(partly[group].at, found.at).any()):
                    yield found
                    continue
            leaving = beyond[at].sum() / groups.sizes[group]
            # Cells that are mostly zeros have not moved as a whole.
            moved = shifted[group] or leaving > LEAVING / 2
            if (
                group in partly
                and partly[group].now < 1 - LEAVING
                and self._rest_stays(partly[group])
            ):
                yield partly[group]
            elif group in partly or (moved and 2 * rows[group] > groups.sizes[group]):
                plain = (leaving > 1 - LEAVING or group in partly) and not self._is_banded
                yield Proposal("out_of_range", group, Cells(), groups.rows_of(group), 0, 1, plain)

    def _rest_stays(self, proposal: Proposal) -> bool:
        """Whether the group's other cells are where the peers' are."""
        rest = self.cells[np.setdiff1d(self.groups.rows_of(proposal.group), proposal.at)]
        gaps = np.abs(rest - self.range.span.middle)
        return bool((gaps > FAR * self.range.values.std()).mean() <= 0.5)

    def _one_unit(
        self, group: int, sizes: Values, quantiles: Values, least: float, beyond: float
    ) -> Proposal | None:
        """Under another unit, low and high values alike grow by one factor.

        Up to the `least` gap, in which peers differ too, only the cells themselves can show it.
        """
        usual, gaps = self.range.sizes, np.quantile(sizes, PLACES) - quantiles
        gap, error = np.median(gaps), usual.std() / np.sqrt(len(sizes))
        if abs(gap) < max(np.log(LEAST_FACTOR), 4 * error) or np.ptp(gaps) > abs(gap) / 3 + error:
            return None
        plain = (beyond > 0.25 or abs(gap) > 3 * usual.std()) and not self._is_banded
        plain |= self._is_converted(group)
        if not plain and abs(gap) < least:
            return None
        return self._unit(group, Cells(), sizes, float(np.exp(gap)), plain)

    def _mixed_units(self, group: int, sizes: Values, beyond: NDArray) -> Proposal | None:
        """Two units must fit better than one wider population, as which a drift would show."""
        if beyond.sum() < FEWEST_CELLS:
            return None
        law = self.range.law
        mixture = TwoUnits.fit(law, sizes, np.median(sizes[beyond]) - law.centre)
        wider = Student.fit(sizes, law.degrees)
        wider = wider._replace(scale=max(law.scale, wider.scale))
        gain = mixture(sizes).sum() - wider(sizes).sum() + np.log(self.groups.level) / 2
        gap, edge = mixture.gap, mixture.edge
        if gain < DECISIVE or abs(gap) < max(np.log(LEAST_FACTOR), 3 * law.scale):
            return None
        low, high = (0, float(np.exp(edge))) if gap > 0 else (float(np.exp(edge)), np.inf)
        changed = sizes[(sizes > edge) == (gap > 0)]
        nearly_all = len(changed) > len(sizes) * (1 - 1 / NEARLY_ALL)
        if nearly_all or len(np.unique(changed)) < FEWEST_CELLS:
            return None
        cells = Cells((), low, high, True)
        # Peers may have as many such cells, which are too few and too far to be in their range.
        if not self.groups.lenient.exceeding(self.groups.count(cells(self.cells)), 0)[0][group]:
            return None
        return self._unit(group, cells, changed, float(np.exp(gap)), True)

    def _unit(
        self, group: int, cells: Cells, sizes: Values, factor: float, plain: bool
    ) -> Proposal:
        at, medians = self.groups.rows_of(group), map(np.median, (self.range.sizes, sizes))
        if np.mean(self.cells[at] == 0) > 0.5:  # most rows are the same in any unit
            cells = cells._replace(by_size=True)
        then, now = np.exp(list(medians))
        return Proposal("unit", group, cells, at[cells(self.cells[at])], then, now, plain, factor)

    def _is_novel(self, cells: Values) -> bool:
        """Another unit gives values that the peers never have."""
        cells = cells[np.abs(cells) > 0]
        return len(cells) > 0 and float(np.mean(~self.range.holds(cells))) > LEAVING

    @cached_property
    def _negated(self) -> NDArray[np.bool_]:
        """Negative cells of the usual size, where the peers have none."""
        if not self.range.span.positive:
            return np.zeros(len(self.cells), bool)
        return self.cells <= -np.exp(np.quantile(self.range.sizes, 0.25))

    @cached_property
    def _is_banded(self) -> bool:
        """Whether the peers differ more between than within, as where each has its own years."""
        usual = pd.Series(self.cells[self.range.usual]).rank()
        within = usual - usual.groupby(self.groups.of_row[self.range.usual]).transform("mean")
        return bool(within.var() < usual.var() / 4)
