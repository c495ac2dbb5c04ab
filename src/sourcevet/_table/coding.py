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

_BY_ROW = (
    "at",
    "target",
    "source",
    "key",
    "case",
    "gold",
    "time",
    "voice",
    "content",
    "separate",
    "labelled",
)
# Any number of folds up to 16 divides it.
_FOLDS = np.uint64(720_720)


@dataclass(frozen=True)
class Coded:
    """The rows of `block` that are `at` some places in it.

    `key`, `case`, `content` and `separate` are as in `Keys`. Identical rows of one source have the
    same `case % folds`, for up to 16 folds, even where they are separate cases: which of them
    comes first then changes nothing. `gold` is the item's place among the known answers, or -1.
    `voice` is the source, as a model of answers knows it. A row that is not `labelled` has a
    placeholder for its target, and only its columns are judged.
    """

    block: Rows
    at: NDArray[np.intp]
    features: Encoded
    target: NDArray
    source: NDArray[np.intp]
    key: Hashes
    case: Hashes
    gold: NDArray[np.intp]
    time: NDArray[np.float64]
    voice: NDArray[np.intp]
    content: Hashes
    separate: NDArray[np.bool_]
    labelled: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: NDArray | slice) -> Coded:
        taken = {name: getattr(self, name)[rows] for name in _BY_ROW}
        return replace(self, features=self.features.take(rows), **taken)

    def regrouped(self, source: NDArray[np.intp], voice: NDArray[np.intp]) -> Coded:
        return replace(self, source=source, voice=voice)

    @property
    def given(self) -> Rows:
        return self.block.take(self.at)

    @property
    def labels(self) -> pd.Series:
        return self.block.y.iloc[self.at]

    @property
    def position(self) -> NDArray[np.int64]:
        """In the whole table."""
        return self.block.y.index.take(self.at).to_numpy()

    @cached_property
    def items(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each row's case, numbered from 0, and each case's first row."""
        item = pd.factorize(self.case)[0]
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
        return self.schema.cases.key(block.rows, self._identity(block))

    def __call__(self, block: Block) -> Coded:
        rows, (codes, names) = block.rows, block.source_codes
        known = rows.items is not None and len(self.gold)
        source, time = self.sources.get_indexer(names)[codes], np.broadcast_to(np.nan, len(rows))
        keys = self.schema.cases.keys(rows, self._identity(block), source)
        case = mix(keys.case, self.seed + 1)
        if (at := keys.separate).any():
            # The sources that hold a row take turns, so that no fold has all who hold it.
            fold = (
                mix(keys.key[at], self.seed + 1) % _FOLDS + source[at].astype(np.uint64)
            ) % _FOLDS
            case[at] = case[at] // (_FOLDS + np.uint64(1)) * _FOLDS + fold
        return Coded(
            rows,
            np.arange(len(rows)),
            self.encoder.encode(rows.X),
            self.encode(rows.y),
            source,
            keys.key,
            case,
            self.gold.get_indexer(rows.items) if known else np.broadcast_to(-1, len(rows)),
            time if self.dates is None else as_times(rows.times, self.dates),
            source,
            keys.content,
            keys.separate,
            np.ones(len(rows), bool),
        )

    def worth(self, rows: Coded, sizes: NDArray) -> tuple[NDArray, NDArray]:
        """What each row counts for as evidence and in training, given the rows of each source."""
        if self.schema.cases.trivial:
            return (np.ones(len(rows), np.float32),) * 2
        return self.schema.cases.counts(rows, sizes)

    def _identity(self, block: Block) -> Hashes:
        return self.schema.identity(block.rows.X) if self.schema.ignored else block.hashes
