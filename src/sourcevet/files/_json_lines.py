"""JSON Lines, with one object for each row, or one JSON array of such objects."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from sourcevet._errors import InputError
from sourcevet._table.cells import narrowed
from sourcevet.files._limits import Contents
from sourcevet.files._parquet import as_values
from sourcevet.files._sheet import Sheet, column_names

_SAMPLE_LINES = 1_000


def read_json_lines(file: Contents) -> Sheet:
    if re.match(rb"\s*\[\s*\{", file.data):
        return _sheet(file, dict(enumerate(_parse(file.name, file.data, 1), 1)), "record")
    if (table := _read_uniform(file)) is None:
        return _sheet(file, dict(_lines(file)), "line")
    return Sheet(file.name, as_values(file.name, table), np.arange(1, len(table) + 1), "line")


def _read_uniform(file: Contents) -> pa.Table | None:
    """The table by Arrow, if every line has the keys and types of the first ones.

    Left to infer types, Arrow would turn text into dates, and give each row every nested key.
    """
    lines = file.data.count(b"\n", 0, file.data.rfind(b"}")) + 1
    objects = file.data.startswith(b"{") + file.data.count(b"\n{")
    if lines <= _SAMPLE_LINES or objects != lines:
        return None
    first = [record for _, record in islice(_lines(file), _SAMPLE_LINES)]
    if not all(isinstance(record, dict) for record in first):
        return None
    sample = _columns(file, first)
    file.check_table(lines, len(sample))
    try:
        schema = pa.table(sample).schema
        if any("struct" in str(kind) for kind in schema.types):
            return None
        table = pyarrow.json.read_json(
            pa.BufferReader(file.data),
            pyarrow.json.ReadOptions(block_size=2**23),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except (pa.ArrowException, OverflowError):
        return None
    # Among fractions, a long whole number has lost digits.
    floats = (column for column in table.columns if column.type == pa.float64())
    rounded = any((pc.max(pc.abs(column)).as_py() or 0) >= 2**53 for column in floats)
    return None if rounded or len(table) != lines else table


def _sheet(file: Contents, records: dict[int, Any], unit: str) -> Sheet:
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(
                f'{file.name} {unit} {number} is not an object. Write rows as {{"name": value}}.'
            )
    values = as_frame(file, records.values())
    values = values.set_axis(column_names(file.name, values.columns), axis="columns")
    return Sheet(file.name, values, np.array(list(records), np.int64), unit)


def as_frame(file: Contents, records: Collection[Mapping[str, Any]]) -> pd.DataFrame:
    """A column for each key, in a compact type if its cells share one."""
    columns = _columns(file, records).items()
    typed = {key: narrowed(pd.Series(cells, dtype=object)) for key, cells in columns}
    return pd.DataFrame(typed, pd.RangeIndex(len(records)))


def _columns(file: Contents, records: Collection[Mapping[str, Any]]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(chain.from_iterable(records))
    file.check_table(len(records), len(keys))
    return {key: [record.get(key) for record in records] for key in keys}


def _lines(file: Contents) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(file.data), "utf-8"), 1):
        if line.strip() and not line.startswith("```"):
            yield number, _parse(file.name, line.rstrip().lstrip("\ufeff").encode(), number)


def _parse(name: str, text: bytes, line: int) -> Any:
    try:
        value = json.loads(text.decode())
        if b"\\ud" in text or b"\\uD" in text:
            # Half of an emoji, as a cut-off text leaves, is valid JSON but not valid Unicode.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name} line {line + error.lineno - 1} is not valid JSON ({error.msg}, at character "
            f"{error.colno}). Each line must hold one whole object."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{name} line {line} has a value that is too long or too deeply nested. Remove it."
        ) from None
    return value
