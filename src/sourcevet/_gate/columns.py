"""Test each of a delivery's columns, and then find those that are swapped or out of step."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from sourcevet._gate.accepted import Accepted
from sourcevet._gate.column import Column, commonest
from sourcevet._gate.company import Company
from sourcevet._gate.reasons import Part, Positions, Reason
from sourcevet._gate.shares import Peers
from sourcevet._table import regions
from sourcevet._table.kinds import as_number, as_text
from sourcevet._table.rows import Rows
from sourcevet._tasks.task import Array
from sourcevet._vet.constants import CLEAR, MATTERS

# The tests of one column, and the most columns that are tried in each other's place.
TESTS, MOST_SWAPPED = 8, 12


@dataclass(frozen=True)
class Columns:
    """`case` numbers the new rows, alike for answers to one item and for copies of one row."""

    columns: list[Column]
    case: Positions
    company: Company
    peers: Peers

    @classmethod
    def of(cls, new: Rows, absent: list[str], accepted: Accepted, level: float) -> Columns:
        """Each column's tests share the `level`."""
        old, coder, task = accepted.rows, accepted.coder, accepted.task
        features, grid = coder.encoder.encode(new.X), accepted.rounds.columns
        target = task.encode(new.y.where(new.y.notna(), old.labels.iloc[:1].repeat(len(new)).array))
        groups = [
            np.minimum(task.group_of(each), 50).astype(np.uint8) for each in (old.target, target)
        ]
        company = Company(
            [*(column.name for column in grid), None],
            np.vstack([accepted.rounds.bins, groups[0]]),
            np.vstack([regions.bins_of(grid, features), np.where(new.y.isna(), 51, groups[1])]),
        )
        peers = Peers(old.source, level / TESTS / (len(coder.schema.kinds) + 1))
        faults, columns = accepted.settled.assessment.lens.faults.findings, []
        numbers = {name: at for at, name in enumerate(coder.encoder.numbers)}
        for name, kind in coder.schema.kinds.items():
            if name in absent or coder.schema.roles.get(name) == "column_ignored":
                continue
            if name in numbers:
                cells = (
                    np.ascontiguousarray(f.dense[:, numbers[name]])
                    for f in (old.features, features)
                )
                column = Column(name, kind, next(cells), next(cells), peers, company)
            else:
                column = _coded(name, kind, old.block.X[name], new.X[name], peers, company)
            faulty = [s for s, found in faults.items() if any(name in f.columns for f in found)]
            columns.append(replace(column, faulty=tuple(faulty)))
        if accepted.name == "regression":
            labels = as_number(old.labels), as_number(new.y)
            columns.append(Column(None, "number", *labels, peers, company))
        else:
            columns.append(_coded(None, "category", old.labels, new.y, peers, company))
        own = np.arange(len(new))
        if new.items is not None:
            items = pd.factorize(new.items)[0]
            return cls(columns, np.where(items < 0, len(new) + own, items), company, peers)
        return cls(columns, coder.schema.cases(new.X) if new.X.shape[1] else own, company, peers)

    def faults(self, part: Part) -> Iterator[Reason]:
        at = part.at[~pd.Index(self.case[part.at]).duplicated()]
        swaps = list(self._swaps(at))
        swapped = {name for reason in swaps for name in reason.finding.columns}
        # Columns in one new unit must not vouch for each other.
        scaled = {c.name for c in self.columns if c.kind == "number" and c.factor(c.new[at]) != 1}
        each = (column.fault(at, scaled) for column in self.columns if column.name not in swapped)
        found = [*swaps, *filter(None, each)] or list(self._estranged(at))
        if not found and not part.sources:
            found = list(filter(None, map(Column.wild, self.columns)))
        for reason in found:
            alike = np.isin(self.case[part.at], self.case[reason.rows])
            rows = pd.unique(np.append(reason.rows, part.at[alike]))
            yield Reason(replace(reason.finding, rows=len(rows)), rows)

    @cached_property
    def _fits(self) -> tuple[list[str], Positions, Array, Array]:
        steady = [c for c in self.columns if c.kind in ("number", "category") and c.is_familiar]
        return self.company.by_row({column.name for column in steady} - {None})

    def _estranged(self, at: Positions) -> Iterator[Reason]:
        """Familiar values in the wrong rows: codes that changed places, or a column out of step."""
        names, taught, old, new = self._fits
        peers, new, found = replace(self.peers, source=self.peers.source[taught]), new[:, at], []
        lost = np.where(old.mean(axis=1) > MATTERS, new.mean(axis=1), 0)
        for column in np.argsort(lost, kind="stable")[: np.count_nonzero(lost < 0)]:
            edge = min(0, np.quantile(old[column], MATTERS / 2))
            if peers.exceeded(old[column] < edge, new[column] < edge, MATTERS):
                found.append((names[column], np.mean(old[column] < edge), new[column], edge))
        for _, then, fits, edge in found[:1]:
            rows = at[np.argsort(fits, kind="stable")[: np.count_nonzero(fits < edge)]]
            columns = tuple(name for name, *_ in found[:3])
            yield Reason.of("mismatched_columns", rows, then, len(rows) / len(at), columns=columns)

    def _swaps(self, at: Positions) -> Iterator[Reason]:
        """Two columns that have both moved far, and that fit each other's place."""
        tried = [c for c in self.columns if c.kind in ("number", "category") and c.name is not None]
        far = {column.name: column.distance(column.new[at]) for column in tried}
        moved = sorted((c for c in tried if far[c.name] > 2 * MATTERS), key=lambda c: -far[c.name])
        taken: set[str | None] = set()
        for pair in combinations(moved[:MOST_SWAPPED], 2):
            first, second = pair
            if first.kind != second.kind or taken & {first.name, second.name}:
                continue
            ways = [(a, a.as_own(b, at)) for a, b in (pair, pair[::-1])]
            if any(a.distance(cells) >= far[a.name] / CLEAR for a, cells in ways):
                continue
            if sum(a.preference({first.name, second.name}, at, cells) for a, cells in ways) <= 0:
                taken |= {first.name, second.name}
                names = str(first.name), str(second.name)
                yield Reason.of("swapped_columns", at, *_figures(first, at), columns=names)


def _figures(column: Column, at: Positions) -> tuple[float, float]:
    """Then and now: the mean of numbers, or the share of the commonest category."""
    if column.kind == "number":
        return float(np.nanmean(column.old)), float(np.nanmean(column.new[at]))
    usual = commonest(column.old)[0][0]
    return float(np.mean(column.old == usual)), float(np.mean(column.new[at] == usual))


def _coded(
    name: str | None, kind: str, old: pd.Series, new: pd.Series, peers: Peers, company: Company
) -> Column:
    if kind == "ignored":  # only its gaps are looked at
        cells = (np.where(each.isna(), np.nan, 0.0) for each in (old, new))
        return Column(name, kind, next(cells), next(cells), peers, company)
    both = pd.concat(
        [each.astype(object) if name is None else as_text(each) for each in (old, new)]
    )
    codes, values = pd.factorize(both)
    coded = np.where(codes < 0, np.nan, codes)
    return Column(name, kind, coded[: len(old)], coded[len(old) :], peers, company, values)
