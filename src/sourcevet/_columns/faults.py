"""A fault in the columns as a value: what is wrong, and which cells of any block it covers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._columns.shares import Mask, Values
from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Encoder
from sourcevet._table.hashing import column_hashes
from sourcevet._table.kinds import as_number

EVERY_GROUP = -1


class Column(NamedTuple):
    """`position` is among the dense columns of an `Encoded`, and None for text or an id."""

    name: str
    kind: str
    position: int | None
    levels: tuple[str, ...] = ()

    @classmethod
    def named(cls, name: str, encoder: Encoder) -> Column:
        dense = encoder.dense_names
        position = dense.index(name) if name in dense else None
        return cls(name, encoder.kinds[name], position, tuple(encoder.levels.get(name, ())))

    def cells(self, rows: Coded, at: NDArray[np.intp] | slice = slice(None)) -> Values:
        """Numbers, codes of categories or hashes of texts, with NaN where a cell is empty."""
        if self.position is not None:
            return np.ascontiguousarray(rows.features.dense[at, self.position])
        if self == LABEL:
            amounts = as_number(rows.block.y.iloc[rows.at[at]])
            return np.where(rows.labelled[at], amounts, np.nan)
        given = rows.block.X[self.name].iloc[rows.at[at]]
        codes = column_hashes(given) >> np.uint64(11) if self.kind == "text" else 0.0
        return np.where(given.isna(), np.nan, codes)


# A label that is an amount has cells too.
LABEL = Column("", "number", None)


class Cells(NamedTuple):
    """The cells that are `among` some values, or outside a range. By default, all of them."""

    among: tuple[float, ...] = ()
    low: float = np.inf
    high: float = -np.inf
    by_size: bool = False

    @property
    def in_part(self) -> bool:
        """Whether a range sets them apart from the other cells."""
        return self.low < self.high

    def __call__(self, cells: Values) -> Mask:
        if self.among:
            return np.asarray(pd.Index(cells).isin(self.among))
        if self.by_size:  # zero is the same in any unit
            cells = np.where(cells == 0, np.nan, np.abs(cells))
        return (cells < self.low) | (cells > self.high)


@dataclass(frozen=True)
class Fault:
    """One `kind` of fault in some `cells` of the `columns`, in the rows of one `group`.

    Rows with a `misleading` cell get no weight. `evidence` is the log likelihood ratio, from the
    row's other columns and its label, that the cells are spoiled. The kind "own_range" is no fault:
    its cells are real, but no peer has any like them. A fault may hold only `during` some times.
    """

    kind: str
    group: int
    columns: tuple[Column, ...]
    cells: Cells
    misleading: bool
    evidence: float = 0.0
    numbers: Mapping[str, float] = field(default_factory=dict)
    value: Any = None
    during: tuple[float, float] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column != LABEL)

    def covers(self, rows: Coded, at: NDArray[np.intp]) -> Mask:
        held = np.any([self.cells(column.cells(rows, at)) for column in self.columns], axis=0)
        if self.during:
            held &= (rows.time[at] >= self.during[0]) & (rows.time[at] <= self.during[1])
        return held


class Marks(NamedTuple):
    """Pairs of a `row` and a `fault` that covers it."""

    row: NDArray[np.intp]
    fault: NDArray[np.intp]

    def rows(self, faults: Mask, size: int) -> Mask:
        """Which of `size` rows have one of these `faults`."""
        held = np.zeros(size, bool)
        held[self.row[faults[self.fault]]] = True
        return held


@dataclass(frozen=True)
class Faults:
    """What was found, in a form that marks any block. `tame` limits each of the `numeric` columns.

    A cell beyond those limits is wild. Such cells are numbered after the `named` faults, by column.
    """

    named: list[Fault]
    numeric: list[Column]
    tame: Values

    def __len__(self) -> int:
        return len(self.named) + len(self.numeric)

    def __getitem__(self, number: int) -> Fault:
        if number < len(self.named):
            return self.named[number]
        at = number - len(self.named)
        wild = Cells((), *self.tame[:, at])
        return Fault("wild", EVERY_GROUP, (self.numeric[at],), wild, misleading=True)

    @cached_property
    def misleading(self) -> Mask:
        return np.array([each.misleading for each in self.named] + [True] * len(self.numeric), bool)

    @cached_property
    def in_label(self) -> Mask:
        return np.array([self[number].columns == (LABEL,) for number in range(len(self))], bool)

    @cached_property
    def unmatched(self) -> Mask:
        """The entries whose rows are unlike any peer's, and so cannot be judged by them."""
        own = [each.kind == "own_range" for each in self.named]
        return np.array(own + [False] * len(self.numeric), bool)

    def marks(self, rows: Coded) -> Marks:
        """A row counts for a group's own fault first, and is wild only if it has no other."""
        found, spoiled = [np.empty((2, 0), np.intp)], np.zeros(len(rows), bool)
        named = np.flatnonzero(np.isin(rows.source, [each.group for each in self.named]))
        own = pd.Series(named).groupby(rows.source[named]).indices if len(named) else {}
        for number, fault in enumerate(self.named):
            shared = fault.group == EVERY_GROUP
            at = np.flatnonzero(~spoiled) if shared else named[own.get(fault.group, [])]
            if len(at):
                at = at[fault.covers(rows, at)]
                spoiled[at] |= fault.misleading
                found.append(np.array([at, np.full(len(at), number)]))
        numbers = rows.features.dense
        positions = np.array([each.position for each in self.numeric], np.intp)
        numbers = numbers if len(positions) == numbers.shape[1] else numbers[:, positions]
        if (wild := (numbers < self.tame[0]) | (numbers > self.tame[1])).any():
            row, column = np.nonzero(wild & ~spoiled[:, None])
            first = np.diff(row, prepend=-1) > 0
            found.append(np.array([row[first], len(self.named) + column[first]]))
        return Marks(*np.concatenate(found, axis=1))
