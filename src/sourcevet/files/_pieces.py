"""Parquet files known by their footers alone, and cut into pieces that a worker can hold."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet.files import _limits
from sourcevet.files._parquet import plain, unreadable
from sourcevet.files._paths import Delivery, PathLike, find_deliveries, left_out, source_names
from sourcevet.files._sheet import Sheet, column_names
from sourcevet.files._stack import Stack, joined, with_shared_names

PIECE_ROWS = 250_000
PIECE_BYTES = 64 * 10**6
_BATCH_ROWS = 65_536


@dataclass(frozen=True)
class File:
    """`stored` maps each column to its name in the file, and `added` to its folder's value."""

    name: str
    path: str
    source: str
    stored: Mapping[str, str]
    added: Mapping[str, str]


@dataclass(frozen=True)
class Span:
    """Rows `start` to `stop` of a file. The first is row `position` of all the files together."""

    file: File
    start: int
    stop: int
    position: int

    def table(self, names: Collection[str]) -> pa.Table:
        """Those of the columns that the file has, as they came."""
        file = self.file
        stored = {name: own for name, own in file.stored.items() if name in names}
        try:
            batches = list(self._batches(list(stored.values()))) if stored else []
            read = pa.Table.from_batches(batches) if stored else {}
            columns = {name: plain(read[own]) for name, own in stored.items()}
            for name, value in file.added.items():
                if name in names:
                    columns[name] = pa.repeat(value, self.stop - self.start)
            table = pa.table(columns)
            table.validate(full=True)
        except FileNotFoundError:
            raise InputError(
                f"A worker cannot find {file.path}. Every worker must see the files at that path."
            ) from None
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise unreadable(file.name, error) from None
        return table

    def sheet(self, names: Collection[str]) -> Sheet:
        values = self.table(names).to_pandas(types_mapper=pd.ArrowDtype)
        index = pd.RangeIndex(self.stop - self.start)
        values = values if len(values.columns) else pd.DataFrame(index=index)
        return Sheet(self.file.name, values, np.arange(self.start, self.stop) + 1)

    def _batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        """A row group may be larger than memory, so it is streamed up to the rows wanted."""
        with pq.ParquetFile(self.file.path, buffer_size=2**16, pre_buffer=False) as file:
            ends = np.cumsum([0, *_group_rows(file.metadata)])
            groups = np.flatnonzero((ends[1:] > self.start) & (ends[:-1] < self.stop))
            at, size = int(ends[groups[0]]), min(_BATCH_ROWS, max(1_000, self.stop - self.start))
            for batch in file.iter_batches(size, groups.tolist(), columns, use_threads=False):
                if at + len(batch) > self.start:
                    yield batch[max(0, self.start - at) : self.stop - at]
                if (at := at + len(batch)) >= self.stop:
                    return


@dataclass(frozen=True)
class Piece:
    """Consecutive rows, which one task reads."""

    spans: tuple[Span, ...]

    @property
    def position(self) -> int:
        return self.spans[0].position

    def __len__(self) -> int:
        return sum(span.stop - span.start for span in self.spans)

    def read(self, names: Sequence[str]) -> Stack:
        sheets = [span.sheet(names) for span in self.spans]
        return Stack(sheets, joined(sheets, len(self)).reindex(columns=names), ())

    def file_sources(self) -> pd.Series:
        ids = pd.array([span.file.source for span in self.spans], dtype="str")
        return pd.Series(ids.repeat([span.stop - span.start for span in self.spans]))


@dataclass(frozen=True, eq=False)
class Catalogue:
    """`headers` has each file's columns and as many row numbers as it has rows, but no values."""

    headers: Stack
    pieces: list[Piece]
    types: dict[str, list[pa.DataType]]

    def stack(self, positions: NDArray[np.int64], values: pd.DataFrame) -> Stack:
        """Rows from anywhere, with their places. The `positions` must ascend."""
        starts = np.cumsum([0, *(len(sheet.rows) for sheet in self.headers.sheets)])
        cuts = np.searchsorted(positions, starts)
        sheets = [
            replace(sheet, rows=positions[low:high] - start + 1)
            for sheet, start, low, high in zip(
                self.headers.sheets, starts, cuts, cuts[1:], strict=False
            )
            if high > low
        ]
        return Stack(sheets, values.reset_index(drop=True), ())


class _Footer(NamedTuple):
    schema: pa.Schema
    groups: list[int]
    cells: int
    size: int


def is_beyond_memory(paths: PathLike | Iterable[PathLike]) -> bool:
    """Whether these are Parquet files, with more in them than `read_sources` takes."""
    tables, _ = _tables(paths)
    if not all(_is_parquet(each.path) for each in tables):
        return False
    footers = [_footer(each.path) for each in tables]
    return (
        sum(sum(footer.groups) for footer in footers) > _limits.MOST_ROWS
        or sum(footer.cells for footer in footers) > _limits.MOST_CELLS
        or sum(footer.size for footer in footers) > _limits.MOST_BYTES
    )


def catalogue(paths: PathLike | Iterable[PathLike]) -> Catalogue:
    tables, others = _tables(paths)
    for path in [each.path for each in tables] or others:
        if not _is_parquet(path):
            raise InputError(
                f"{path} is not a Parquet file, and only those are read through Dask. Save it as "
                "Parquet, or leave out --dask and --scheduler."
            )
    footers = [_footer(each.path) for each in tables]
    sheets = with_shared_names(list(map(_header, tables, footers)))
    files = []
    types: dict[str, list[pa.DataType]] = {name: [] for sheet in sheets for name in sheet.values}
    ids = source_names([sheet.name for sheet in sheets])
    for delivery, footer, sheet, source in zip(tables, footers, sheets, ids, strict=True):
        names, own = list(sheet.values.columns), footer.schema.names
        added = dict(zip(names[len(own) :], _added(delivery, footer).values(), strict=True))
        stored = dict(zip(names, own, strict=False))
        files.append(File(sheet.name, os.path.abspath(delivery.path), source, stored, added))
        for name, kind in zip(names, footer.schema.types + [pa.string()] * len(added), strict=True):
            if kind not in types[name]:
                types[name].append(kind)
    _limits.check_shape("The input", 0, len(types))
    headers = Stack(sheets, pd.DataFrame(columns=list(types)), left_out(others))
    return Catalogue(headers, list(_cut(files, footers)), types)


def _tables(paths: PathLike | Iterable[PathLike]) -> tuple[list[Delivery], list[Path]]:
    found, others = find_deliveries(paths)
    tables = [each for each in found if not each.optional or _is_parquet(each.path)]
    return tables, sorted({*others, *(each.path for each in set(found) - set(tables))})


def _is_parquet(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return start.startswith(b"PAR1") and b"\0" in start


def _group_rows(footer: pq.FileMetaData) -> list[int]:
    return [footer.row_group(at).num_rows for at in range(footer.num_row_groups)]


def _footer(path: Path) -> _Footer:
    try:
        with path.open("rb") as file:
            footer = pq.read_metadata(file)
        schema = footer.schema.to_arrow_schema().remove_metadata()
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise unreadable(str(path), error) from None
    unpacked = sum(footer.row_group(at).total_byte_size for at in range(footer.num_row_groups))
    size = max(unpacked, path.stat().st_size)
    return _Footer(schema, _group_rows(footer), footer.num_rows * footer.num_columns, size)


def _added(delivery: Delivery, footer: _Footer) -> dict[str, str]:
    return {name: value for name, value in delivery.partition if name not in footer.schema.names}


def _header(delivery: Delivery, footer: _Footer) -> Sheet:
    name = str(delivery.path)
    columns = column_names(name, [*footer.schema.names, *_added(delivery, footer)])
    rows = np.broadcast_to(np.int64(0), sum(footer.groups))  # which takes no memory
    return Sheet(name, pd.DataFrame(np.empty((0, len(columns))), columns=columns), rows)


def _cut(files: Sequence[File], footers: Sequence[_Footer]) -> Iterator[Piece]:
    """Fill each piece with whole row groups, or with an even part of one that is too large."""
    spans: list[Span] = []
    position, load = 0, 0.0
    for file, footer in zip(files, footers, strict=True):
        row_bytes = max(footer.size, _limits.CELL_BYTES * footer.cells) / max(1, sum(footer.groups))
        most, start = max(1, min(PIECE_ROWS, int(PIECE_BYTES / row_bytes))), 0
        for group in filter(None, footer.groups):
            ends = np.linspace(0, group, -(-group // most) + 1).round().astype(int)
            for rows in np.diff(ends).tolist():
                if spans and load + rows / most > 1:
                    yield Piece(tuple(spans))
                    spans, load = [], 0.0
                if spans and spans[-1].file is file:
                    spans[-1] = replace(spans[-1], stop=start + rows)
                else:
                    spans.append(Span(file, start, start + rows, position))
                start, position, load = start + rows, position + rows, load + rows / most
    if spans:
        yield Piece(tuple(spans))
