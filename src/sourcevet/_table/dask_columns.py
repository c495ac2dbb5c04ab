"""Validate the user's Dask collections, and turn their partitions into numbered rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.dask_tasks import Array, Task, dd, fold, partitions, weigh_by_fields
from sourcevet._table.rows import Rows, as_column, as_features, as_rows, join
from sourcevet._table.table import Progress, keep_mask
from sourcevet._wording import count

MOST_CATEGORIES = 100_000
_CURE = "Take X, y, sources and items from one Dask data frame, as in table['label']."

weigh_by_fields(Rows)


@dataclass(frozen=True)
class Columns:
    """X, y, sources and items as Dask frames. `indexed` says that none was given as an array."""

    X: Any
    y: Any
    sources: Any
    items: Any
    indexed: bool

    @classmethod
    def of(cls, X: Any, y: Any, sources: Any, items: Any) -> Columns:
        given = {"X": X, "y": y, "sources": sources} | ({} if items is None else {"items": items})
        frames = {name: _as_frame(value, name) for name, value in given.items()}
        for name, frame in frames.items():
            if frame.npartitions != frames["X"].npartitions:
                raise InputError(
                    f"X has {count(frames['X'].npartitions, 'partition')} but `{name}` has "
                    f"{frame.npartitions:,}, so their rows cannot be matched. {_CURE}"
                )
        indexed = all(isinstance(each, dd.DataFrame | dd.Series) for each in given.values())
        return cls(frames["X"], frames["y"], frames["sources"], frames.get("items"), indexed)

    def measure(self, progress: Progress) -> Layout:
        """Read the source ids and the categorical columns, and no others."""
        names = [n for n, kind in self.X.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
        read = [self.sources, self.X[names]] if names else [self.sources]
        return fold(_map(Layout.of, read), "Measuring", progress)

    def partitions(self) -> list[Task]:
        whole = self.items is not None and pd.api.types.is_integer_dtype(self.items.dtype)
        given = [each for each in (self.X, self.y, self.sources, self.items) if each is not None]
        return _map(partial(_matched, self.indexed, whole), given)

    def keep(self, dropped: list[Any], lengths: list[int]) -> Any:
        mask = dd.map_partitions(partial(_keep, dropped), self.y, self.sources, meta=("keep", bool))
        return mask if self.indexed else mask.to_dask_array(lengths)


@dataclass(frozen=True)
class Layout:
    """Each partition's length, and each categorical column's values: None if there are too many."""

    lengths: list[int]
    categories: dict[str, pd.Index | None]

    @classmethod
    def of(cls, sources: pd.Series, X: pd.DataFrame | None = None) -> Layout:
        columns = () if X is None else X.items()
        found = {str(name): _few(pd.Index(np.asarray(c.dropna().unique()))) for name, c in columns}
        return cls([len(sources)], found)

    def merge(self, other: Layout) -> Layout:
        both = {name: _union(its, other.categories[name]) for name, its in self.categories.items()}
        return Layout(self.lengths + other.lengths, both)

    @cached_property
    def _starts(self) -> list[int]:
        return np.cumsum([0, *self.lengths]).tolist()

    def rows(self, first: int, *given: Rows) -> Rows:
        """The partitions from number `first` on, joined, and indexed by row number."""
        numbered = [self._numbered(rows, at) for at, rows in enumerate(given, first)]
        return join([rows for rows in numbered if len(rows)] or numbered[:1])

    def _numbered(self, rows: Rows, partition: int) -> Rows:
        if len(rows) != self.lengths[partition]:
            raise InputError(
                f"Partition {partition} had {count(self.lengths[partition], 'row')}, and has "
                f"{len(rows):,} when read again. Save the data, or call .persist() on it, first."
            )
        index = pd.RangeIndex(*self._starts[partition : partition + 2])
        assert isinstance(rows.X, pd.DataFrame)
        X = rows.X.set_axis(index)
        # Partitions with different categories would be joined as plain values.
        for name, values in self.categories.items():
            column = X[name].astype("category")
            X[name] = column.astype("str") if values is None else column.cat.set_categories(values)
        items = None if rows.items is None else rows.items.set_axis(index)
        return Rows(X, rows.y.set_axis(index), rows.sources.set_axis(index), items)


def _as_frame(value: Any, name: str) -> Any:
    if value is None:
        raise InputError(f"`{name}` is missing. {_CURE}")
    if not hasattr(value, "__dask_graph__"):
        raise InputError(f"`{name}` is in memory, while other arguments are in Dask. {_CURE}")
    if not isinstance(value, dd.DataFrame | dd.Series):
        if not isinstance(value, Array) or value.ndim not in (1, 2):
            raise InputError(f"`{name}` is neither a Dask data frame nor a flat array. {_CURE}")
        names = [f"x{at}" for at in range(value.shape[1])] if value.ndim == 2 else None
        value = dd.from_dask_array(value, columns=names)
    if name == "X":
        frame = value.to_frame(value.name or "x0") if value.ndim == 1 else value
        as_features(pd.DataFrame(columns=frame.columns))  # refuses repeated names
        return frame
    if value.ndim == 2 and len(value.columns) != 1:
        raise InputError(f"`{name}` must be one column, but it has {len(value.columns)}. {_CURE}")
    return value if value.ndim == 1 else value[value.columns[0]]


def _map(function: Any, frames: Sequence[Any]) -> list[Task]:
    """One graph for all the frames, so that what they come from is read once."""
    opaque = {"meta": (None, object), "enforce_metadata": False, "transform_divisions": False}
    return partitions(dd.map_partitions(function, *frames, **opaque))


def _matched(indexed: bool, whole_items: bool, X: pd.DataFrame, *columns: pd.Series) -> Rows:
    for name, column in zip(("y", "sources", "items"), columns, strict=False):
        if len(column) != len(X) or (indexed and not column.index.equals(X.index)):
            raise InputError(f"X and `{name}` hold different rows in the same partition. {_CURE}")
    rows = as_rows(X, *columns)
    if whole_items and rows.items is not None and rows.items.dtype.kind == "f":
        # A gap turned this partition's ids into floats, and 7.0 must be the others' item 7.
        return Rows(rows.X, rows.y, rows.sources, rows.items.astype("Int64"))
    return rows


def _keep(dropped: list[Any], y: pd.Series, sources: pd.Series) -> pd.Series:
    rows = Rows(pd.DataFrame(), as_column(y, "y"), as_column(sources, "sources"))
    return pd.Series(keep_mask(rows, dropped), y.index, name="keep")


def _few(values: pd.Index) -> pd.Index | None:
    return values if len(values) <= MOST_CATEGORIES else None


def _union(first: pd.Index | None, second: pd.Index | None) -> pd.Index | None:
    if first is None or second is None:
        return None
    if first.empty or second.empty:
        return second if first.empty else first
    return _few(first.append(second).unique())
