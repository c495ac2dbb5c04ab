"""Parquet files in partitions that Dask workers read, with each row's file and its number."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from sourcevet._errors import InputError, Spelling, options_spelled, spelling
from sourcevet._table.dask_tasks import Task, call, compute, literal
from sourcevet._table.table import Progress
from sourcevet.files import _limits
from sourcevet.files._parquet import Footer, as_values, find_tables, is_parquet, opening
from sourcevet.files._paths import Delivery, PathLike, left_out, source_names
from sourcevet.files._sheet import Sheet
from sourcevet.files._stack import Stack, joined, with_shared_names

PARTITION_BYTES = 64 * 10**6


@dataclass(frozen=True)
class Part:
    """One partition: some row `groups` of a `file`, whose `number` is its place among the files.

    `names` has our name for each stored column, and `added` the values that its folders stand for.
    The groups hold the file's `rows`. Those that are not `left_out`, which has a bit for each, have
    the `positions` among the rows of all files.
    """

    file: str
    path: str
    number: int
    source: str
    names: Mapping[str, str]
    added: Mapping[str, str]
    groups: range
    rows: range
    positions: range
    left_out: bytes | None = None

    def read(self, names: Collection[Any]) -> Sheet:
        """Those of the columns that the file has."""
        stored = [own for own, name in self.names.items() if name in names] or [*self.names][:1]
        if not os.path.exists(self.path):
            raise InputError(
                f"A worker cannot find {self.path}. Every worker must see the files at that path."
            )
        with opening(self.file):
            with pq.ParquetFile(self.path, coerce_int96_timestamp_unit="us") as file:
                table = file.read_row_groups(self.groups, stored, use_threads=False).select(stored)
            table.validate(full=True)
        if len(table) != len(self.rows):
            raise InputError(f"{self.file} changed while it was read. Run again.")
        values = as_values(self.file, table.rename_columns([self.names[own] for own in stored]))
        rows = np.arange(self.rows.start, self.rows.stop)
        if self.left_out:
            kept = ~self.dropped
            values, rows = values[kept].reset_index(drop=True), rows[kept]
        return Sheet(self.file, values.assign(**self.added), rows)

    @property
    def dropped(self) -> NDArray[np.bool_]:
        bits = np.frombuffer(self.left_out or b"\0", np.uint8)
        return np.unpackbits(bits, count=len(self.rows)).astype(bool)


@dataclass(frozen=True, eq=False)
class Files:
    """`headers` has each file's columns and no rows. No part is empty."""

    headers: Stack
    parts: list[Part]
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
        files = [(delivery, Footer.of(delivery.path)) for delivery in tables]
        sheets = with_shared_names([_header(*file) for file in files])
        sources, parts = source_names([sheet.name for sheet in sheets]), []
        for number, ((delivery, footer), sheet) in enumerate(zip(files, sheets, strict=True)):
            ours = list(sheet.values.columns)
            names = dict(zip(footer.schema.names, ours, strict=False))
            added = dict(zip(ours[len(names) :], delivery.added(names).values(), strict=True))
            file = sheet.name, os.path.abspath(delivery.path), number, sources[number], names, added
            parts += [Part(*file, groups, rows, rows) for groups, rows in _cuts(footer)]
        columns = list(dict.fromkeys(name for sheet in sheets for name in sheet.values))
        _limits.check_shape("The input", 0, len(columns))
        headers = Stack(sheets, pd.DataFrame(columns=columns), left_out(others))
        return cls(headers, _numbered(parts), sum(footer.in_memory for _, footer in files))

    def without(self, bits: Mapping[int, bytes]) -> Files:
        """Leave rows out. `bits` marks them, by the place of their part."""
        parts = [replace(part, left_out=bits.get(at)) for at, part in enumerate(self.parts)]
        return replace(self, parts=_numbered(parts))

    def map(self, function: Callable[[Part, Sheet], Any], names: Collection[Any]) -> list[Task]:
        """A task for each partition, which reads those of the columns that its file has."""
        shared = literal(partial(_on_sheet, spelling(), function, set(names)))
        return [call(shared, literal(part)) for part in self.parts]

    def fetch(self, positions: NDArray[np.intp], stage: str, progress: Progress) -> Stack:
        """The rows at `positions`, which must ascend. Other partitions are not read."""
        cuts = np.searchsorted(positions, [part.positions.start for part in self.parts[1:]])
        every = self.map(partial(_pick, positions), self.headers.values.columns)
        tasks = [each for each, at in zip(every, np.split(positions, cuts), strict=True) if len(at)]
        picked = compute(tasks or every[:1], stage, progress)
        sheets = [_whole(list(pieces)) for _, pieces in groupby(picked, lambda sheet: sheet.name)]
        values = joined(sheets, len(positions)).reindex(columns=self.headers.values.columns)
        return Stack(sheets, values, self.headers.notes)


def _cuts(footer: Footer) -> Iterator[tuple[range, range]]:
    """The row groups of each of a file's partitions, and the numbers of their rows."""
    firsts = list(accumulate(footer.groups, initial=1))
    largest = footer.in_memory * max([0, *footer.groups]) / firsts[-1]
    step = max(1, int(PARTITION_BYTES / max(1, largest)))
    for at in range(0, len(footer.groups), step):
        groups = range(len(footer.groups))[at : at + step]
        yield groups, range(firsts[groups.start], firsts[groups.stop])


def _numbered(parts: list[Part]) -> list[Part]:
    """The parts that have rows, with their positions."""
    sizes = [len(part.rows) - int.from_bytes(part.left_out or b"").bit_count() for part in parts]
    ends = zip(parts, pairwise(accumulate(sizes, initial=0)), strict=True)
    return [replace(part, positions=range(*both)) for part, both in ends if range(*both)]


def _header(delivery: Delivery, footer: Footer) -> Sheet:
    name = str(delivery.path)
    fields = [*footer.schema, *((added, "string") for added in delivery.added(footer.schema.names))]
    rows = np.broadcast_to(np.int64(0), sum(footer.groups))  # which takes no memory
    return Sheet(name, as_values(name, pa.Table.from_batches([], pa.schema(fields))), rows)


def _on_sheet(
    clients: Spelling, function: Callable[..., Any], names: Collection[Any], part: Part
) -> Any:
    with options_spelled(clients):
        return function(part, part.read(names))


def _pick(positions: NDArray[np.intp], part: Part, sheet: Sheet) -> Sheet:
    start, stop = np.searchsorted(positions, [part.positions.start, part.positions.stop])
    at = positions[start:stop] - part.positions.start
    return replace(sheet, values=sheet.values.iloc[at], rows=sheet.rows[at])


def _whole(pieces: list[Sheet]) -> Sheet:
    values = pd.concat([piece.values for piece in pieces], ignore_index=True)
    return Sheet(pieces[0].name, values, np.concatenate([piece.rows for piece in pieces]))
