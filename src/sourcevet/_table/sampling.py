"""The second reading: a bounded sample, with a fair share of rows from each source in it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.census import Census
from sourcevet._table.hashing import mix, uniform
from sourcevet._table.rows import Rows, join
from sourcevet._table.table import Block, Table

MOST_ROWS, MOST_CELLS = 50_000, 8_000_000
# Answers without features are cheap, and each source's skill is learned from its own.
MOST_ANSWERS = 200_000
ROWS_A_SOURCE = 100


@dataclass(frozen=True)
class _Drawn:
    pieces: list[Rows]

    def merge(self, other: _Drawn) -> _Drawn:
        return _Drawn(self.pieces + other.pieces)


@dataclass(frozen=True)
class _Sampler:
    sources: pd.Index
    rates: NDArray[np.float64]
    gold: pd.Index
    seed: int

    def __call__(self, block: Block) -> _Drawn:
        rows, (codes, names) = block.rows, block.source_codes
        position = rows.y.index.to_numpy().astype(np.uint64)
        # Where a source repeats a row, the hash alone would take every repeat or none.
        repeated = pd.Series(block.hashes + mix(codes)).duplicated(keep=False).to_numpy()
        keys = block.item_keys(block.hashes + position * repeated)
        taken = uniform(mix(keys, self.seed)) < self.rates[self.sources.get_indexer(names)][codes]
        if rows.items is not None and len(self.gold):
            taken |= rows.items.isin(self.gold).to_numpy()
        return _Drawn([rows.take(np.flatnonzero(taken))])


def draw(
    table: Table, census: Census, trusted: NDArray[np.bool_], gold: pd.Index | None, seed: int
) -> Rows:
    """Every row of a small table. Of a large one, equal shares from a random panel of sources.

    `gold` is None without items. With them, whole items are drawn, and all that have gold.
    """
    budget = int(np.clip(MOST_CELLS // max(1, census.width), MOST_ROWS // 4, MOST_ROWS))
    sizes = census.sources["rows"].to_numpy()
    rates = np.zeros(len(sizes))
    if gold is None:
        order = np.lexsort([mix(census.sources["key"].to_numpy(), seed), ~trusted])
        panel = order[np.minimum(sizes[order], ROWS_A_SOURCE).cumsum() <= budget]
        rates[panel] = _fair_share(sizes[panel], budget) / sizes[panel]
    else:
        rates[:] = (budget if census.width else MOST_ANSWERS) / sizes.sum()
    sampler = _Sampler(census.sources.index, rates, pd.Index([] if gold is None else gold), seed)
    return join([piece for piece in table.reduce(sampler, "Sampling").pieces if len(piece)])


def _fair_share(sizes: NDArray[np.int64], budget: int) -> float:
    """The most rows that each source may give, for a total within the budget."""
    ordered = np.sort(sizes)
    totals = ordered.cumsum() + ordered * np.arange(len(ordered))[::-1]
    return float(np.interp(budget, np.append(0, totals), np.append(0, ordered)))
