"""Validate the user's Dask collections, and turn their partitions into numbered rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.dask_tasks import (
    Array,
    Task,
    as_array,
    as_frame,
    dd,
    fold,
    partitions,
    weigh_by_fields,
)
from sourcevet._table.rows import Rows, as_features, as_rows, join
from sourcevet._table.table import Progress
from sourcevet._wording import count

MOST_CATEGORIES = 100_000
_CURE = "Take X, y, sources and items from one Dask data frame, as in table['label']."

weigh_by_fields(Rows)


@dataclass(frozen=True)
class Columns:
    """The fields of `Rows` as Dask frames. `indexed` says that none was given as an array."""

    frames: dict[str, Any]
    indexed: bool

    @classmethod
    def of(cls, **fields: Any) -> Columns:
        given = {n: held for n, held in fields.items() if held is not None or n in ("y", "sources")}
        frames = {name: _as_frame(value, name) for name, value in given.items()}
        first = next(iter(frames))
        for name, frame in frames.items():
            if frame.npartitions != frames[first].npartitions:
                raise InputError(
                    f"{first} has {count(frames[first].npartitions, 'partition')} but `{name}` has "
                    f"{frame.npartitions:,}, so their rows cannot be matched. {_CURE}"
                )
        return cls(frames, all(isinstance(v, dd.DataFrame | dd.Series) for v in given.values()))

    @property
    def types(self) -> dict[Any, Any]:
        """The type of each feature."""
        return dict(self.frames["X"].dtypes) if "X" in self.frames else {}

    def measure(self, progress: Progress) -> Layout:
        """Read the source ids and the categorical columns, and no others."""
        names = [name for name, kind in self.types.items() if isinstance(kind, pd.CategoricalDtype)]
        read = [self.frames["sources"], *([self.frames["X"][names]] if names else [])]
        return fold(_map(Layout.of, read), "Measuring", progress)

    def partitions(self) -> list[Task]:
        whole = "items" in self.frames and pd.api.types.is_integer_dtype(self.frames["items"].dtype)
        matched = partial(_matched, list(self.frames), self.indexed, whole)
        return _map(matched, list(self.frames.values()))

    def lined_up(self, frames: list[Task], empty: pd.DataFrame, lengths: list[int]) -> dict:
        """The columns of one frame for each partition, in the form in which these were given."""
        if not self.indexed:
            return {
                name: as_array([each[name].to_numpy() for each in frames], lengths, kind)
                for name, kind in empty.dtypes.items()
            }
        from sourcevet._table.dask_beside import beside  # once Dask is known to be installed

        whole = as_frame(frames, empty)
        return {name: beside(self.frames["sources"], whole[name]) for name in empty}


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
    def starts(self) -> list[int]:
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
        rows = rows.indexed(pd.RangeIndex(*self.starts[partition : partition + 2]))
        X = rows.X
        # Partitions with different categories would be joined as plain values.
        for name, values in self.categories.items():
            column = X[name].astype("category")
            X[name] = column.astype("str") if values is None else column.cat.set_categories(values)
        return rows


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


def _matched(names: list[str], indexed: bool, whole_items: bool, *given: Any) -> Rows:
    for name, column in zip(names, given, strict=True):
        if len(column) != len(given[0]) or (indexed and not column.index.equals(given[0].index)):
            raise InputError(
                f"{names[0]} and `{name}` hold different rows in the same partition. {_CURE}"
            )
    rows = as_rows(**{"X": None} | dict(zip(names, given, strict=True)))
    if whole_items and rows.items is not None and rows.items.dtype.kind == "f":
        # A gap turned this partition's ids into floats, and 7.0 must be the others' item 7.
        return replace(rows, items=rows.items.astype("Int64"))
    return rows


def _few(values: pd.Index) -> pd.Index | None:
    return values if len(values) <= MOST_CATEGORIES else None


def _union(first: pd.Index | None, second: pd.Index | None) -> pd.Index | None:
    if first is None or second is None:
        return None
    if first.empty or second.empty:
        return second if first.empty else first
    return _few(first.append(second).unique())
