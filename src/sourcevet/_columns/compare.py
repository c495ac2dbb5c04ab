"""Find the faults in each group's columns: the cells propose, and the rest of the row decides."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sourcevet._columns.association import Association
from sourcevet._columns.decisions import Decider
from sourcevet._columns.faults import Cells, Column, Fault, Faults
from sourcevet._columns.proposals import Proposal, Proposer
from sourcevet._columns.ranges import (
    LEAST_FACTOR,
)
from sourcevet._columns.shares import Groups, Values
from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Encoder

TESTS_A_COLUMN = 4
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
    decider = Decider(rows, proposers, Association(cells, usual, label, groups), proposed)
    faults = list(decider.swaps(gaps))
    taken = {(each.group, column) for each in faults for column in each.columns}
    for group, own in proposed.items():
        faults += filter(None, (decider.fault(c, p) for c, p in own if (group, c) not in taken))
    faults += decider.shared(faults)
    faults += decider.out_of_step(faults)
    faults += decider.in_label() if amounts else []
    return Faults(_merged(faults), numeric, tame)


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
