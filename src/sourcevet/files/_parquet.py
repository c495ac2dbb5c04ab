"""Parquet files, whose columns keep their types."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sourcevet._errors import InputError
from sourcevet._wording import shorten
from sourcevet.files import _limits
from sourcevet.files._sheet import Sheet, column_names


def read_parquet(name: str, data: bytes) -> Sheet:
    try:
        footer = pq.read_metadata(pa.BufferReader(data))
        _check_footer(name, len(data), footer)
        # Strings stay in their dictionaries until it is known how much they come to.
        leaves = [footer.schema.column(at) for at in range(footer.num_columns)]
        strings = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
        table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=strings).read()
        chunks = (chunk for column in table.columns for chunk in column.chunks)
        _limits.check_expansion(name, len(data), sum(map(_string_bytes, chunks)))
        table = pa.table(list(map(plain, table.columns)), column_names(name, table.column_names))
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise unreadable(name, error) from None
    return Sheet(name, table.to_pandas(types_mapper=pd.ArrowDtype), np.arange(1, len(table) + 1))


def unreadable(name: str, error: Exception) -> InputError:
    return InputError(
        f"{name} is not a readable Parquet file ({shorten(error, 80)}). Ask for it again."
    )


def _check_footer(name: str, packed: int, footer: pq.FileMetaData) -> None:
    _limits.check_shape(name, footer.num_rows, footer.num_columns)
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    # A run of equal values takes almost no room, even before compression.
    unpacked = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
    _limits.check_expansion(name, packed, unpacked)


def _string_bytes(cells: pa.Array) -> int:
    if isinstance(cells, pa.DictionaryArray) and _is_string(cells.type.value_type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if isinstance(cells, pa.StructArray):
        return sum(map(_string_bytes, cells.flatten()))
    return _string_bytes(cells.values) if hasattr(cells, "values") else 0


def _is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_dictionary(column.type):
        return column
    kind = column.type.value_type
    return column.cast(pa.large_string() if kind == pa.string() else kind)
