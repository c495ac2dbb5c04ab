"""The bounded sample from which a table is read. No source can fill it, however much it sends."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.kinds import Kind, as_days, as_number, as_text
from sourcevet._table.rows import Features, Rows, take, width_of

FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 1_000, 5_000, 1_500_000
ROWS_A_SOURCE = 50  # Where sources are many, fewer of them are seen, and each well enough.
MOST_SCORES = 4


@dataclass(frozen=True)
class Glimpse:
    """Usable rows, source by source, and in the table's order within each.

    `place` is a row's position in the table, and `first` marks one row of each item.
    """

    X: Features
    y: pd.Series
    source: NDArray[np.intp]
    place: NDArray[np.int64]
    first: NDArray[np.bool_]
    task: str

    @classmethod
    def of(cls, rows: Rows, task: str) -> Glimpse:
        usable = np.flatnonzero(rows.usable)
        source = pd.factorize(rows.sources)[0]
        most = int(np.clip(MOST_CELLS // max(1, width_of(rows.X)), FEWEST_ROWS, MOST_ROWS))
        chosen = usable[_balanced(source[usable], most)] if len(usable) else usable
        place = rows.y.index.to_numpy()
        chosen = chosen[np.lexsort((place[chosen], source[chosen]))]
        first = np.ones(len(chosen), dtype=bool)
        if rows.items is not None:
            items = rows.items.iloc[chosen]
            first = (items.isna() | ~items.duplicated()).to_numpy()
        source = pd.factorize(source[chosen])[0]
        return cls(take(rows.X, chosen), rows.y.iloc[chosen], source, place[chosen], first, task)

    def __len__(self) -> int:
        return len(self.source)

    def only(self, rows: NDArray[np.bool_]) -> Glimpse:
        """Some of the rows, with one of each source at least."""
        marks = self.source[rows], self.place[rows], self.first[rows]
        return Glimpse(take(self.X, rows), self.y[rows], *marks, self.task)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.source)

    @cached_property
    def label(self) -> NDArray[np.intp]:
        """A code for each distinct label, the commonest first."""
        codes = pd.factorize(self.y)[0]
        return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        """The label as a few standardised numbers: its rank, or its commonest classes or tags."""
        if self.task == "regression":
            columns = [pd.Series(as_number(self.y)).rank().to_numpy()]
        elif self.task == "multilabel":
            sets = [tags if isinstance(tags, tuple | frozenset) else (tags,) for tags in self.y]
            common = Counter(tag for tags in sets for tag in tags).most_common(MOST_SCORES)
            columns = [np.array([tag in tags for tags in sets]) for tag, _ in common]
        else:
            columns = [self.label == code for code in range(min(self.label.max(), MOST_SCORES))]
        return standardised(np.column_stack(columns or [np.zeros(len(self))]).astype(float))

    def values(self, name: str, kind: Kind) -> NDArray[np.float64]:
        """A column as numbers, or as codes of its values, with NaN where it is missing."""
        column = self.X[name]
        if kind in ("number", "date"):
            values = as_number(column) if kind == "number" else as_days(column)
            return np.where(np.abs(values) < 1e150, values, np.nan)
        codes = pd.factorize(as_text(column))[0]
        return np.where(codes < 0, np.nan, codes)

    def sums(self, values: NDArray) -> NDArray[np.float64]:
        """The sum over each source's rows."""
        return np.add.reduceat(values, self.sizes.cumsum() - self.sizes, axis=0, dtype=float)

    def within(self, values: NDArray) -> NDArray[np.float64]:
        """The values less their source's mean."""
        return values - (self.sums(values).T / self.sizes).T[self.source]


def standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each column with mean 0 and variance 1, and 0 where it is missing or constant."""
    known = ~np.isnan(values)
    centred = np.where(known, values, 0)
    centred -= centred.sum(axis=0) / np.maximum(1, known.sum(axis=0))
    centred *= known
    spread = np.sqrt((centred**2).mean(axis=0))
    return centred / np.where(spread > 0, spread, np.inf)


def _balanced(source: NDArray[np.intp], most: int) -> NDArray[np.bool_]:
    """About `most` rows at most, with the large sources thinned to one size."""
    rng = np.random.default_rng(0)
    sizes = np.bincount(source)
    order = rng.permutation(np.flatnonzero(sizes))
    chosen = order[np.minimum(sizes[order], ROWS_A_SOURCE).cumsum() <= most]
    ascending = np.sort(sizes[chosen])
    room = (most - ascending.cumsum() + ascending) / np.arange(len(chosen), 0, -1)
    cap = min(room.max(), max(4 * ROWS_A_SOURCE, 2 * np.median(ascending)))
    share = np.zeros(len(sizes))
    share[chosen] = cap / sizes[chosen]
    return rng.random(len(source)) < share[source]
