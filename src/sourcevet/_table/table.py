"""A table is anything that can summarise its blocks of rows and merge the summaries."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from threading import Lock
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from sourcevet._table.hashing import Hashes, column_hashes, row_hashes
from sourcevet._table.rows import Rows, width_of

Progress = Callable[[str, int, int], None]

MOST_BLOCK_ROWS, MOST_BLOCK_CELLS = 125_000, 2_500_000

_LIMITING = Lock()
_limits: list[Any] = []


class Summary(Protocol):
    def merge(self, other: Self) -> Self: ...


S = TypeVar("S", bound=Summary)
T = TypeVar("T")


@dataclass(frozen=True)
class Block:
    """Some rows of a table. The index of their labels holds their positions in it."""

    given: Rows

    @cached_property
    def rows(self) -> Rows:
        """The rows that have a label and a source."""
        usable = self.given.usable
        return self.given if usable.all() else self.given.take(np.flatnonzero(usable))

    @cached_property
    def hashes(self) -> Hashes:
        return row_hashes(self.rows.X)

    @cached_property
    def source_codes(self) -> tuple[NDArray[np.intp], pd.Index]:
        return pd.factorize(self.rows.sources)

    def item_keys(self, fallback: Hashes) -> Hashes:
        """A hash of each row's item, or the `fallback` where it has none."""
        items = self.rows.items
        return fallback if items is None else np.where(items.isna(), fallback, column_hashes(items))


class Table(Protocol):
    def reduce(self, summarise: Callable[[Block], S], stage: str) -> S:
        """Summarise every block, and merge the summaries."""

    def grouped(self, key: Callable[[Block], Hashes]) -> Table:
        """The usable rows, in blocks that keep equal keys together."""

    def collect(self, derive: Callable[[Block], pd.DataFrame]) -> Any:
        """The frames that `derive` makes of the blocks, end to end."""

    def by_row(
        self, derive: Callable[[Block], pd.DataFrame], fill: Mapping[str, Any]
    ) -> dict[str, Any]:
        """A column for each name in `fill`, lined up with the rows as the user gave them.

        `derive` is called on blocks that have usable rows, and indexes its frame by their
        positions. Other rows get the value in `fill`, which sets the type: object for None.
        """


def merged(summaries: Iterable[S]) -> S:
    return reduce(lambda first, second: first.merge(second), summaries)


def quiet(stage: str, done: int, total: int) -> None:
    """The progress callback that shows nothing."""


def rows_a_block(width: int) -> int:
    return int(np.clip(MOST_BLOCK_CELLS // max(1, width), 1_000, MOST_BLOCK_ROWS))


def spread(
    frames: Iterable[pd.DataFrame | None], fill: Mapping[str, Any], positions: range
) -> dict[str, NDArray]:
    """Columns for the rows at `positions`, from frames that each hold some of them."""
    columns = {name: np.full(len(positions), value) for name, value in fill.items()}
    for frame in frames:
        if frame is not None and len(frame):
            at = frame.index.to_numpy() - positions.start
            for name, column in columns.items():
                column[at] = frame[name].to_numpy(column.dtype)
    return columns


@dataclass(frozen=True)
class Threads:
    """Runs calls side by side, each on one core. NumPy and scikit-learn release the lock."""

    n_jobs: int | None

    @property
    def _libraries(self) -> ThreadpoolController:
        return _native_libraries(len(sys.modules))

    def map(self, call: Callable[[Any], T], inputs: Any) -> Iterator[T]:
        def on_one_core(each: Any) -> T:
            with self._libraries.limit(limits=1, user_api="openmp"):  # a setting of each thread
                return call(each)

        workers = min(len(inputs), effective_n_jobs(-1 if self.n_jobs is None else self.n_jobs))
        if workers <= 1:
            yield from map(on_one_core, inputs)
        else:
            with ThreadPoolExecutor(workers) as pool:  # joblib would poll, at 10 ms a call
                yield from pool.map(on_one_core, inputs)

    @contextmanager
    def limit(self) -> Iterator[None]:
        """A context in which the linear algebra starts no threads of its own.

        The setting is the whole process's, so of overlapping contexts the last one out restores it.
        """
        with _LIMITING:
            _limits.append(
                _limits[0] if _limits else self._libraries.limit(limits=1, user_api="blas")
            )
        try:
            yield
        finally:
            with _LIMITING:
                first = _limits.pop()
                if not _limits:
                    first.restore_original_limits()


@lru_cache(maxsize=1)
def _native_libraries(modules: int) -> ThreadpoolController:
    """The search takes milliseconds, and finds more only once more `modules` are imported."""
    return ThreadpoolController()


@dataclass(frozen=True)
class MemoryTable:
    """Rows in memory. `parts` lists the rows of each block, where they are not consecutive."""

    rows: Rows
    threads: Threads
    progress: Progress
    parts: list[NDArray[np.intp]] | None = None

    @cached_property
    def _slices(self) -> list[Block]:
        size = rows_a_block(width_of(self.rows.X))
        starts = range(0, max(1, len(self.rows)), size)
        return [Block(self.rows.take(slice(start, start + size))) for start in starts]

    @cached_property
    def _blocks(self) -> list[Block]:
        return (
            self._slices if self.parts is None else list(self.threads.map(self._block, self.parts))
        )

    def _block(self, part: NDArray[np.intp]) -> Block:
        return Block(self.rows.take(part))

    def _each(self, call: Callable[[Block], T], stage: str) -> Iterator[T]:
        if self.parts is None or not self.rows.X.shape[1]:
            results = self.threads.map(call, self._blocks)
        else:  # features are too large to hold twice
            results = self.threads.map(lambda part: call(self._block(part)), self.parts)
        for done, result in enumerate(results, 1):
            self.progress(stage, done, len(self.parts or self._slices))
            yield result

    def reduce(self, summarise: Callable[[Block], S], stage: str) -> S:
        return merged(self._each(summarise, stage))

    def grouped(self, key: Callable[[Block], Hashes]) -> MemoryTable:
        if len(self._slices) == 1:
            return self
        part = np.concatenate(list(self.threads.map(key, self._slices))) % len(self._slices)
        usable = np.flatnonzero(self.rows.usable)
        order = np.argsort(part.astype(np.uint16), kind="stable")
        ends = np.bincount(part.astype(np.intp)).cumsum()
        parts = [rows for rows in np.split(usable[order], ends[:-1]) if len(rows)]
        return MemoryTable(self.rows, self.threads, self.progress, parts)

    def collect(self, derive: Callable[[Block], pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(self._each(derive, "Weighing the answers"))

    def by_row(
        self, derive: Callable[[Block], pd.DataFrame], fill: Mapping[str, Any]
    ) -> dict[str, NDArray]:
        frames = self._each(lambda block: derive(block) if len(block.rows) else None, "Weighing")
        return spread(frames, fill, range(len(self.rows)))
