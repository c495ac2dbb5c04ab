"""Parquet files: their size, from the footers alone, and their columns, which keep their types."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sourcevet._errors import InputError
from sourcevet._wording import shorten
from sourcevet.files import _limits
from sourcevet.files._limits import Contents
from sourcevet.files._paths import Delivery, PathLike, find_deliveries
from sourcevet.files._sheet import Sheet, column_names

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

_WIDER = {
    pa.float16(): pa.float32(),
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
}


class Footer(NamedTuple):
    """`groups` has the rows of each row group, and `size` the bytes of all, unpacked."""

    schema: pa.Schema
    groups: list[int]
    cells: int
    size: int

    @classmethod
    def of(cls, path: Path) -> Footer:
        import pyarrow.parquet as pq

        with opening(str(path)), path.open("rb") as file:
            footer = pq.read_metadata(file)
            schema = footer.schema.to_arrow_schema()
        groups = list(map(footer.row_group, range(footer.num_row_groups)))
        size = max(sum(group.total_byte_size for group in groups), path.stat().st_size)
        cells = footer.num_rows * footer.num_columns
        return cls(schema, [group.num_rows for group in groups], cells, size)

    @property
    def in_memory(self) -> int:
        return max(self.size, _limits.CELL_BYTES * self.cells)


def is_beyond_memory(paths: PathLike | Iterable[PathLike]) -> bool:
    """Whether these are Parquet files, with more in them than `read_sources` takes."""
    tables, _ = find_tables(paths)
    if not all(is_parquet(each.path) for each in tables):
        return False
    footers = [Footer.of(each.path) for each in tables]
    return (
        sum(sum(footer.groups) for footer in footers) > _limits.MOST_ROWS
        or sum(footer.cells for footer in footers) > _limits.MOST_CELLS
        or sum(footer.size for footer in footers) > _limits.MOST_BYTES
    )


def find_tables(paths: PathLike | Iterable[PathLike]) -> tuple[list[Delivery], list[Path]]:
    """As `find_deliveries`, where a file that may be a read-me counts only if it is Parquet."""
    found, others = find_deliveries(paths)
    tables = [each for each in found if not each.optional or is_parquet(each.path)]
    return tables, sorted({*others, *(each.path for each in set(found) - set(tables))})


def is_parquet(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return start.startswith(b"PAR1") and b"\0" in start


def read_parquet(file: Contents) -> Sheet:
    import pyarrow.parquet as pq

    with opening(file.name):
        footer = pq.read_metadata(pa.BufferReader(file.data))
        _limits.check_shape(file.name, footer.num_rows, footer.num_columns)
        spent, coded = _measure(file, footer)
        # In nanoseconds, Spark's dates such as 9999-12-31 would wrap round.
        table = pq.ParquetFile(
            pa.BufferReader(file.data), read_dictionary=coded, coerce_int96_timestamp_unit="us"
        ).read()
        chunks = (chunk for column in table.columns for chunk in column.chunks)
        file.check_expansion(spent + sum(map(_decoded_bytes, chunks)))
        table.validate(full=True)
        return Sheet(file.name, as_values(file.name, table), np.arange(1, len(table) + 1))


def as_values(name: str, table: pa.Table) -> pd.DataFrame:
    table = pa.table(list(map(_plain, table.columns)), column_names(name, table.column_names))
    return table.to_pandas(types_mapper=pd.ArrowDtype)


@contextmanager
def opening(name: str) -> Iterator[None]:
    """A context for reading the file `name`, in which Arrow's errors become an `InputError`."""
    pa.array(pd.array([], "period[D]"))  # pandas now tells Arrow of its periods and intervals
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, KeyError) as error:
        raise InputError(
            f"{name} is not a readable Parquet file ({shorten(error, 80)}). Ask for it again."
        ) from None


def _measure(file: Contents, footer: FileMetaData) -> tuple[int, list[str]]:
    """The bytes that reading takes, if the strings of the listed columns stay in dictionaries.

    A value that repeats, whole or as a prefix, takes almost no room in the file.
    """
    import pyarrow.parquet as pq

    spent, coded, streamed = 0, [], {}
    groups = list(map(footer.row_group, range(footer.num_row_groups)))
    for at in range(footer.num_columns):
        leaf, chunks = footer.schema.column(at), [group.column(at) for group in groups]
        sizes = [chunk.total_uncompressed_size for chunk in chunks]
        each = max(leaf.length, _limits.CELL_BYTES)
        spent += max(sum(sizes), each * sum(chunk.num_values for chunk in chunks))
        if leaf.physical_type != "BYTE_ARRAY":
            continue
        delta = any(name.startswith("DELTA") for chunk in chunks for name in chunk.encodings)
        if leaf.logical_type.type == "JSON" or delta:
            streamed[leaf.path] = max([1, *sizes])
        else:
            coded.append(leaf.path)
    file.check_expansion(spent)
    # Arrow keeps no dictionary of these, so they are measured a few rows at a time.
    for path, longest in streamed.items():
        rows = max(1, _limits.room_to_unpack(file.size) // longest)
        reader = pq.ParquetFile(pa.BufferReader(file.data), metadata=footer)
        for batch in reader.iter_batches(min(rows, 2**16), columns=[path]):
            spent += batch.nbytes
            file.check_expansion(spent)
    return spent, coded


def _decoded_bytes(cells: pa.Array) -> int:
    """What the dictionaries of strings in `cells` come to when they are spelled out."""
    if isinstance(cells, pa.DictionaryArray):
        if cells.type.value_type not in ("string", "large_string", "binary", "large_binary"):
            return 0
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if isinstance(cells, pa.StructArray):
        return sum(map(_decoded_bytes, cells.flatten()))
    return _decoded_bytes(cells.values) if hasattr(cells, "values") else 0


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that pandas computes with, and that every format can hold."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = kind.value_type
        return _plain(column.cast(pa.large_string() if values == pa.string() else values))
    match getattr(kind, "extension_name", None):
        case None:
            return column.cast(_WIDER[kind]) if kind in _WIDER else column
        case "pandas.period":
            cells = pa.array(column.to_pandas().dt.to_timestamp())
        case "pandas.interval":
            cells = pa.array(column.to_pandas().astype("str"))
        case "arrow.uuid":
            stored = column.cast(kind.storage_type).to_pylist()
            cells = pa.array([each and str(uuid.UUID(bytes=each)) for each in stored], "string")
        case _:
            return _plain(column.cast(kind.storage_type))
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
