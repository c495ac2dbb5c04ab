"""A table in Dask partitions. Workers run the summarising code of the in-memory table."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from sourcevet._table.dask_columns import Columns, Layout
from sourcevet._table.dask_tasks import (
    Task,
    as_frame,
    compute,
    fold,
    literal,
    partitions,
    task,
    weigh_by_fields,
)
from sourcevet._table.hashing import Hashes
from sourcevet._table.rows import Rows, join
from sourcevet._table.table import Block, Progress, S, Threads, merged, rows_a_block

T = TypeVar("T")

BLOCKS_A_PART = 2
FEWEST_PARTS = 16


@dataclass(frozen=True)
class _Keyed:
    rows: Rows
    keys: Hashes


weigh_by_fields(_Keyed)


@dataclass(frozen=True)
class DaskTable:
    """`parts` are tasks that give `Rows`, indexed by row number. Nothing is kept between readings.

    With a `key`, each reading first shuffles the rows by it.
    """

    columns: Columns
    lengths: list[int]
    parts: list[Task]
    block_rows: int
    progress: Progress
    key: Callable[[Block], Hashes] | None = None

    @classmethod
    def of(cls, X: Any, y: Any, sources: Any, items: Any, progress: Progress) -> DaskTable:
        columns = Columns.of(X, y, sources, items)
        layout = columns.measure(progress)
        block_rows = rows_a_block(len(columns.X.columns))
        # A block costs a set of sums however few its rows, so small partitions are joined.
        most = min(BLOCKS_A_PART * block_rows, sum(layout.lengths) // FEWEST_PARTS)
        given, shared = columns.partitions(), literal(layout)
        parts = [
            task(Layout.rows, shared, run[0], *(given[at] for at in run))
            for run in _runs(layout.lengths, most)
        ]
        return cls(columns, layout.lengths, parts, block_rows, progress)

    def reduce(self, summarise: Callable[[Block], S], stage: str) -> S:
        call = literal(partial(_summarise, summarise, self.block_rows))
        return fold([task(_apply, call, part) for part in self._parts()], stage, self.progress)

    def grouped(self, key: Callable[[Block], Hashes]) -> DaskTable:
        return replace(self, key=key)

    def collect(self, derive: Callable[[Block], pd.DataFrame]) -> Any:
        empty = self._types_of(derive)
        call = literal(partial(_derive, derive, self.block_rows, empty))
        return as_frame([task(_apply, call, part) for part in self._parts()], empty)

    def keep(self, dropped: list[Any]) -> Any:
        return self.columns.keep(dropped, self.lengths)

    def _types_of(self, derive: Callable[[Block], pd.DataFrame]) -> pd.DataFrame:
        """An empty frame like those of `derive`, from the first part of which it makes any rows."""
        call = literal(partial(_first_row, derive, self.block_rows))
        for part in self.parts:
            [found] = compute([task(_apply, call, part)], "Weighing the answers", self.progress)
            if len(found):
                break
        return found.iloc[:0]

    def _parts(self) -> list[Task]:
        if self.key is None:
            return self.parts
        count = len(self.parts)
        call = literal(partial(_pack, self.key, self.block_rows, count))
        parcels = as_frame([task(_apply, call, part) for part in self.parts], _parcels([]))
        arrived = parcels.set_index("to", divisions=list(range(count + 1)))
        return [task(_unpack, each) for each in partitions(arrived)]


def _runs(lengths: Sequence[int], most: int) -> Iterator[range]:
    """Runs of partitions, each with some rows, and with at most `most` unless one holds them."""
    start, rows = 0, 0
    for at, length in enumerate(lengths):
        if rows and length and rows + length > most:
            yield range(start, at)
            start, rows = at, 0
        rows += length
    yield range(start, len(lengths))


def _apply(call: Callable[[Any], T], part: Any) -> T:
    return call(part)


def _each(call: Callable[[Block], T], size: int, part: Rows | _Keyed) -> Iterator[T]:
    """Call on blocks of about `size` rows, one at a time. Equal keys stay together."""
    cuts: list[Any]
    if isinstance(part, Rows):
        rows, cuts = part, [slice(at, at + size) for at in range(0, len(part), size)]
    else:
        rows, block = part.rows, part.keys % np.uint64(1 + len(part.keys) // size)
        cuts = list(pd.Series(block).groupby(block).indices.values())
    return Threads(1).map(lambda cut: call(Block(rows.take(cut))), cuts or [slice(0)])


def _summarise(summarise: Callable[[Block], S], size: int, part: Rows | _Keyed) -> S:
    return merged(_each(summarise, size, part))


def _derive(
    derive: Callable[[Block], pd.DataFrame], size: int, empty: pd.DataFrame, part: Rows | _Keyed
) -> pd.DataFrame:
    return pd.concat([frame for frame in _each(derive, size, part) if len(frame)] or [empty])


def _first_row(derive: Callable[[Block], pd.DataFrame], size: int, part: Rows) -> pd.DataFrame:
    for frame in _each(derive, size, part):
        if len(frame):
            break
    return frame.iloc[:1].copy()


def _pack(key: Callable[[Block], Hashes], size: int, count: int, part: Rows) -> pd.DataFrame:
    """The usable rows in one parcel for each of `count` places.

    Dask's shuffle would turn the columns into Arrow's types. Parcels leave them as they are.
    """
    rest, place = np.divmod(np.concatenate(list(_each(key, size, part))), np.uint64(count))
    usable, groups = np.flatnonzero(part.usable), pd.Series(place).groupby(place).indices
    chosen = (groups.get(to, usable[:0]) for to in range(count))
    return _parcels([pickle.dumps(_Keyed(part.take(usable[at]), rest[at])) for at in chosen])


def _parcels(contents: list[bytes]) -> pd.DataFrame:
    packed = pd.arrays.ArrowExtensionArray(pa.array(contents, pa.large_binary()))
    return pd.DataFrame({"to": np.arange(len(contents)), "rows": packed})


def _unpack(parcels: pd.DataFrame) -> _Keyed:
    """The rows in the table's order, whichever parcel came first."""
    opened = [pickle.loads(parcel) for parcel in parcels["rows"]]
    filled = [each for each in opened if len(each.rows)]
    pieces = sorted(filled, key=lambda each: each.rows.y.index[0]) or opened[:1]
    rows = join([each.rows for each in pieces])
    return _Keyed(rows, np.concatenate([each.keys for each in pieces]))
