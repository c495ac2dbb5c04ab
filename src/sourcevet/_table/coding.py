"""Rows as numbers. How is decided once, on the sample, and then applied to every block."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.encoding import Encoded, Encoder
from sourcevet._table.hashing import Hashes, mix
from sourcevet._table.rows import Rows
from sourcevet._table.schema import Schema
from sourcevet._table.table import Block
from sourcevet._table.times import as_times

_BY_ROW = ("at", "target", "source", "key", "item", "gold", "time", "voice")


@dataclass(frozen=True)
class Coded:
    """The rows of `block` that are `at` some places in it.

    `key` is a hash of the row's item or, without one, of its features. `item` is the same, except
    that rows which merely coincide have one each; a fold keeps it whole. `gold` is the item's
    place among the known answers, or -1. `voice` is the source, as a model of answers knows it.
    """

    block: Rows
    at: NDArray[np.intp]
    features: Encoded
    target: NDArray
    source: NDArray[np.intp]
    key: Hashes
    item: Hashes
    gold: NDArray[np.intp]
    time: NDArray[np.float64]
    voice: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: NDArray | slice) -> Coded:
        taken = {name: getattr(self, name)[rows] for name in _BY_ROW}
        return replace(self, features=self.features.take(rows), **taken)

    @property
    def given(self) -> Rows:
        return self.block.take(self.at)

    @property
    def labels(self) -> pd.Series:
        return self.block.y.iloc[self.at]

    @property
    def position(self) -> NDArray[np.int64]:
        """In the whole table."""
        return self.block.y.index.to_numpy()[self.at]

    @cached_property
    def items(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each row's item, numbered from 0, and each item's first row."""
        item = pd.factorize(self.item)[0]
        return item, np.flatnonzero(np.diff(np.maximum.accumulate(item), prepend=-1))


@dataclass(frozen=True)
class Coder:
    """`gold` lists the items whose labels are known. `dates` is None without times."""

    sources: pd.Index
    schema: Schema
    encoder: Encoder
    encode: Callable[[pd.Series], NDArray]
    gold: pd.Index
    seed: int
    dates: bool | None = None

    def group_key(self, block: Block) -> Hashes:
        """Rows with equal keys must be read together."""
        return self._keys(block)[0]

    def __call__(self, block: Block) -> Coded:
        rows, (codes, names) = block.rows, block.source_codes
        key, item = self._keys(block)
        known = rows.items is not None and len(self.gold)
        source, time = self.sources.get_indexer(names)[codes], np.broadcast_to(np.nan, len(rows))
        return Coded(
            rows,
            np.arange(len(rows)),
            self.encoder.encode(rows.X),
            self.encode(rows.y),
            source,
            key,
            mix(item, self.seed + 1),
            self.gold.get_indexer(rows.items) if known else np.broadcast_to(-1, len(rows)),
            time if self.dates is None else as_times(rows.times, self.dates),
            source,
        )

    def _keys(self, block: Block) -> tuple[Hashes, Hashes]:
        rows = block.rows
        own = rows.y.index.to_numpy().astype(np.uint64)
        if not rows.X.shape[1]:
            return (block.item_keys(own),) * 2
        identity = self.schema.identity(rows.X) if self.schema.ignored else block.hashes
        key = block.item_keys(identity)
        return key, key + own * ((key == identity) & self.schema.repeats.separate(identity))
