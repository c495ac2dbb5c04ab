"""The second reading: a bounded sample, with a fair share of rows from each source in it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._filter.census import Census
from sourcevet._table.hashing import mix, uniform
from sourcevet._table.rows import Rows, join
from sourcevet._table.table import Block, Table

MOST_ROWS = 50_000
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
    seed: int

    def __call__(self, block: Block) -> _Drawn:
        codes, names = block.source_codes
        keys = block.item_keys(block.hashes)
        # Where a source repeats a row, the hash alone would take every repeat or none.
        repeated = pd.Series(keys + mix(codes)).duplicated(keep=False).to_numpy()
        keys = np.where(repeated, keys + block.rows.y.index.to_numpy().astype(np.uint64), keys)
        rates = self.rates[self.sources.get_indexer(names)][codes]
        return _Drawn([block.rows.take(np.flatnonzero(uniform(mix(keys, self.seed)) < rates))])


def draw(table: Table, census: Census, trusted: NDArray[np.bool_], shared: bool, seed: int) -> Rows:
    """Every row of a small table. Of a large one, equal shares from a random panel of sources.

    Sources that `shared` items all stay in the panel, as each needs a weight for its answers.
    """
    budget = int(np.clip(8_000_000 // max(1, census.width), MOST_ROWS // 4, MOST_ROWS))
    sizes = census.sources["rows"].to_numpy()
    order = np.lexsort([mix(census.sources["key"].to_numpy(), seed), ~trusted])
    fits = np.minimum(sizes[order], ROWS_A_SOURCE).cumsum() <= budget
    panel = order if shared else order[fits]
    rates = np.zeros(len(sizes))
    rates[panel] = _fair_share(sizes[panel], budget) / sizes[panel]
    pieces = table.reduce(_Sampler(census.sources.index, rates, seed), "Sampling").pieces
    return join([piece for piece in pieces if len(piece)])


def _fair_share(sizes: NDArray[np.int64], budget: int) -> float:
    """The most rows that each source may give, for a total within the budget."""
    ordered = np.sort(sizes)
    totals = ordered.cumsum() + ordered * np.arange(len(ordered))[::-1]
    return float(np.interp(budget, np.append(0, totals), np.append(0, ordered)))
