"""Write a folder of Parquet files from Dask workers: whole or not at all, never over an input."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sourcevet._errors import InputError
from sourcevet._table.table import Progress
from sourcevet.files._cells import as_written
from sourcevet.files._output import check_access
from sourcevet.files._paths import PathLike, as_paths, find_deliveries
from sourcevet.files._pieces import Piece

_PART = re.compile(r"sourcevet-\d+\.parquet")


def check_folders(
    folders: Iterable[PathLike | None],
    inputs: PathLike | Iterable[PathLike],
    outputs: Iterable[PathLike | None] = (),
) -> None:
    """Refuse folders that cannot be written, or that overlap the inputs or the other `outputs`."""
    if not (wanted := list(filter(None, folders))):
        return
    taken = [Path(os.path.realpath(path)) for path in outputs if path is not None]
    given = as_paths(inputs)
    read = [path.resolve() for path in (*given, *(each.path for each in find_deliveries(given)[0]))]
    for folder in wanted:
        target = Path(os.path.realpath(folder))
        if any(_overlap(target, path) for path in read):
            raise InputError(
                f"{folder} is an input, holds one or lies in a folder of them. Inputs are never "
                "overwritten or added to: write it somewhere else."
            )
        if any(_overlap(target, path) for path in taken):
            raise InputError(f"{folder} is named for two outputs. Give each its own name.")
        taken.append(_replaceable(folder))


def _overlap(first: Path, second: Path) -> bool:
    same = first.exists() and second.exists() and first.samefile(second)
    return same or first.is_relative_to(second) or second.is_relative_to(first)


def _replaceable(path: PathLike) -> Path:
    target = Path(os.path.realpath(path))
    if Path(path).suffix.lower() not in ("", ".parquet"):
        raise InputError(
            f"Through Dask, rows are written as a folder of Parquet files, which {path} cannot "
            "be. End its name in .parquet."
        )
    check_access(path, target.parent)
    ours = target.is_dir() and all(
        _PART.fullmatch(each.name) and each.is_file() for each in target.iterdir()
    )
    if target.exists() and not ours:
        raise InputError(
            f"{path} exists, and is not a folder that only sourcevet wrote. Remove it, or use "
            "another name."
        )
    return target


@contextmanager
def _atomic_folder(path: PathLike) -> Iterator[Path]:
    target = _replaceable(path)
    draft = target.with_name(f".sourcevet-{secrets.token_hex(8)}")
    old = draft.with_suffix(".old")
    try:
        draft.mkdir()
        yield draft
        if _replaceable(path).exists():
            shutil.copymode(target, draft)
            target.rename(old)
        draft.rename(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        for folder in (draft, old):
            shutil.rmtree(folder, ignore_errors=True)


def write_parts(
    make: Callable[..., pa.Table],
    parts: Iterable[Sequence[Any]],
    path: PathLike,
    progress: Progress,
) -> int:
    """Write the table that `make` gives for each part's arguments, and count the rows."""
    from sourcevet._table.dask_tasks import compute, task

    with _atomic_folder(path) as draft:
        tasks = [
            task(partial(_write, make), str(draft / f"sourcevet-{number:06}.parquet"), *part)
            for number, part in enumerate(parts)
        ]
        return sum(compute(tasks, "Writing", progress))


def _write(make: Callable[..., pa.Table], path: str, *arguments: Any) -> int:
    table = make(*arguments)
    if len(table):
        with open(path, "wb") as file:
            pq.write_table(table, file)
            file.flush()
            os.fsync(file.fileno())
    return len(table)


def common_schema(types: Mapping[str, Sequence[pa.DataType]]) -> pa.Schema:
    """One type for each column, so that the parts can be read together. Text holds any mix."""
    return pa.schema({name: _common_type(kinds) for name, kinds in types.items()})


def _common_type(kinds: Sequence[pa.DataType]) -> pa.DataType:
    values = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    try:
        schemas = [pa.schema({"": kind}) for kind in values]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def kept_rows(schema: pa.Schema, source: str | None, piece: Piece, keep: pd.Series) -> pa.Table:
    """The rows to `keep`, with a last column that names their file if a `source` is given."""
    tables, mask = [], keep.to_numpy()
    for span in piece.spans:
        start = span.position - piece.position
        chosen = mask[start : start + span.stop - span.start]
        if chosen.any():
            rows = span.table(schema.names).filter(chosen)
            table = pa.table(
                [_as_type(rows, field, span.file.name) for field in schema], schema=schema
            )
            if source is not None:
                table = table.append_column(source, pa.repeat(span.file.source, len(table)))
            tables.append(table)
    return pa.concat_tables(tables or [schema.empty_table()])


def _as_type(rows: pa.Table, field: pa.Field, file: str) -> pa.Array | pa.ChunkedArray:
    if field.name not in rows.column_names:
        return pa.nulls(len(rows), field.type)
    cells = rows[field.name]
    try:
        return cells.cast(field.type)
    except pa.ArrowException:
        if field.type != pa.large_string():
            raise InputError(
                f"{file} stores {field.name!r} as {cells.type}, which does not fit the other "
                f"files' {field.type}. Give the column one type in all files."
            ) from None
    text = as_written(cells.to_pandas(types_mapper=pd.ArrowDtype))
    return pa.array(text.mask(np.asarray(cells.is_null())), field.type)


def with_index(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame.reset_index(), preserve_index=False)
