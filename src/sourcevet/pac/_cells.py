"""Rules that give one class in each cell of a fixed partition."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sourcevet._arguments import check_whole
from sourcevet._errors import InputError
from sourcevet._table.kinds import as_text
from sourcevet._table.rows import as_features
from sourcevet._wording import count, quote
from sourcevet.pac._hypotheses import HypothesisClass, Minimum, Tick, check_work, labels_at
from sourcevet.pac._rates import Hoeffding
from sourcevet.pac._sample import Sample, read

MOST_CELLS = 100_000
MOST_SHARES = 2e7  # sources x cells x classes


@dataclass(frozen=True)
class Grid:
    """A partition by columns: {"age": [30, 50], "sex": ["Male"]} has 3 x 2 cells.

    Numbers cut a column, with each cut in the cell below it. Words give each named level a cell.
    Missing values and other levels fall in the column's last cell.
    """

    cuts: Mapping[Any, Sequence[Any]]

    def __post_init__(self) -> None:
        for name, cuts in self.cuts.items():
            if not np.iterable(cuts) or isinstance(cuts, str) or pd.isna(list(cuts)).any():
                raise InputError(f"Give {quote(name)} a list of cuts or levels, such as [30, 50].")

    @property
    def cells(self) -> int:
        return prod(len(cuts) + 1 for cuts in self.cuts.values())

    def __call__(self, X: Any) -> NDArray[np.intp]:
        X = as_features(X)
        cell = np.zeros(X.shape[0], dtype=np.intp)
        for name, given in self.cuts.items():
            cuts = pd.Series(list(given)).drop_duplicates()
            if pd.api.types.is_numeric_dtype(cuts):
                place = np.searchsorted(np.sort(cuts), read(X, str(name), "number"))
            else:
                place = pd.Index(as_text(cuts)).get_indexer(read(X, str(name), "category"))
            cell = cell * (len(given) + 1) + place % (len(given) + 1)
        return cell


@dataclass(frozen=True)
class Cells(HypothesisClass):
    """Every way to give one class to each cell, under the 0-1 loss: classes ** cells rules.

    `partition` is a `Grid`, or any function from X to cell numbers below `cells`. It must be
    chosen before the data is seen: quantiles or clusters of the same rows void the proof.
    """

    partition: Callable[[Any], ArrayLike]
    cells: int | None = None

    def __post_init__(self) -> None:
        if not callable(self.partition):
            raise InputError("The partition must be a pac.Grid, or a function of X.")
        check_whole("cells", self.size, most=MOST_CELLS)

    @property
    def size(self) -> Any:
        return getattr(self.partition, "cells", self.cells)

    def cell_of(self, X: Any) -> NDArray[np.intp]:
        cell = np.asarray(self.partition(X))
        whole = cell.shape == (as_features(X).shape[0],) and cell.dtype.kind in "iub"
        if not whole or not np.all((cell >= 0) & (cell < self.size)):
            raise InputError(
                f"The partition must give each row a whole number from 0 to {self.size - 1:,}."
            )
        return cell.astype(np.intp)

    def rate(self, sample: Sample) -> Hoeffding:
        return Hoeffding(len(sample.classes), power=self.size)

    def minimise(self, sample: Sample, weights: NDArray[np.float64]) -> Minimum:
        table = self._tables(sample, weights, group=0, groups=1)[0]
        # Any class is a minimiser in an empty cell, and the commonest is the best guess.
        choice = np.where(table.any(axis=0), table.argmax(axis=0), table.sum(axis=1).argmax())
        rule = CellRule(self, tuple(sample.classes[each] for each in choice))
        return Minimum(rule, float(weights.sum() - table.max(axis=0).sum()))

    def discrepancies(self, sample: Sample, tick: Tick) -> NDArray[np.float64]:
        sources = len(sample.ids)
        shares = self._tables(sample, sample.weights(1), sample.source, sources)
        ahead = np.empty((sources, sources))
        for source, own in enumerate(shares):
            # The cells are independent: each takes the class that favours this source most.
            ahead[source] = (own - shares).max(axis=1).sum(axis=1)
            tick(source + 1, sources)
        return np.clip(np.maximum(ahead, ahead.T), 0, 1)

    def _tables(
        self, sample: Sample, weights: NDArray[np.float64], group: NDArray | int, groups: int
    ) -> NDArray[np.float64]:
        """The weight in each (group, class, cell)."""
        shape = (groups, len(sample.classes), self.size)
        job = f"A partition of {count(self.size, 'cell')} with {shape[1]:,} classes"
        check_work(prod(shape), MOST_SHARES, job, "Use fewer cells")
        index = (group * shape[1] + sample.label) * self.size + self.cell_of(sample.X)
        return np.bincount(index, weights, prod(shape)).reshape(shape)


@dataclass(frozen=True)
class CellRule:
    """Gives `labels[c]` in cell c."""

    cells: Cells
    labels: tuple[Any, ...]

    def predict(self, X: Any) -> NDArray:
        return labels_at(self.labels, self.cells.cell_of(X))

    def __str__(self) -> str:
        return f"one class for each of {count(len(self.labels), 'cell')}"
