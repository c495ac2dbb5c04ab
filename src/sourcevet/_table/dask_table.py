"""A table in Dask partitions. Workers run the summarising code of the in-memory table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from sourcevet._table.dask_columns import Columns, Layout
from sourcevet._table.dask_tasks import (
    Task,
    as_frame,
    call,
    compute,
    fold,
    literal,
    partitions,
    shuffle_method,
    shuffled,
    task,
)
from sourcevet._table.hashing import Hashes
from sourcevet._table.rows import Rows
from sourcevet._table.table import Block, Progress, S, Threads, merged, rows_a_block, spread

T = TypeVar("T")
Derive = Callable[[Block], pd.DataFrame]
Part: TypeAlias = Rows | pd.DataFrame  # the second is what `_flat` makes, once shuffled

BLOCKS_A_PART = 2
FEWEST_PARTS = 16
SMALL_PART_ROWS = 50_000
_FEATURE = "X "  # starts the features' names in a flat frame, so that none is another field's


@dataclass(frozen=True)
class DaskTable:
    """`parts` are tasks that give `Rows`, indexed by row number. Nothing is kept between readings.

    Each part joins one of the `runs` of the user's partitions. With a `key`, each reading first
    shuffles the rows by it.
    """

    columns: Columns
    layout: Layout
    runs: list[range]
    parts: list[Task]
    block_rows: int
    progress: Progress
    key: Callable[[Block], Hashes] | None = None

    @classmethod
    def of(
        cls, X: Any, y: Any, sources: Any, items: Any, progress: Progress, times: Any = None
    ) -> DaskTable:
        columns = Columns.of(X=X, y=y, sources=sources, items=items, times=times)
        layout = columns.measure(progress)
        block_rows = rows_a_block(len(columns.types))
        # A block costs a set of sums however few its rows, so small partitions are joined.
        share = max(SMALL_PART_ROWS, sum(layout.lengths) // FEWEST_PARTS)
        most = min(BLOCKS_A_PART * block_rows, share)
        runs, given, shared = (
            list(_runs(layout.lengths, most)),
            columns.partitions(),
            literal(layout),
        )
        parts = [task(Layout.rows, shared, run[0], *(given[at] for at in run)) for run in runs]
        return cls(columns, layout, runs, parts, block_rows, progress)

    def reduce(self, summarise: Callable[[Block], S], stage: str) -> S:
        return fold(self._map(_summarise, summarise), stage, self.progress)

    def grouped(self, key: Callable[[Block], Hashes]) -> DaskTable:
        return replace(self, key=key)

    def collect(self, derive: Derive) -> Any:
        empty = self._types_of(derive)
        return as_frame(self._map(partial(_derive, empty), derive), empty)

    def by_row(self, derive: Derive, fill: Mapping[str, Any]) -> dict[str, Any]:
        fill, starts = dict(fill), self.layout.starts
        empty = _filled(fill, range(0), None)
        found = self._map(partial(_derive, empty), partial(_typed, derive, empty))
        if self.key is not None:
            found = _sent_back(found, empty, [starts[run[0]] for run in self.runs] + starts[-1:])
        filled = [
            task(partial(_filled, fill, range(*ends)), frame)
            for run, frame in zip(self.runs, found, strict=True)
            for ends in pairwise(starts[run.start : run.stop + 1])
        ]
        return self.columns.lined_up(filled, empty, self.layout.lengths)

    def _map(self, each_part: Callable[..., Any], each_block: Callable[[Block], Any]) -> list[Task]:
        shared = literal(partial(each_part, each_block, self.block_rows))
        return [call(shared, part) for part in self._shuffled()]

    def _shuffled(self) -> list[Task]:
        if self.key is None:
            return self.parts
        fields = [name for name in self.columns.frames if name != "X"]
        names = [*(f"{_FEATURE}{name}" for name in self.columns.types), *fields, "key"]
        meta = pd.DataFrame(columns=names, index=pd.Index([], int), dtype=np.uint64)
        return shuffled(replace(self, key=None)._map(_flat, self.key), meta, "key")

    def _types_of(self, derive: Derive) -> pd.DataFrame:
        """An empty frame like those of `derive`, from the first part of which it makes any rows."""
        for first in replace(self, key=None)._map(_first_row, derive):
            [found] = compute([first], "Weighing the answers", self.progress)
            if len(found):
                break
        return found.iloc[:0]


def _runs(lengths: Sequence[int], most: int) -> Iterator[range]:
    """Runs of partitions, each with some rows, and with at most `most` unless one holds them."""
    start, rows = 0, 0
    for at, length in enumerate(lengths):
        if rows and length and rows + length > most:
            yield range(start, at)
            start, rows = at, 0
        rows += length
    yield range(start, len(lengths))


def _each(function: Callable[[Block], T], size: int, part: Part) -> Iterator[T]:
    """Call on blocks of about `size` rows, one at a time. Equal keys stay together."""
    cuts: list[Any]
    if isinstance(part, Rows):
        rows, cuts = part, [slice(at, at + size) for at in range(0, max(1, len(part)), size)]
    else:
        order = np.argsort(part.index)  # the table's own, whichever rows arrived first
        block = part["key"].to_numpy()[order] % np.uint64(1 + len(part) // size)
        rows, cuts = _unflat(part), [order[block == each] for each in np.unique(block)]
    return Threads(1).map(lambda cut: function(Block(rows.take(cut))), cuts)


def _summarise(summarise: Callable[[Block], S], size: int, part: Part) -> S | None:
    """None where the shuffle has left a part without rows."""
    return merged(_each(summarise, size, part)) if len(part) or isinstance(part, Rows) else None


def _derive(empty: pd.DataFrame, derive: Derive, size: int, part: Part) -> pd.DataFrame:
    return pd.concat([frame for frame in _each(derive, size, part) if len(frame)] or [empty])


def _first_row(derive: Derive, size: int, part: Rows) -> pd.DataFrame:
    for frame in _each(derive, size, part):
        if len(frame):
            break
    return frame.iloc[:1].copy()


def _flat(key: Callable[[Block], Hashes], size: int, part: Rows) -> pd.DataFrame:
    """The usable rows and their keys as one frame, which is what Dask shuffles."""
    rows, keys = Block(part).rows, np.concatenate(list(_each(key, size, part)))
    assert isinstance(rows.X, pd.DataFrame)
    return rows.X.rename(columns=_FEATURE.__add__).assign(**rows.columns, key=keys)


def _unflat(flat: pd.DataFrame) -> Rows:
    names = {name: name.removeprefix(_FEATURE) for name in flat if name.startswith(_FEATURE)}
    X = flat[list(names)].set_axis(pd.Index(names.values(), object), axis="columns")
    return Rows(X, **{name: flat[name] for name in flat if name not in names and name != "key"})


def _typed(derive: Derive, empty: pd.DataFrame, block: Block) -> pd.DataFrame:
    return derive(block)[empty.columns].astype(empty.dtypes) if len(block.rows) else empty


def _sent_back(frames: list[Task], empty: pd.DataFrame, starts: list[int]) -> list[Task]:
    """Shuffle frames that are indexed by row number into parts that begin at `starts`."""
    numbered = as_frame(frames, empty).reset_index()
    back = numbered.set_index("index", divisions=starts, shuffle_method=shuffle_method())
    return partitions(back)


def _filled(fill: Mapping[str, Any], positions: range, frame: pd.DataFrame | None) -> pd.DataFrame:
    if frame is not None:
        frame = frame[(frame.index >= positions.start) & (frame.index < positions.stop)]
    index = pd.RangeIndex(positions.start, positions.stop)
    columns = spread([frame], fill, positions)
    return pd.DataFrame({n: pd.Series(held, index, held.dtype) for n, held in columns.items()})
