"""Find the sources that hold more of each other's rows than coincidence explains."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sourcevet._table.hashing import Hashes, mix

FEWEST_COPIED = 10
COPIED_SHARE = 0.2


def _pairs(keys: NDArray) -> float:
    counts = np.bincount(pd.factorize(keys)[0]).astype(float)
    return float(counts @ (counts - 1))


def _by_chance(identity: Hashes, sources: NDArray) -> bool:
    """Coincidences are as common within a source as between two. Copies are not."""
    within, peers = _pairs(identity + mix(sources)), _pairs(sources)
    between, strangers = _pairs(identity) - within, len(sources) * (len(sources) - 1.0) - peers
    return 0 < between * peers <= 2 * within * strangers or len(pd.unique(identity)) == 1


def copied_groups(row: Hashes, source: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """Groups of sources that hold each other's rows, from a hash of each row."""
    if not pd.Series(row).duplicated().any():
        return []
    together = _overlaps(row, source)
    first, second, rows = together.row, together.col, together.data
    if not len(rows):
        return []
    sizes = np.bincount(source)
    # Twice what coincidence gives, as it shows within sources.
    chance = 2 * _pairs(row + mix(source)) / max(1, _pairs(source)) * sizes[first] * sizes[second]
    copied = rows >= np.maximum(
        FEWEST_COPIED, COPIED_SHARE * np.minimum(sizes[first], sizes[second])
    )
    if _by_chance(row, source):
        copied &= rows > chance + FEWEST_COPIED
    links = sparse.coo_array((rows[copied], (first[copied], second[copied])), together.shape)
    _, group = connected_components(links, directed=False)
    return [np.flatnonzero(group == each) for each in np.flatnonzero(np.bincount(group) > 1)]


def _overlaps(keys: NDArray, source: NDArray) -> sparse.coo_array:
    """For each pair of sources, how many keys both hold."""
    codes = pd.factorize(keys)[0]
    holds = sparse.csr_array((np.ones(len(keys)), (codes, source)))
    holds.data[:] = 1
    # A row that a crowd of sources holds says nothing of any pair, and would cost its square.
    holders = np.diff(holds.indptr)
    holds = holds[(holders > 1) & (holders <= 100)]
    return sparse.triu(holds.T @ holds, 1, format="coo")
