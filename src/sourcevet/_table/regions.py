"""Cut each column into a few bins, so that sources can be compared region by region."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._result.finding import Region
from sourcevet._table.encoding import Encoded, Encoder

QUANTILES, MOST_LEVELS, MOST_COLUMNS = 6, 16, 64


@dataclass(frozen=True)
class Bins:
    """One column's bins: ranges between the `edges`, then single `values`, then missing ones.

    `position` counts the dense columns of an `Encoded`, and then the sparse ones.
    """

    name: str
    kind: str
    position: int
    edges: NDArray[np.float64]
    values: NDArray[np.float64]
    levels: tuple[str, ...] = ()

    @classmethod
    def at(cls, position: int, encoder: Encoder, cells: NDArray[np.float64]) -> Bins:
        none, past = np.empty(0), position - len(encoder.dense_names)
        for name, words in encoder.words.items():
            if 0 <= past < len(words):
                return cls(name, "word", position, np.ones(1), none, (words[past],))
            past -= len(words)
        if position >= len(encoder.dense_names):
            return cls.of_numbers(f"x{encoder.sparse_columns[past]}", "number", position, cells)
        name = encoder.dense_names[position]
        if levels := tuple(encoder.levels.get(name, ())):
            common = np.arange(min(len(levels), MOST_LEVELS), dtype=float)
            return cls(name, "category", position, none, common, levels)
        return cls.of_numbers(name, encoder.kinds[name], position, cells)

    @classmethod
    def of_numbers(cls, name: str, kind: str, position: int, cells: NDArray) -> Bins:
        known = cells[~np.isnan(cells)]
        known = np.sort(known[:: max(1, len(known) // 10_000)])
        values, counts = np.unique(known, return_counts=True)
        values = values[counts * QUANTILES >= len(known)]  # these would swallow a range
        rest = known[~np.isin(known, values)]
        edges = np.unique(rest[len(rest) * np.arange(1, QUANTILES)[: len(rest)] // QUANTILES])
        return cls(name, kind, position, edges[edges > known[:1].sum()], values)

    @property
    def size(self) -> int:
        return len(self.edges) + len(self.values) + 2

    def bins(self, cells: NDArray) -> NDArray[np.uint8]:
        bins = np.zeros(len(cells), dtype=np.uint8)
        for edge in self.edges:
            bins += cells >= edge
        for offset, value in enumerate(self.values, len(self.edges) + 1):
            bins[cells == value] = offset
        bins[np.isnan(cells)] = self.size - 1
        return bins

    def holding(self, value: float) -> Region:
        if self.kind == "word":
            return Region(self.name, "holds", self.levels[0])
        return Region(self.name, "is", self._value(value))

    def regions(self) -> Iterator[tuple[Region, NDArray[np.bool_]]]:
        """Each region, with the bins that make it up."""
        each = np.arange(self.size)
        if self.kind == "word":
            yield self.holding(1), each == 1
            return
        lows = np.concatenate([[-np.inf], self.edges, self.values, [np.nan]])
        for edge in self.edges:
            yield Region(self.name, "<", self._value(edge)), lows < edge
            yield Region(self.name, ">=", self._value(edge)), lows >= edge
        for offset, value in enumerate(self.values, len(self.edges) + 1):
            yield self.holding(value), each == offset
        if self.levels:
            yield Region(self.name, "rare"), each == 0
        yield Region(self.name, "missing"), each == self.size - 1

    def _value(self, cell: float) -> Any:
        return shown(cell, self.kind, self.levels)


def shown(cell: float, kind: str, levels: tuple[str, ...]) -> Any:
    """An encoded cell as a result holds it."""
    if levels:
        return levels[int(cell)]
    if kind == "date":
        return str(np.datetime64(round(cell * 86_400), "s")).removesuffix("T00:00:00")
    return float(cell)


def columns_of(encoder: Encoder, rows: Encoded, sources: NDArray, most_bins: int) -> list[Bins]:
    """Of a wide table, take the columns in which the sources differ most."""
    chosen = np.arange(rows.dense.shape[1] + rows.sparse.shape[1])
    most = int(np.clip(most_bins // (QUANTILES + 2), 1, MOST_COLUMNS))
    if len(chosen) > most:
        chosen = np.argsort(-_unevenness(rows, sources), kind="stable")[:most]
    pairs = zip(chosen.tolist(), cells_of(rows, chosen), strict=True)
    return [Bins.at(position, encoder, cells) for position, cells in pairs]


def bins_of(columns: list[Bins], rows: Encoded) -> NDArray[np.uint8]:
    """By column and row, the bin within the column."""
    bins = np.empty((len(columns), len(rows.dense)), dtype=np.uint8)
    positions = np.array([column.position for column in columns], dtype=int)
    for start in range(0, len(rows.dense), 16_000):  # pieces that stay in the processor's cache
        piece = slice(start, start + 16_000)
        for index, cells in enumerate(cells_of(rows.take(piece), positions)):
            bins[index, piece] = columns[index].bins(cells)
    return bins


def cells_of(rows: Encoded, positions: NDArray[np.intp]) -> NDArray[np.float64]:
    """The values of the columns at `positions`, one column to a row."""
    dense = positions < rows.dense.shape[1]
    if dense.all():
        return np.ascontiguousarray(rows.dense.T[positions])
    cells = np.empty((len(positions), len(rows.dense)))
    cells[dense] = rows.dense.T[positions[dense]]
    cells[~dense] = rows.sparse[:, positions[~dense] - rows.dense.shape[1]].toarray().T
    return cells


def _unevenness(rows: Encoded, sources: NDArray) -> NDArray[np.float64]:
    """For each column, how much more it varies between sources than chance would make it."""
    scale = 1 / np.sqrt(np.bincount(sources)[sources])
    by_source = sparse.csr_array((scale, (sources, np.arange(len(sources)))))
    scores = []
    for values in (np.nan_to_num(rows.dense), sparse.csr_array(rows.sparse != 0, dtype=float)):
        total = values.sum(axis=0) ** 2 / len(sources)
        between = ((by_source @ values) ** 2).sum(axis=0) - total
        overall = (values**2).sum(axis=0) - total
        scores.append(between / (overall + 1e-9 * total + 1e-300))
    # A word that occurs a few times is uneven by accident.
    holding = np.bincount(rows.sparse.indices, minlength=rows.sparse.shape[1])
    return np.concatenate([scores[0], scores[1] * holding / (holding + 20)])
