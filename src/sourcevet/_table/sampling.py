"""The second reading: a bounded sample, with a fair share of rows from each source in it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.census import Census
from sourcevet._table.hashing import Hashes, mix, occurrences, uniform, value_hashes
from sourcevet._table.rows import Rows, join
from sourcevet._table.table import Block, Table

MOST_ROWS, MOST_CELLS = 50_000, 8_000_000
# Answers without features are cheap, and each source's skill is learned from its own.
MOST_ANSWERS, ANSWERS_A_SOURCE = 200_000, 80
ROWS_A_SOURCE = 100
WHOLE_COPIES = 4  # Up to this many identical rows are drawn together, so that copies show.
FEW_TWINS = 0.05  # With fewer for each row, no row is common enough to distort the sample.


@dataclass(frozen=True)
class _Drawn:
    pieces: list[Rows]
    hashes: list[Hashes]

    def merge(self, other: _Drawn) -> _Drawn:
        return _Drawn(self.pieces + other.pieces, self.hashes + other.hashes)


@dataclass(frozen=True)
class _Sampler:
    sources: pd.Index
    rates: NDArray[np.float64]
    gold: pd.Index
    seed: int
    grouped: bool

    def __call__(self, block: Block) -> _Drawn:
        rows, (codes, names) = block.rows, block.source_codes
        source = self.sources.get_indexer(names)[codes]
        if self.grouped:
            taken = thinned(block, source, self.rates[source], self.seed)
        else:
            taken = uniform(mix(block.item_keys(block.hashes), self.seed)) < self.rates[source]
        if rows.items is not None and len(self.gold):
            taken |= rows.items.isin(self.gold).to_numpy()
        return _Drawn([rows.take(np.flatnonzero(taken))], [block.hashes[taken]])


def thinned(
    block: Block, source: NDArray[np.intp], rate: NDArray[np.float64], seed: int
) -> NDArray[np.bool_]:
    """Take each row at its `rate`, by its content. Identical rows must all be in the block.

    An item, or a few identical rows, go together. Of more, each source gives every so many.
    """
    rows, key = block.rows, block.item_keys(block.hashes)
    codes = pd.factorize(key)[0]
    many = (np.bincount(codes)[codes] > WHOLE_COPIES) & ~rows.has_item & (rate < 1)
    taken = uniform(mix(key, seed)) < rate
    cell = key[many] + mix(source[many])
    turn = occurrences(cell, *(each[many] for each in _beside_features(rows)))
    taken[many] = (uniform(mix(cell, seed)) + turn * rate[many]) % 1 < rate[many]
    return taken


def content_order(block: Block, source: NDArray[np.intp], hashes: Hashes) -> NDArray[np.intp]:
    """An order of the rows that depends on what they hold, and keeps items together."""
    keys = block.item_keys(hashes), hashes, source, *_beside_features(block.rows)
    order = np.argsort(keys[0])
    return np.lexsort(keys[::-1]) if (np.diff(keys[0][order]) == 0).any() else order


def _beside_features(rows: Rows) -> list[Hashes]:
    return [value_hashes(each) for each in (rows.times, rows.y) if each is not None]


def _content_key(block: Block) -> Hashes:
    return block.item_keys(block.hashes)


def draw(
    table: Table, census: Census, trusted: NDArray[np.bool_], gold: pd.Index | None, seed: int
) -> Rows:
    """Every row of a small table. Of a large one, equal shares from a random panel of sources.

    `gold` is None without items. With them, whole items are drawn, and all that have gold.
    The rows come in an order that their content sets, with their positions in the index.
    """
    budget = int(np.clip(MOST_CELLS // max(1, census.width), MOST_ROWS // 4, MOST_ROWS))
    sizes = census.sources["rows"].to_numpy()
    rates = np.zeros(len(sizes))
    if gold is None:
        order = np.lexsort([mix(census.sources["key"].to_numpy(), seed), ~trusted])
        panel = order[np.minimum(sizes[order], ROWS_A_SOURCE).cumsum() <= budget]
        rates[panel] = _fair_share(sizes[panel], budget) / sizes[panel]
    else:
        if not census.width:  # to read a table whole is quicker than to read most of it twice
            wanted = np.clip(ANSWERS_A_SOURCE * len(sizes), budget, MOST_ANSWERS)
            budget = wanted if sizes.sum() > MOST_ANSWERS else MOST_ANSWERS
        rates[:] = budget / sizes.sum()
    if grouped := bool((rates < 1).any() and census.twins > FEW_TWINS):
        table = table.grouped(_content_key)
    names = census.sources.index
    sampler = _Sampler(names, rates, pd.Index([] if gold is None else gold), seed, grouped)
    drawn = table.reduce(sampler, "Sampling")
    rows = join([piece for piece in drawn.pieces if len(piece)])
    source = names.get_indexer(rows.sources)
    return rows.take(content_order(Block(rows), source, np.concatenate(drawn.hashes)))


def _fair_share(sizes: NDArray[np.int64], budget: int) -> float:
    """The most rows that each source may give, for a total within the budget."""
    ordered = np.sort(sizes)
    totals = ordered.cumsum() + ordered * np.arange(len(ordered))[::-1]
    return float(np.interp(budget, np.append(0, totals), np.append(0, ordered)))
