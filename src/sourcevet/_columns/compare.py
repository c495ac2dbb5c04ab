"""Find the faults in each group's columns: the cells propose, and the rest of the row decides."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from sourcevet._chance import DECISIVE
from sourcevet._columns.association import Association, Likelihoods
from sourcevet._columns.faults import EVERY_GROUP, LABEL, Cells, Column, Fault, Faults
from sourcevet._columns.proposals import Proposal, Proposer
from sourcevet._columns.ranges import (
    LEAST_FACTOR,
    NEAR,
    WILD_GAP,
    Range,
    normal_scores,
    open_scores,
)
from sourcevet._columns.shares import FULL_VOTE, MEDIAN_GAPS, Groups, Values
from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Encoder
from sourcevet._table.regions import shown

# Two columns are tried in each other's place if this share of each lies elsewhere than usual,
# beyond what the peers' own gaps explain.
MOVED = 0.2
TESTS_A_COLUMN, MOST_SWAPPED = 4, 4
_CALENDAR = re.compile(r"(?i)(^|(?<!per)[\W_])(year|quarter|month|week|weekday)$")


def compare(
    rows: Coded,
    encoder: Encoder,
    names: Sequence[str],
    groups: Groups,
    label: Values,
    gaps: dict[str, Values],
    tame: Values,
    clocks: Sequence[Values],
    amounts: bool,
) -> Faults:
    """The faults in the columns with these `names`. `tame` limits all numeric columns.

    `label` has scores of each row's label. `gaps` holds, by column and group, the share of the
    values that surely lie elsewhere than the peers'. A column that follows a date or one of the
    `clocks` may change freely. Labels that are `amounts` are compared too.
    """
    numeric = [Column.named(n, encoder) for n in encoder.numbers if encoder.kinds[n] == "number"]
    tame = tame.copy()
    groups = replace(groups, level=groups.level / (TESTS_A_COLUMN * max(1, len(names))))
    cells = {column: column.cells(rows) for column in (Column.named(n, encoder) for n in names)}
    clocks = [*clocks, *(held for column, held in cells.items() if column.kind == "date")]
    peer_rows = np.flatnonzero(groups.peers[groups.of_row])
    orders = [peer_rows[np.argsort(clock[peer_rows], kind="stable")] for clock in clocks]
    dated = np.flatnonzero(~np.isnan(rows.time))
    in_time, proposers = dated[np.lexsort([rows.time[dated], groups.of_row[dated]])], {}
    for column, held in cells.items():
        timed = _is_calendar(column.name, held) or any(_follows(held[order]) for order in orders)
        limits = np.array([-np.inf, np.inf])
        if column in numeric:
            tame[:, numeric.index(column)] = limits if timed else tame[:, numeric.index(column)]
            limits = tame[:, numeric.index(column)]
        steady = not timed and _varies_within(held, groups)
        proposers[column] = Proposer(column, held, groups, limits, steady, in_time)

    proposed: dict[int, list[tuple[Column, Proposal]]] = defaultdict(list)
    usual = groups.peers[groups.of_row]
    for column, proposer in proposers.items():
        for each in proposer:
            proposed[each.group].append((column, each))
            usual[each.at] &= not each.plain or each.kind == "empty_column"
    decider = _Decider(rows, proposers, Association(cells, usual, label, groups), proposed)
    faults = list(decider.swaps(gaps))
    taken = {(each.group, column) for each in faults for column in each.columns}
    for group, own in proposed.items():
        faults += filter(None, (decider.fault(c, p) for c, p in own if (group, c) not in taken))
    faults += decider.shared(faults)
    faults += decider.out_of_step(faults)
    faults += _in_amounts(rows, decider.association) if amounts else []
    return Faults(_merged(faults), numeric, tame)


def _in_amounts(rows: Coded, association: Association) -> list[Fault]:
    """Some of a group's labels in another unit, which a weak rule takes for a long tail."""
    limits, no_times = np.array([-np.inf, np.inf]), np.empty(0, np.intp)
    proposer = Proposer(LABEL, LABEL.cells(rows), association.groups, limits, False, no_times)
    proposed = {each.group: [(LABEL, each)] for each in proposer.in_part()}
    decider = _Decider(rows, {LABEL: proposer}, association, proposed)
    found = (decider.fault(*each) for (each,) in proposed.values())
    return [each for each in found if each and each.misleading]


def _is_calendar(name: str, cells: Values) -> bool:
    return (
        bool(_CALENDAR.search(name)) and len(np.unique(cells)) <= 53 and not (cells % 1 > 0).any()
    )


def _follows(cells: Values) -> bool:
    """Whether values in the order of time rise, as a total does, or seldom change, as a month."""
    cells = cells[~np.isnan(cells)]
    steps, shuffled = np.diff(cells), cells != np.roll(cells, len(cells) // 3)
    if not shuffled.any():
        return False
    return (steps < 0).sum() < 0.1 * (steps > 0).sum() or np.mean(
        steps != 0
    ) < 0.1 * shuffled.mean()


def _varies_within(cells: Values, groups: Groups) -> bool:
    """Whether most peers hold several values. Otherwise the column is about the site."""
    ordered, group = cells[groups.order], groups.of_row[groups.order]
    changed = (np.abs(np.diff(ordered)) > 0) & (np.diff(group) == 0)
    changes = np.bincount(group[1:], changed, len(groups.peers)).astype(float)
    return bool(groups.median(changes, groups.count(~np.isnan(cells)) // 2) > 0)


@dataclass(frozen=True)
class _Decider:
    rows: Coded
    proposers: dict[Column, Proposer]
    association: Association
    proposed: dict[int, list[tuple[Column, Proposal]]]

    def fault(self, column: Column, proposal: Proposal) -> Fault | None:
        kind, group, cells, at, then, now, plain, factor = proposal
        proposer, numbers = self.proposers[column], {"then": then, "now": now}
        held, known = proposer.cells[at], proposer.range.values
        if kind in ("empty_column", "recoded_column"):  # these lack information, and give no false
            value = None if kind == "empty_column" else self._value(column, held, at)
            return Fault(kind, group, (column,), cells, False, 0, numbers, value)
        if kind == "stuck_run":
            value, during = self._value(column, held, at), tuple(self.rows.time[at[[0, -1]]])
            return Fault("stuck_column", group, (column,), cells, True, 0, numbers, value, during)
        # Columns that may share one fault must not vouch for each other.
        alike = (e for e in self.proposed[group] if bool(e[1].cells.among) == bool(cells.among))
        but = {column, *(c for c, p in alike if p.kind != "empty_column")}
        (given, corrected), by_label = self._likelihoods(column, proposal, but)
        evidence = corrected - given
        # A correction must itself fit, or the fault may as well lie in the labels.
        shown = evidence > DECISIVE and corrected > -DECISIVE
        real = evidence < (0 if kind == "stuck_column" and column.levels else -DECISIVE)
        # Sites differ in how their columns go together. Cells that the label follows are real.
        if not plain and by_label < -DECISIVE:
            shown, real = False, True
        # A few rows may all be of one odd kind, so the other columns alone do not settle it.
        shown &= plain or len(at) >= FULL_VOTE or by_label > DECISIVE
        if not shown and (real or not plain):
            return self._own_range(column, proposal) if real and given > DECISIVE else None
        # Unless the label speaks against them, only cells of great leverage cost their rows.
        value, gross = None, False
        if cells.among:
            value, gross = self._value(column, held, at), not known[0] <= held[0] <= known[-1]
            gross &= column.kind in ("number", "date")
        elif factor is None:
            numbers |= {"low": known[0], "high": known[-1], "median": np.nanmedian(held)}
            numbers |= {"least": np.nanmin(held), "most": np.nanmax(held)}
            far = np.isfinite(cells.high)  # of any population's range, and not the whole column
            gross = bool(far or Cells((), *proposer.tame)(held).any())
        else:
            numbers["factor"], gross = factor, not 1 / WILD_GAP < factor < WILD_GAP
            gross |= proposer.is_converted(group)
        misleading = gross or (shown and by_label > DECISIVE)
        return Fault(kind, group, (column,), cells, misleading, evidence, numbers, value)

    def swaps(self, gaps: dict[str, Values]) -> Iterator[Fault]:
        """Two columns that have both moved far, and that fit each other's place."""
        columns = [c for c, p in self.proposers.items() if p.steady and c.name in gaps]
        groups, sizes = self.association.groups, np.array([gaps[c.name] for c in columns])
        for each in sizes:
            each *= each > 1 - (1 - MOVED) * (1 - groups.median(each, groups.sizes)) ** MEDIAN_GAPS
        for group in np.flatnonzero(groups.tested & (np.count_nonzero(sizes, axis=0) > 1)).tolist():
            at, taken = groups.rows_of(group), set[Column]()
            moved = np.argsort(-sizes[:, group], kind="stable")[:MOST_SWAPPED]
            for pair in combinations([columns[c] for c in moved if sizes[c, group]], 2):
                if pair[0].kind != pair[1].kind or taken & set(pair):
                    continue
                if (evidence := self._exchange(pair, group, at)) is not None:
                    taken |= set(pair)
                    first = self.proposers[pair[0]]
                    usual, own = first.range.values, first.cells[at]
                    if pair[0].levels:  # the share of its commonest category
                        common = np.bincount(usual.astype(np.intp)).argmax()
                        usual, own = usual == common, own == common
                    numbers = {"then": float(np.mean(usual)), "now": float(np.nanmean(own))}
                    yield Fault("swapped_columns", group, pair, Cells(), True, evidence, numbers)

    def shared(self, faults: list[Fault]) -> Iterator[Fault]:
        """Once one group shows a code or a unit, a few cells are enough to show it in another."""
        groups, known = self.association.groups, {(f.group, c) for f in faults for c in f.columns}
        codes, units = {}, {}
        for fault in (each for each in faults if each.misleading or each.kind == "unit"):
            column = fault.columns[0]
            if fault.kind == "unit":
                units[column, round(np.log(fault.numbers["factor"]))] = fault.numbers["factor"]
            elif fault.kind == "stand_in" and fault.numbers["then"] < 1 / FULL_VOTE**2:
                codes[column, fault.cells] = replace(fault, group=EVERY_GROUP, evidence=0)
        for (column, _), factor in units.items():
            for group in np.flatnonzero(groups.tested & (groups.sizes > 0)).tolist():
                if (group, column) in known or groups.sizes[group] > FULL_VOTE**2:
                    continue
                proposal = self.proposers[column].in_unit(factor, group)
                if proposal and (found := self.fault(column, proposal)):
                    known.add((group, column))
                    yield found
        yield from codes.values()

    def out_of_step(self, faults: list[Fault]) -> Iterator[Fault]:
        """Familiar values in the wrong rows. Any other fault would look like it."""
        steady = [c for c, p in self.proposers.items() if p.steady and c.position is not None]
        explained = {each.group for each in faults}
        for group, column, kept, cells in self.association.out_of_step(steady):
            if group not in explained:
                numbers = {"then": 1.0, "now": kept}
                yield Fault("mismatched_columns", group, (column,), cells, False, 0, numbers)

    @cached_property
    def _suspects(self) -> dict[Column, list[int]]:
        """By column, the groups with a proposal in it, unless those are most of the peers."""
        groups, found = self.association.groups, {}
        for column in self.proposers:
            named = [g for g, own in self.proposed.items() if any(c == column for c, _ in own)]
            sound = groups.without(np.isin(np.arange(len(groups.peers)), named), groups.sizes)
            found[column] = np.flatnonzero(groups.peers & ~sound).tolist()
        return found

    def _likelihoods(
        self, column: Column, proposal: Proposal, but: set[Column]
    ) -> tuple[Likelihoods, float]:
        """From the whole row, and the log ratio from the label: infinite where it has no say."""
        proposer, peers = self.proposers[column], self.association.peer_rows
        held, known = proposer.cells[proposal.at], proposer.range.values
        suspects = {proposal.group, *self._suspects[column]}
        if column.kind != "number":
            target, given = 1.0 * (proposer.cells[peers] == held[0]), np.ones(len(held))
        else:
            target, given = (normal_scores(e, known) for e in (proposer.cells[peers], held))
        if proposal.cells.among:
            found = self.association.likelihoods(target, proposal.at, given, given, but, suspects)
            return Likelihoods(found.given, 0), np.inf
        # Whatever the unit or the zero, corrected cells keep their order and take the usual law.
        corrected = normal_scores(held, np.sort(held[~np.isnan(held)]))
        if proposal.factor is not None:
            corrected = normal_scores(held / proposal.factor, known)
        elif np.nanmedian(held) < 0 < known[0] and proposal.cells.low == 0:
            corrected = -corrected
        found = self.association.likelihoods(target, proposal.at, given, corrected, but, suspects)
        if column == LABEL:
            return found, np.inf
        readings = open_scores(held, known), corrected
        return found, self.association.by_label(target, proposal.at, *readings, but, suspects)

    def _own_range(self, column: Column, proposal: Proposal) -> Fault | None:
        proposer = self.proposers[column]
        if column.kind != "number" or proposal.cells.among:
            return None
        theirs = proposer.range.usual & (self.association.groups.of_row != proposal.group)
        span = Range(np.sort(proposer.cells[theirs]), theirs).span
        low, high = span.limits(NEAR)
        cells = Cells((), -np.inf if span.positive else low, high)
        # A second population beside the first is unknown as a whole.
        if proposal.kind == "unit" and proposal.cells.in_part:
            cells = proposal.cells
        if cells(proposer.cells[proposal.at]).any():
            return Fault("own_range", proposal.group, (column,), cells, misleading=False)
        return None

    def _exchange(self, pair: tuple[Column, Column], group: int, at: NDArray) -> float | None:
        """The evidence that the pair is swapped, or None if the values do not suggest it."""
        peers, evidence = self.association.peer_rows, 0.0
        for column, other in (pair, pair[::-1]):
            cells, theirs = self.proposers[column].cells, self.proposers[other].cells[at]
            if column.levels:
                codes = {level: code for code, level in enumerate(column.levels)}
                recoded = [codes.get(level, -1) for level in other.levels]
                theirs = np.array([*recoded, np.nan])[np.nan_to_num(theirs, nan=-1).astype(int)]
            usual = cells[peers][self.association.groups.of_row[peers] != group]
            usual = np.sort(usual[~np.isnan(usual)])
            now, then = (_distance(each, usual) for each in (cells[at], theirs))
            # Columns with the same categories can pass for each other by their shares alone.
            known = np.count_nonzero(~np.isnan(cells[at]))
            familiar = bool(column.levels) and np.isin(cells[at], usual).sum() > known / 2
            if familiar or now < MOVED or then - 1 / np.sqrt(len(at)) > now / 4:
                return None
            if not column.levels:
                scores = [normal_scores(each, usual) for each in (cells[peers], cells[at], theirs)]
                found = self.association.likelihoods(
                    scores[0], at, scores[1], scores[2], pair, [group]
                )
                evidence += found.corrected - found.given
        return evidence if evidence >= 0 else None

    def _value(self, column: Column, cells: Values, at: NDArray[np.intp]) -> object:
        """The commonest of these cells, as a result holds it."""
        values, first, counts = np.unique(cells, return_index=True, return_counts=True)
        if column.kind == "text":
            return str(self.rows.block.X[column.name].iloc[self.rows.at[at[first[0]]]])
        return shown(values[counts.argmax()], column.kind, column.levels)


def _distance(cells: Values, ordered: Values) -> float:
    """Kolmogorov and Smirnov's, between some cells and some sorted values."""
    cells = np.sort(cells[~np.isnan(cells)])
    if not len(cells) or not len(ordered):
        return 1.0
    both = np.append(cells, ordered)
    own, usual = (np.searchsorted(each, both, "right") / len(each) for each in (cells, ordered))
    return float(np.abs(own - usual).max())


def _merged(faults: list[Fault]) -> list[Fault]:
    """Columns of one group that share a new unit have one fault."""
    merged: list[Fault] = []
    latest: dict[int, int] = {}
    for fault in faults:
        if fault.kind == "unit" and fault.cells[:3] == Cells()[:3]:
            at = latest.setdefault(fault.group, len(merged))
            if at < len(merged) and _alike(merged[at], fault):
                merged[at] = replace(
                    merged[at],
                    columns=merged[at].columns + fault.columns,
                    cells=min(merged[at].cells, fault.cells),
                    evidence=max(merged[at].evidence, fault.evidence),
                )
                continue
        merged.append(fault)
    return merged


def _alike(first: Fault, second: Fault) -> bool:
    factors = np.log([first.numbers["factor"], second.numbers["factor"]])
    return abs(factors[0] - factors[1]) < max(np.log(LEAST_FACTOR), abs(factors[0]) / 2)
