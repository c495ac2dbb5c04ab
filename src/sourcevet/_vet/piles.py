"""Judge how often a source holds something against how often the other sources do.

If source s has c_s of its n_s rows in some cell, the others lead one to expect

    e_s = n_s * sum over t != s of min(c_t, 1 + n_t * share) / sum over t != s of n_t,

where the share is that same quotient over all sources, or twice the median source's if that is
more. The cap keeps a minority that piles rows into one cell from vouching for each other.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Design, Encoder
from sourcevet._vet.constants import CLEAR

MOST_SUSPECTS, MOST_COMPARED = 30, 1_000


class Piles(NamedTuple):
    """One entry for each pair of a cell and a source that holds it. `of_row` is each row's."""

    cell: NDArray[np.intp]
    source: NDArray[np.intp]
    rows: NDArray[np.int64]
    expected: NDArray[np.float64]
    of_row: NDArray[np.intp]

    @classmethod
    def of(cls, cell: NDArray[np.intp], source: NDArray[np.intp], sizes: NDArray) -> Piles:
        of_row, pairs = pd.factorize(cell * len(sizes) + source)
        cell, source = np.divmod(pairs, len(sizes))
        capped = count = np.bincount(of_row)
        least = 2 * _median_shares(cell, count / sizes[source], np.sqrt(sizes), source)
        for _ in range(8):
            share = np.maximum(least, np.bincount(cell, capped) / sizes.sum())
            capped = np.minimum(count, 1 + sizes[source] * share[cell])
        others = (np.bincount(cell, capped)[cell] - capped) / (sizes.sum() - sizes[source] + 1)
        return cls(cell, source, count, sizes[source] * others, of_row)


def near_copies(encoder: Encoder, rows: Coded, suspected: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each row, how many of its source's rows are all but the same, where those are many.

    That is within a third of the distance at which the other sources' rows find a neighbour.
    """
    copies, tried = np.ones(len(rows)), np.flatnonzero(suspected)[:MOST_SUSPECTS]
    if not len(tried) or not rows.features.dense.shape[1]:
        return copies
    design, order = Design.fit(encoder, rows.features), np.argsort(rows.item)

    def gaps(at: NDArray[np.intp]) -> NDArray[np.float64]:
        X = design.matrix(rows.features.take(at))
        products: Any = X @ X.T
        products = products.toarray() if sparse.issparse(products) else products
        return np.add.outer(products.diagonal(), products.diagonal()) - 2 * products

    for source in tried:
        own = np.flatnonzero(rows.source == source)
        theirs = order[rows.source[order] != source][: len(own)]
        if min(len(own), len(theirs)) > CLEAR**2 and len(own) <= MOST_COMPARED:
            reach = np.median(np.partition(gaps(theirs), 1)[:, 1]) / CLEAR**2
            near = (gaps(own) < reach - 1e-9).sum(axis=1)
            copies[own] = np.where(near > CLEAR**2, near, 1)
    return copies


def _median_shares(cell: NDArray, share: NDArray, say: NDArray, source: NDArray) -> NDArray:
    """By cell, the share that sources with half of the `say` reach. For most cells it is 0."""
    medians, half = np.zeros(cell.max(initial=-1) + 1), say.sum() / 2
    at = np.flatnonzero(np.bincount(cell, say[source])[cell] > half)
    at = at[np.argsort(-share[at], kind="stable")]
    reached = at[pd.Series(say[source[at]]).groupby(cell[at]).cumsum().to_numpy() > half]
    np.maximum.at(medians, cell[reached], share[reached])
    return medians


@dataclass(frozen=True)
class Repeats:
    """`usual` is the chance that two rows of a typical source are alike, and `sizes` their rows."""

    usual: float
    sizes: NDArray
    of_items: bool

    @classmethod
    def fit(cls, rows: Coded, sizes: NDArray, of_items: bool) -> Repeats:
        pair = pd.factorize(pd.factorize(rows.key)[0] * len(sizes) + rows.source)[0]
        alike = (np.bincount(pair)[pair] - 1) / np.maximum(sizes[rows.source] - 1, 1)
        return cls(float(pd.Series(alike).groupby(rows.source).median().median()), sizes, of_items)

    def __call__(self, rows: Coded) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """What each row counts for as evidence, and in training. Equal rows must be together.

        As evidence, repeats count only as far as other sources' rows coincide like that. In
        training they count in full, unless there are several times more than honest sources have.
        """
        piles = Piles.of(pd.factorize(rows.key)[0], rows.source, self.sizes)
        chance = piles.expected * (not self.of_items)
        evidence = np.minimum(1, (1 + chance + CLEAR * np.sqrt(chance)) / piles.rows)
        usual = 1 + np.maximum(chance, self.usual * self.sizes[piles.source])
        heaped = piles.rows > CLEAR * (usual + np.sqrt(usual - 1))
        return evidence[piles.of_row], np.where(heaped, usual / piles.rows, 1)[piles.of_row]
