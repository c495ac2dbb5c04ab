"""Find the rows that a source sends many times with slight changes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Design, Encoder

MOST_SUSPECTS, MOST_COMPARED = 30, 1_000
# Fewer rows than this, close together, may be a cluster of real cases.
FEWEST_COPIES = 10


def near_copies(
    encoder: Encoder, rows: Coded, label: NDArray, suspected: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """For each row, how many of its source's rows are all but the same, where those are many.

    That is within a third of the distance at which the other sources' rows find a neighbour.
    Copies share their time and their `label`, which rows of a dense population do not.
    """
    copies, tried = np.ones(len(rows)), np.flatnonzero(suspected)[:MOST_SUSPECTS]
    if not len(tried) or not rows.features.dense.shape[1]:
        return copies
    design, order = Design.fit(encoder, rows.features), np.argsort(rows.case)

    def gaps(at: NDArray[np.intp]) -> NDArray[np.float64]:
        X = design.matrix(rows.features.take(at))
        products: Any = X @ X.T
        products = products.toarray() if sparse.issparse(products) else products
        return np.add.outer(products.diagonal(), products.diagonal()) - 2 * products

    for source in tried:
        own = np.flatnonzero(rows.source == source)
        theirs = order[rows.source[order] != source][: len(own)]
        if min(len(own), len(theirs)) >= FEWEST_COPIES and len(own) <= MOST_COMPARED:
            reach = np.median(np.partition(gaps(theirs), 1)[:, 1]) / 3**2
            time = rows.time[own]
            close = (gaps(own) < reach - 1e-9) & ~(np.abs(time[:, None] - time) > 0)
            near = (close & (label[own, None] == label[own])).sum(axis=1)
            near *= near > 0.9 * close.sum(axis=1)
            copies[own] = np.where(near >= FEWEST_COPIES, near, 1)
    return copies
