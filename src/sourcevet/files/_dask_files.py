"""Parquet files as Dask reads them, with what Dask forgets: each row's file and its number."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sourcevet._errors import InputError, Spelling, options_spelled, spelling
from sourcevet._table.dask_tasks import (
    ParquetEngine,
    Task,
    compute,
    literal,
    natural_sort_key,
    partitions,
    read_parquet,
    task,
)
from sourcevet._table.table import Progress
from sourcevet.files import _limits
from sourcevet.files._footers import Footer, find_tables, is_parquet
from sourcevet.files._parquet import as_values, unreadable
from sourcevet.files._paths import Delivery, PathLike, left_out, source_names
from sourcevet.files._sheet import Sheet
from sourcevet.files._stack import Stack, joined, with_shared_names

PARTITION_BYTES = 64 * 10**6


class _Engine(ParquetEngine):
    """Names the file that Dask cannot read."""

    @classmethod
    def read_partition(cls, fs: Any, pieces: Any, *rest: Any, **options: Any) -> pd.DataFrame:
        path = (pieces[0] if isinstance(pieces, list) else pieces)[0]
        try:
            return super().read_partition(fs, pieces, *rest, **options)
        except FileNotFoundError:
            raise InputError(
                f"A worker cannot find {path}. Every worker must see the files at that path."
            ) from None
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise unreadable(path, error) from None


@dataclass(frozen=True)
class Part:
    """One partition: the `rows` of a `file`, which are `positions` among those of all files.

    `names` has our name for each stored column, and `added` the values that its folders stand for.
    """

    file: str
    source: str
    names: Mapping[str, str]
    added: Mapping[str, str]
    rows: range
    positions: range

    def sheet(self, read: pd.DataFrame) -> Sheet:
        if len(read) != len(self.rows):
            raise InputError(f"{self.file} changed while it was read. Run again.")
        values = _values(self.file, read).set_axis([self.names[n] for n in read], axis="columns")
        rows = np.arange(self.rows.start, self.rows.stop)
        return Sheet(self.file, values.assign(**self.added), rows)


@dataclass(frozen=True, eq=False)
class Files:
    """`headers` has each file's columns and no rows. Each run is one frame of like files."""

    headers: Stack
    runs: list[tuple[Any, list[Part]]]
    size: int

    @classmethod
    def of(cls, paths: PathLike | Iterable[PathLike]) -> Files:
        tables, others = find_tables(paths)
        for path in [each.path for each in tables] or others:
            if not is_parquet(path):
                raise InputError(
                    f"{path} is not a Parquet file, and only those are read through Dask. Save it "
                    "as Parquet, or read it in memory."
                )
        tables.sort(key=lambda each: natural_sort_key(os.path.abspath(each.path)))  # as Dask will
        runs = list(_runs(tables))
        sheets = with_shared_names(
            [_header(*file, frame) for frame, _, run in runs for file in run]
        )
        named = zip(sheets, source_names([sheet.name for sheet in sheets]), strict=True)
        found, position = [], 0
        for frame, step, run in runs:
            parts = []
            for (delivery, footer), (sheet, source) in zip(run, named, strict=False):
                ours = list(sheet.values.columns)
                names = dict(zip(_stored(footer, frame), ours, strict=False))
                added = dict(
                    zip(ours[len(names) :], _added(delivery, footer).values(), strict=True)
                )
                for at in range(0, len(footer.groups) if any(footer.groups) else 0, step):
                    first, size = 1 + sum(footer.groups[:at]), sum(footer.groups[at : at + step])
                    places = range(first, first + size), range(position, position + size)
                    parts.append(Part(sheet.name, source, names, added, *places))
                    position += size
            found += [(frame, parts)] if parts else []
        columns = list(dict.fromkeys(name for sheet in sheets for name in sheet.values))
        _limits.check_shape("The input", 0, len(columns))
        size = sum(footer.in_memory for *_, run in runs for _, footer in run)
        return cls(Stack(sheets, pd.DataFrame(columns=columns), left_out(others)), found, size)

    @property
    def parts(self) -> list[Part]:
        return [part for _, parts in self.runs for part in parts]

    def map(self, call: Callable[[Part, Sheet], Any], names: Collection[Any]) -> list[Task]:
        """A task for each partition, which reads those of the columns that its file has."""
        tasks, shared = [], literal(partial(_on_sheet, spelling(), call))
        for frame, parts in self.runs:
            stored = [own for own, name in parts[0].names.items() if name in names]
            read = partitions(frame[stored or list(frame.columns[:1])])
            tasks += [task(_call, shared, literal(p), r) for p, r in zip(parts, read, strict=True)]
        return tasks

    def fetch(self, positions: NDArray[np.intp], stage: str, progress: Progress) -> Stack:
        """The rows at `positions`, which must ascend. Other partitions are not read."""
        cuts = np.searchsorted(positions, [part.positions.start for part in self.parts[1:]])
        every = self.map(partial(_pick, positions), self.headers.values.columns)
        tasks = [each for each, at in zip(every, np.split(positions, cuts), strict=True) if len(at)]
        picked = compute(tasks or every[:1], stage, progress)
        sheets = [_whole(list(pieces)) for _, pieces in groupby(picked, lambda sheet: sheet.name)]
        values = joined(sheets, len(positions)).reindex(columns=self.headers.values.columns)
        return Stack(sheets, values, self.headers.notes)


def _runs(tables: list[Delivery]) -> Iterator[tuple[Any, int, list[tuple[Delivery, Footer]]]]:
    """Dask reads files together only if their columns are alike, so it gets a run at a time."""

    def likeness(file: tuple[Delivery, Footer]) -> tuple:
        schema = file[1].schema
        return schema, (schema.pandas_metadata or {}).get("columns"), any(file[1].groups)

    for _, files in groupby(((each, Footer.of(each.path)) for each in tables), likeness):
        run = list(files)
        largest = max(f.in_memory * max([0, *f.groups]) / max(1, sum(f.groups)) for _, f in run)
        step = max(1, int(PARTITION_BYTES / max(1, largest)))
        names = [glob.escape(os.path.abspath(delivery.path)) for delivery, _ in run]
        yield read_parquet(names, _Engine, step), step, run


def _stored(footer: Footer, frame: Any) -> list[str]:
    return [name for name in footer.schema.names if name in frame.columns]


def _added(delivery: Delivery, footer: Footer) -> dict[str, str]:
    return {name: value for name, value in delivery.partition if name not in footer.schema.names}


def _header(delivery: Delivery, footer: Footer, frame: Any) -> Sheet:
    name, stored = str(delivery.path), _stored(footer, frame)
    fields = [*map(footer.schema.field, stored), *((n, "string") for n in _added(delivery, footer))]
    rows = np.broadcast_to(np.int64(0), sum(footer.groups))  # which takes no memory
    return Sheet(name, as_values(name, pa.Table.from_batches([], pa.schema(fields))), rows)


def _values(file: str, read: pd.DataFrame) -> pd.DataFrame:
    try:
        table = pa.table({name: pa.array(column) for name, column in read.items()})
        table.validate(full=True)
    except pa.ArrowException as error:
        raise unreadable(file, error) from None
    return as_values(file, table)


def _call(call: Callable[..., Any], *arguments: Any) -> Any:
    return call(*arguments)


def _on_sheet(clients: Spelling, call: Callable[..., Any], part: Part, read: pd.DataFrame) -> Any:
    with options_spelled(clients):
        return call(part, part.sheet(read))


def _pick(positions: NDArray[np.intp], part: Part, sheet: Sheet) -> Sheet:
    start, stop = np.searchsorted(positions, [part.positions.start, part.positions.stop])
    at = positions[start:stop] - part.positions.start
    return replace(sheet, values=sheet.values.iloc[at], rows=sheet.rows[at])


def _whole(pieces: list[Sheet]) -> Sheet:
    values = pd.concat([piece.values for piece in pieces], ignore_index=True)
    return Sheet(pieces[0].name, values, np.concatenate([piece.rows for piece in pieces]))
