"""JSON Lines, with one object for each row, or one JSON array of such objects."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet.files import _limits
from sourcevet.files._cells import narrowed
from sourcevet.files._sheet import Sheet, column_names

_BATCH_ROWS = 200


def read_json_lines(name: str, data: bytes) -> Sheet:
    is_array = re.match(rb"\s*\[\s*\{", data) is not None
    unit = "record" if is_array else "line"
    records = enumerate(_parse(name, data, 1), 1) if is_array else _lines(name, data)
    columns: dict[str, list[Any]] = {}
    rows: list[int] = []
    while batch := list(islice(records, _BATCH_ROWS)):
        for number, record in batch:
            if not isinstance(record, dict):
                raise InputError(
                    f'{name} {unit} {number} is not an object. Write rows as {{"name": value}}.'
                )
            if not record.keys() <= columns.keys():
                _limits.check_shape(name, len(rows), len(columns.keys() | record.keys()))
                columns |= {key: [None] * len(rows) for key in record if key not in columns}
        rows += [number for number, _ in batch]
        _limits.check_shape(name, len(rows), len(columns))
        _limits.check_expansion(name, len(data), _limits.CELL_BYTES * len(rows) * len(columns))
        for key, cells in columns.items():
            cells += [record.get(key) for _, record in batch]
    names = column_names(name, list(columns))
    values = (narrowed(pd.Series(cells, dtype=object)) for cells in columns.values())
    return Sheet(name, pd.DataFrame(dict(zip(names, values, strict=True))), np.array(rows), unit)


def _lines(name: str, data: bytes) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8"), 1):
        if line.strip() and not line.startswith("```"):
            yield number, _parse(name, line.rstrip().lstrip("\ufeff"), number)


def _parse(name: str, text: str | bytes, line: int) -> Any:
    try:
        value = json.loads(text)
        if isinstance(text, bytes) or "\\ud" in text or "\\uD" in text:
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
