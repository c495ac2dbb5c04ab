"""Which proposals are faults, by what the rest of their rows says."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from sourcevet._chance import DECISIVE
from sourcevet._columns.association import Association, Readings
from sourcevet._columns.faults import EVERY_GROUP, LABEL, Cells, Column, Fault
from sourcevet._columns.proposals import Proposal, Proposer
from sourcevet._columns.ranges import (
    NEAR,
    Range,
    normal_scores,
    open_scores,
)
from sourcevet._columns.shares import FULL_VOTE, MEDIAN_GAPS, Values
from sourcevet._table.coding import Coded
from sourcevet._table.regions import shown

# Two columns are tried in each other's place if this share of each lies elsewhere than usual,
# beyond what the peers' own gaps explain.
MOVED, MOST_SWAPPED = 0.2, 4
# In normal scores. Cells out of the range may stand for high or low ones in it, as in a warm month.
LEVELS = (-1.5, 0, 1.5)


@dataclass(frozen=True)
class Decider:
    rows: Coded
    proposers: dict[Column, Proposer]
    association: Association
    proposed: dict[int, list[tuple[Column, Proposal]]]

    def fault(self, column: Column, proposal: Proposal) -> Fault | None:
        kind, group, cells, at, then, now, *_ = proposal
        fault = Fault(kind, group, (column,), cells, False, numbers={"then": then, "now": now})
        if kind == "empty_column":
            return fault
        if not cells.among:
            return self._moved(fault, proposal)
        fault = replace(fault, value=self._value(column, at))
        if kind == "recoded_column":  # it lacks information, and gives no false
            return fault
        if kind == "stuck_run":
            during = tuple(self.rows.time[at[[0, -1]]])
            return replace(fault, kind="stuck_column", misleading=True, during=during)
        return self._piled(fault, proposal)

    def in_label(self) -> Iterator[Fault]:
        """Some of a group's amounts in another unit, which a weak rule takes for a long tail."""
        limits, no_times = np.array([-np.inf, np.inf]), np.empty(0, np.intp)
        groups = self.association.groups
        proposer = Proposer(LABEL, LABEL.cells(self.rows), groups, limits, False, no_times)
        proposals = list(proposer.in_part())
        suspects = self._minority(each.group for each in proposals)
        for each in proposals:
            readings = self._readings(proposer, each, {LABEL}, suspects)
            given, corrected = self.association.likelihoods(readings)
            if (evidence := corrected - given) >= -DECISIVE:
                numbers = {"then": each.then, "now": each.now, **proposer.figures(each)}
                yield Fault("unit", each.group, (LABEL,), each.cells, True, evidence, numbers)

    def _piled(self, fault: Fault, proposal: Proposal) -> Fault | None:
        """Many cells on one value, which cost their rows if they are false or out of range."""
        (column,), (value,) = fault.columns, proposal.cells.among
        evidence = -self.association.likelihoods(self._among_others(column, proposal)).given
        real = evidence < (0 if fault.kind == "stuck_column" and column.levels else -DECISIVE)
        if evidence <= DECISIVE and (real or not proposal.plain):
            return None
        known = self.proposers[column].range.values
        gross = column.kind in ("number", "date") and not known[0] <= value <= known[-1]
        return replace(fault, misleading=gross or evidence > DECISIVE, evidence=evidence)

    def _moved(self, fault: Fault, proposal: Proposal) -> Fault | None:
        """Another unit or range costs its rows if it has great leverage, or the label shows it."""
        (column,), plain = fault.columns, proposal.plain
        proposer, readings = self.proposers[column], self._among_others(column, proposal)
        opened = open_scores(proposer.cells[proposal.at], proposer.range.values)
        by_label = self.association.by_label(readings._replace(given=opened))
        levels = LEVELS if plain and by_label.given < DECISIVE else (0,)
        given, corrected = self.association.likelihoods(readings, levels)
        evidence, gross = corrected - given, proposer.has_leverage(proposal)
        # Sites differ in how their columns go together. Cells that the label follows are real.
        real = by_label.given > by_label.corrected + DECISIVE
        if (real and not plain) or evidence < -DECISIVE:
            return self._own_range(column, proposal) if given > DECISIVE else None
        # A correction must itself fit, or the fault may as well lie in the labels.
        shown = evidence > DECISIVE and corrected > -DECISIVE
        # Where a rule fails, milder values only fail less, so they must beat unknown ones too.
        followed = by_label.corrected > max(by_label.given, 0) + DECISIVE
        # A few rows may all be of one odd kind, so the other columns alone do not settle it.
        if not plain and not (shown and (len(proposal.at) >= FULL_VOTE or followed)):
            return None
        numbers = {**fault.numbers, **proposer.figures(proposal)}
        # No site's own way of measuring explains two units within it.
        mixed = plain and proposal.cells.in_part and evidence > DECISIVE and not real
        misleading = gross or mixed or (shown and followed)
        return replace(fault, misleading=misleading, evidence=evidence, numbers=numbers)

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
        """By column, the groups with a proposal in it."""
        return {
            column: self._minority(
                group for group, own in self.proposed.items() if any(c == column for c, _ in own)
            )
            for column in self.proposers
        }

    def _minority(self, named: Iterable[int]) -> list[int]:
        """The peers among the `named` groups, unless those are most of the peers."""
        groups = self.association.groups
        sound = groups.without(np.isin(np.arange(len(groups.peers)), list(named)), groups.sizes)
        return np.flatnonzero(groups.peers & ~sound).tolist()

    def _among_others(self, column: Column, proposal: Proposal) -> Readings:
        """Columns that may share one fault must not vouch for each other."""
        piled, others = bool(proposal.cells.among), self.proposed[proposal.group]
        but = {c for c, p in others if bool(p.cells.among) == piled and p.kind != "empty_column"}
        proposer = self.proposers[column]
        return self._readings(proposer, proposal, {column, *but}, self._suspects[column])

    def _readings(
        self, proposer: Proposer, proposal: Proposal, but: set[Column], suspects: list[int]
    ) -> Readings:
        peers, held = proposer.cells[self.association.peer_rows], proposer.cells[proposal.at]
        known = proposer.range.values
        if proposer.column.kind == "number":
            target, given = normal_scores(peers, known), normal_scores(held, known)
        else:
            target, given = 1.0 * (peers == held[0]), np.ones(len(held))
        if proposal.cells.among:
            corrected = given
        elif proposal.factor is not None:
            corrected = normal_scores(held / proposal.factor, known)
        else:  # whatever the unit or the zero, they keep their order and take the usual law
            negated = np.nanmedian(held) < 0 < known[0] and proposal.cells.low == 0
            corrected = normal_scores(held, np.sort(held[~np.isnan(held)])) * (-1 if negated else 1)
        return Readings(target, proposal.at, given, corrected, but, {proposal.group, *suspects})

    def _own_range(self, column: Column, proposal: Proposal) -> Fault | None:
        proposer = self.proposers[column]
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
                    Readings(scores[0], at, scores[1], scores[2], pair, [group])
                )
                evidence += found.corrected - found.given
        return evidence if evidence >= 0 else None

    def _value(self, column: Column, at: NDArray[np.intp]) -> object:
        """The commonest of these cells, as a result holds it."""
        cells = self.proposers[column].cells[at]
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
