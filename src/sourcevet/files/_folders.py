"""Write a folder of Parquet files from Dask workers: whole or not at all, never over an input."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sourcevet._errors import InputError
from sourcevet.files._output import check_access
from sourcevet.files._paths import PathLike, as_paths, find_deliveries
from sourcevet.files._sheet import Sheet
from sourcevet.files._written import TEXT, as_arrow, as_text

if TYPE_CHECKING:
    from sourcevet._table.table import Progress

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


def write_parts(tables: Iterable[Any], path: PathLike, progress: Progress) -> int:
    """Write the Arrow table that each Dask task gives, and count the rows."""
    from sourcevet._table.dask_tasks import compute, task

    with _atomic_folder(path) as draft:
        tasks = [
            task(_write, table, str(draft / f"sourcevet-{number:06}.parquet"))
            for number, table in enumerate(tables)
        ]
        return sum(compute(tasks, "Writing", progress))


def _write(table: pa.Table, path: str) -> int:
    import pyarrow.parquet as pq

    if len(table):
        with open(path, "wb") as file:
            pq.write_table(table, file)
            file.flush()
            os.fsync(file.fileno())
    return len(table)


def common_schema(sheets: Iterable[Sheet]) -> pa.Schema:
    """One type for each column, so that the parts can be read together. Text holds any mix."""
    types = defaultdict(set)
    for sheet in sheets:
        for name, kind in sheet.values.dtypes.items():
            types[name].add(kind.pyarrow_dtype)
    return pa.schema({name: _common_type(kinds) for name, kinds in types.items()})


def _common_type(kinds: Iterable[pa.DataType]) -> pa.DataType:
    try:
        schemas = [pa.schema({"": kind}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def as_table(schema: pa.Schema, sheet: Sheet) -> pa.Table:
    return pa.table([_as_type(sheet, field) for field in schema], schema=schema)


def _as_type(sheet: Sheet, field: pa.Field) -> pa.Array:
    if field.name not in sheet.values:
        return pa.nulls(len(sheet.rows), field.type)
    column = sheet.values[field.name]
    try:
        return (as_text if field.type == TEXT else as_arrow)(column).cast(field.type)
    except pa.ArrowException:
        raise InputError(
            f"{sheet.name} stores {field.name!r} as {column.dtype}, which does not fit the other "
            f"files' {field.type}. Give the column one type in all files."
        ) from None
