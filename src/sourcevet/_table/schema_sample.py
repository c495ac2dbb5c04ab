"""The bounded sample from which a table is read. No source can fill it, however much it sends."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.hashing import mix, value_hashes
from sourcevet._table.kinds import Kind, as_days, as_number, as_text
from sourcevet._table.rows import Features, take, width_of
from sourcevet._table.sampling import content_order, thinned
from sourcevet._table.table import Block

FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 1_000, 5_000, 1_500_000
ROWS_A_SOURCE = 50  # Where sources are many, fewer of them are seen, and each well enough.
MOST_SCORES = 4
# No seed is this large. With the seed of a hold-out, the sample would be the held-out rows.
SALT = 2**32


@dataclass(frozen=True)
class SchemaSample:
    """Usable rows, source by source, and in the table's order within each.

    `place` is a row's position in the table, `first` marks one row of each item, and `rank` orders
    the rows by their content, as if at random.
    """

    X: Features
    y: pd.Series
    source: NDArray[np.intp]
    place: NDArray[np.int64]
    first: NDArray[np.bool_]
    rank: NDArray[np.intp]
    task: str | None

    @classmethod
    def of(cls, block: Block, source: NDArray[np.intp], task: str | None) -> SchemaSample:
        """`source` numbers the sources of the usable rows, in an order that is as if at random."""
        rows = block.rows
        most = int(np.clip(MOST_CELLS // max(1, width_of(rows.X)), FEWEST_ROWS, MOST_ROWS))
        rates = _rates(np.bincount(source), most)[source] if len(rows) else np.ones(0)
        at = np.flatnonzero(thinned(block, source, rates, SALT))
        at = at[content_order(Block(rows.take(at)), source[at], block.hashes[at])]
        first = np.ones(len(at), dtype=bool)
        if rows.items is not None:
            items = rows.items.iloc[at]
            first = (items.isna() | ~items.duplicated()).to_numpy()
        place = rows.y.index.to_numpy()
        rank = np.lexsort((place[at], source[at]))
        at, first = at[rank], first[rank]
        numbers = pd.factorize(source[at])[0]
        return cls(take(rows.X, at), rows.y.iloc[at], numbers, place[at], first, rank, task)

    def __len__(self) -> int:
        return len(self.source)

    def only(self, rows: NDArray[np.bool_]) -> SchemaSample:
        source = pd.factorize(self.source[rows])[0]
        marks = source, self.place[rows], self.first[rows], self.rank[rows]
        return SchemaSample(take(self.X, rows), self.y[rows], *marks, self.task)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.source)

    @cached_property
    def shuffled(self) -> NDArray[np.intp]:
        """A permutation of the rows that their content decides."""
        return np.argsort(np.argsort(mix(self.rank)))

    @cached_property
    def label(self) -> NDArray[np.intp]:
        return _label_codes(self.y)

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        return label_scores(self.y, self.task)

    def values(self, name: str, kind: Kind) -> NDArray[np.float64]:
        """A column as numbers, or as codes of its values, with NaN where it is missing."""
        column = self.X[name]
        if kind in ("number", "date"):
            values = as_number(column) if kind == "number" else as_days(column)
            return np.where(np.abs(values) < 1e150, values, np.nan)
        codes = pd.factorize(as_text(column), sort=True)[0]
        return np.where(codes < 0, np.nan, codes)

    def sums(self, values: NDArray) -> NDArray[np.float64]:
        """The sum over each source's rows."""
        return np.add.reduceat(values, self.sizes.cumsum() - self.sizes, axis=0, dtype=float)

    def within(self, values: NDArray) -> NDArray[np.float64]:
        """The values less their source's mean."""
        return values - (self.sums(values).T / self.sizes).T[self.source]


def label_scores(y: pd.Series, task: str | None) -> NDArray[np.float64]:
    """The label as a few standardised numbers: its rank, or its commonest classes or tags."""
    if task == "regression":
        columns = [pd.Series(as_number(y)).rank().to_numpy()]
    elif task == "multilabel":
        sets = [tags if isinstance(tags, tuple | frozenset) else (tags,) for tags in y]
        counts = Counter(tag for tags in sets for tag in tags)
        common = sorted(counts, key=lambda tag: (-counts[tag], str(tag)))[:MOST_SCORES]
        columns = [np.array([tag in tags for tags in sets]) for tag in common]
    else:
        label = _label_codes(y)
        columns = [label == code for code in range(min(label.max(), MOST_SCORES))]
    return standardised(np.column_stack(columns or [np.zeros(len(y))]).astype(float))


def _label_codes(y: pd.Series) -> NDArray[np.intp]:
    """A code for each distinct label, the commonest first."""
    codes = pd.factorize(value_hashes(y), sort=True)[0]
    return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]


def standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each column with mean 0 and variance 1, and 0 where it is missing or constant."""
    known = ~np.isnan(values)
    centred = np.where(known, values, 0)
    centred -= centred.sum(axis=0) / np.maximum(1, known.sum(axis=0))
    centred *= known
    spread = np.sqrt((centred**2).mean(axis=0))
    return centred / np.where(spread > 0, spread, np.inf)


def _rates(sizes: NDArray[np.intp], most: int) -> NDArray[np.float64]:
    """By source, a rate that gives about `most` rows at most, and large sources one size."""
    chosen = np.flatnonzero(np.minimum(sizes, ROWS_A_SOURCE).cumsum() <= most)
    ascending = np.sort(sizes[chosen])
    room = (most - ascending.cumsum() + ascending) / np.arange(len(chosen), 0, -1)
    cap = min(room.max(), max(4 * ROWS_A_SOURCE, 2 * np.median(ascending)))
    rates = np.zeros(len(sizes))
    rates[chosen] = cap / sizes[chosen]
    return rates
