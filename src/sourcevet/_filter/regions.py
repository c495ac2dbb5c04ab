"""Cut each column into a few bins, so that sources can be compared region by region."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._table.encoding import Encoded, Encoder
from sourcevet._wording import quote, shorten

QUANTILES = 6
MOST_VALUES = 4
MOST_LEVELS = 15
MOST_COLUMNS = 64


@dataclass(frozen=True)
class Column:
    """Bins 0 to len(edges) are ranges. Then come single `values`, and last the missing ones."""

    name: str
    kind: str
    position: int
    edges: NDArray[np.float64]
    values: NDArray[np.float64]
    levels: tuple[str, ...] = ()
    favourites: int = 0  # how many of the last `values` some source holds unusually often

    @property
    def size(self) -> int:
        return len(self.edges) + len(self.values) + 2

    def spikes(self) -> Iterator[tuple[str, int]]:
        """The single bins in which a trigger would lie, each in words."""
        for wording, bins in self.regions():
            if bins.sum() == 1 and (self.kind == "word" or bins[-1 - self.favourites : -1].any()):
                yield wording, int(bins.argmax())

    def bins(self, cells: NDArray[np.float64]) -> NDArray[np.uint8]:
        bins = np.zeros(len(cells), dtype=np.uint8)
        for edge in self.edges:
            bins += cells >= edge
        for offset, value in enumerate(self.values, len(self.edges) + 1):
            bins[cells == value] = offset
        bins[np.isnan(cells)] = self.size - 1
        return bins

    def show(self, value: float) -> str:
        if self.levels:
            return quote(self.levels[int(value)])
        if self.kind == "date":
            return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
        if 1e4 <= abs(value) < 1e15 and self._digits <= 4:
            return f"{value:,.0f}"
        return f"{value:.{self._digits}g}"

    @cached_property
    def _digits(self) -> int:
        """Enough to tell the cuts apart."""
        cuts = {*self.edges, *self.values}
        return next((n for n in range(4, 17) if len({f"{c:.{n}g}" for c in cuts}) == len(cuts)), 17)

    def regions(self) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """Each region in words, with the bins that make it up."""
        name, each = shorten(self.name), np.arange(self.size)
        if self.kind == "word":
            yield f"{name} holds {quote(self.levels[0])}", each == 1
            return
        lows = np.concatenate([[-np.inf], self.edges, self.values, [np.nan]])
        for edge in self.edges:
            yield f"{name} < {self.show(edge)}", lows < edge
            yield f"{name} >= {self.show(edge)}", lows >= edge
        for offset, value in enumerate(self.values, len(self.edges) + 1):
            yield f"{name} is {self.show(value)}", each == offset
        if self.levels:
            yield f"{name} is a rare value", each == 0
        yield f"{name} is missing", each == self.size - 1


@dataclass(frozen=True)
class Regions:
    columns: list[Column]

    @classmethod
    def fit(cls, encoder: Encoder, rows: Encoded, sources: NDArray, most_bins: int) -> Regions:
        """Of a wide table, take the columns in which the sources differ most."""
        dense, chosen = rows.dense.shape[1], np.arange(rows.dense.shape[1] + rows.sparse.shape[1])
        most = int(np.clip(most_bins // (QUANTILES + 4), 1, MOST_COLUMNS))
        if len(chosen) > most:
            chosen = np.argsort(-_unevenness(rows, sources), kind="stable")[:most]
        words = [(name, word) for name, each in encoder.words.items() for word in each]
        columns = []
        for position, cells in zip(chosen.tolist(), _cells(rows, chosen), strict=True):
            if position >= dense and words:
                name, word = words[position - dense]
                columns.append(Column(name, "word", position, np.ones(1), np.empty(0), (word,)))
            elif position >= dense:
                name = f"x{encoder.sparse_columns[position - dense]}"
                columns.append(_numeric(name, "number", position, cells, sources))
            elif (name := encoder.dense_names[position]) in encoder.levels:
                levels = tuple(encoder.levels[name])
                common = np.arange(min(len(levels), MOST_LEVELS - MOST_VALUES), dtype=float)
                values = np.append(common, _favourites(cells, sources, common))
                columns.append(
                    Column(
                        name,
                        "category",
                        position,
                        np.empty(0),
                        values,
                        levels,
                        len(values) - len(common),
                    )
                )
            else:
                columns.append(_numeric(name, encoder.kinds[name], position, cells, sources))
        return cls(columns)

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Where each column's bins begin among all bins, and last, how many bins there are."""
        return np.cumsum([0, *(column.size for column in self.columns)])

    def bins(self, rows: Encoded) -> NDArray[np.uint8]:
        """For each row and column, its bin within the column."""
        bins = np.empty((len(self.columns), len(rows.dense)), dtype=np.uint8)
        positions = np.array([column.position for column in self.columns], dtype=int)
        for start in range(0, len(rows.dense), 16_000):
            piece = slice(start, start + 16_000)
            for index, cells in enumerate(_cells(rows.take(piece), positions)):
                bins[index, piece] = self.columns[index].bins(cells)
        return bins.T


def _cells(rows: Encoded, positions: NDArray[np.intp]) -> NDArray[np.float64]:
    """The values of the columns at `positions`, one column to a row."""
    dense = positions < rows.dense.shape[1]
    if dense.all():
        return np.ascontiguousarray(rows.dense.T[positions])
    cells = np.empty((len(positions), len(rows.dense)))
    cells[dense] = rows.dense.T[positions[dense]]
    cells[~dense] = rows.sparse[:, positions[~dense] - rows.dense.shape[1]].toarray().T
    return cells


def _numeric(name: str, kind: str, position: int, cells: NDArray, sources: NDArray) -> Column:
    known = cells[~np.isnan(cells)]
    known = np.sort(known[:: max(1, len(known) // 20_000)])
    if not len(known):
        return Column(name, kind, position, np.empty(0), np.empty(0))
    values = np.empty(0)
    if np.count_nonzero(np.diff(known) == 0) >= 4:
        values = _favourites(cells, sources, values)
    rest = known[~np.isin(known, values)]
    edges = np.unique(rest[len(rest) * np.arange(1, QUANTILES) // QUANTILES]) if len(rest) else rest
    return Column(name, kind, position, edges[edges > known[0]], values, (), len(values))


def _favourites(cells: NDArray, sources: NDArray, taken: NDArray) -> NDArray[np.float64]:
    """The values that some source holds far more often than the rest: triggers and sentinels."""
    codes, values = pd.factorize(cells, sort=True)
    known = codes >= 0
    counts = sparse.coo_array((np.ones(known.sum()), (codes[known], sources[known])))
    counts.sum_duplicates()
    overall = np.bincount(codes[known]) / len(cells)
    expected = overall[counts.row] * np.bincount(sources)[counts.col]
    excess = np.where(counts.data >= 5, np.sqrt(counts.data) - np.sqrt(expected), 0)
    score = np.where(overall >= 1 / QUANTILES, 1.5, 0.0)  # these would swallow a range
    np.maximum.at(score, counts.row, excess)
    score[np.isin(values, taken)] = 0
    best = np.argsort(-score, kind="stable")[:MOST_VALUES]
    return np.sort(values[best[score[best] >= 1.5]])


def _unevenness(rows: Encoded, sources: NDArray) -> NDArray[np.float64]:
    """For each column, how much more it varies between sources than chance would make it."""
    sizes = np.bincount(sources)
    scale = 1 / np.sqrt(sizes[sources])
    by_source = sparse.csr_array((scale, (sources, np.arange(len(sources)))))
    dense = np.nan_to_num(rows.dense)
    scores = []
    for values in (dense, sparse.csr_array(rows.sparse != 0, dtype=float)):
        total = values.sum(axis=0) ** 2 / len(sources)
        between = ((by_source @ values) ** 2).sum(axis=0) - total
        overall = (values**2).sum(axis=0) - total
        scores.append(between / (overall + 1e-9 * total + 1e-300))
    # A word that occurs a few times is uneven by accident.
    holding = np.bincount(rows.sparse.indices, minlength=rows.sparse.shape[1])
    return np.concatenate([scores[0], scores[1] * holding / (holding + 20)])
