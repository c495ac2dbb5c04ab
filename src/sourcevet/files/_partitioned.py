"""From Parquet files of any size to the Dask frames that `audit` takes, and back to files."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sourcevet._errors import InputError, option
from sourcevet._table.dask_tasks import Task, as_frame, compute, fold, partitions, task
from sourcevet._table.kinds import Kind
from sourcevet._table.table import Progress, quiet
from sourcevet._wording import count, quote
from sourcevet.files import _limits
from sourcevet.files._dask_files import Files, Part
from sourcevet.files._dask_overlaps import without_overlaps
from sourcevet.files._dataset import Dataset, Doubts, summary_lines
from sourcevet.files._gold import gold_column, gold_file
from sourcevet.files._labels import too_many_classes
from sourcevet.files._names import unused
from sourcevet.files._options import Options
from sourcevet.files._output import atomic_folder
from sourcevet.files._paths import PathLike
from sourcevet.files._recipe import Firsts, Recipe, Roles
from sourcevet.files._sheet import Sheet
from sourcevet.files._sources import as_dataset, check_rows, role_columns
from sourcevet.files._spellings import as_ids
from sourcevet.files._stack import column_types, read_stack
from sourcevet.files._written import TEXT, as_arrow, as_text

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 4_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Partitioned:
    """Like a `Dataset`, but `X`, `y`, `sources`, `items` and `times` are lazy Dask frames."""

    X: Any
    y: Any
    sources: Any
    items: Any
    times: Any
    gold: pd.Series | None
    kinds: dict[str, Kind]
    task: str
    task_reason: str
    notes: tuple[str, ...]
    source_ids: list[str]
    _files: Files
    effort: None = None

    @property
    def files(self) -> list[str]:
        return [sheet.name for sheet in self._files.headers.sheets]

    def rows(self, positions: Sequence[int]) -> pd.DataFrame:
        """The file and row number of the rows at `positions`, and their values as they came."""
        wanted, order = np.unique(np.asarray(positions, np.intp), return_inverse=True)
        return self._files.fetch(wanted, "Fetching rows", quiet).located(order.tolist())

    def write_kept(
        self, keep: Any, path: PathLike, progress: Progress = quiet, weights: Any = None
    ) -> int:
        """Write the rows to `keep`, as they came, to a folder of Parquet files. Count them.

        If files were the sources, a further column names them. A last one holds any `weights`.
        """
        types = column_types(sheet.values for sheet in self._files.headers.sheets)
        schema = pa.schema({name: _common_type(kinds) for name, kinds in types.items()})
        source = None if self.sources.name in schema.names else self.sources.name
        tables = self._files.map(partial(_as_table, schema, source), schema.names)
        marks = partitions(_together(keep=keep, weight=weights))
        kept = (task(_kept, *both) for both in zip(tables, marks, strict=True))
        return _write_parts(kept, path, progress)

    def write_consensus(self, consensus: Any, path: PathLike, progress: Progress = quiet) -> int:
        """Write an audit's lazy consensus to a folder of Parquet files. Count its rows."""
        tables = (task(_indexed, each) for each in partitions(consensus))
        return _write_parts(tables, path, progress)

    def doubtful(self, doubt: Any, expected: Any) -> pd.DataFrame:
        """As `Dataset.doubtful`. The rows come to the client."""
        marks = partitions(_together(doubt=doubt, expected=expected))
        doubts = fold([task(Doubts.of, each) for each in marks], "Weighing", quiet)
        stack = self._files.fetch(np.sort(doubts.positions), "Fetching rows", quiet)
        rows = stack.values
        if self.sources.name not in rows:
            names = {part.file: part.source for part in self._files.parts}
            rows[self.sources.name] = np.array([names[s.name] for s in stack.sheets])[stack.files]
        return doubts.beside(rows.set_axis(np.sort(doubts.positions)))

    def summary(self) -> list[str]:
        """What was understood, in a few lines however wide the table is."""
        return summary_lines(self, self._files.parts[-1].positions.stop)

    def __repr__(self) -> str:
        return "\n".join(self.summary())


def read_partitioned(
    paths: PathLike | Iterable[PathLike], *, progress: Progress = quiet, **options: Any
) -> Partitioned:
    """Read Parquet files and folders as `read_sources` does, with its options, on Dask workers.

    How they are written is settled on a sample, which holds every source and every class.
    """
    asked = Options.of(**options)
    if asked.wide is not None:
        raise InputError(f"{option('wide')} does not work through Dask. Give a row for each label.")
    files = Files.of(paths)
    found = role_columns(files.headers, asked)
    notes = check_rows(files.headers, by_file="source" not in found)
    roles = Roles(found["label"], found.get("source"), found.get("item"), asked.map_labels_in)
    sample, remarks = _sample(files, roles, asked, progress)
    recipe = Recipe.of(sample, roles)
    files, overlaps = without_overlaps(files, recipe, sample, progress)

    def lazy(read: Callable[[Part, Sheet], Any], columns: Collection[Any], like: Any) -> Any:
        """Known divisions let Dask see that these frames line up."""
        starts = [part.positions.start for part in files.parts]
        tasks = files.map(partial(_numbered, read, like[:0]), roles.columns(columns))
        return as_frame(tasks, like[:0], [*starts, files.parts[-1].positions.stop - 1])

    X = lazy(partial(recipe.features, dict(sample.kinds)), sample.kinds, sample.X)
    items = times = None
    if sample.items is not None:
        items = lazy(roles.items, [sample.items.name], sample.items)
    if sample.times is not None:
        kind = sample._time_kinds
        times = lazy(partial(recipe.features, kind), kind, sample.times.to_frame())[found["time"]]
    return Partitioned(
        X=X,
        y=lazy(recipe.labels, [roles.label], sample.y),
        sources=lazy(roles.sources, [], sample.sources),
        items=items,
        times=times,
        gold=sample.gold,
        kinds=sample.kinds,
        task=sample.task,
        task_reason=sample.task_reason,
        notes=(*notes, *remarks, *overlaps),
        source_ids=sample.source_ids,
        _files=files,
    )


def _sample(
    files: Files, roles: Roles, options: Options, progress: Progress
) -> tuple[Dataset, list[str]]:
    """Random rows and the first of each source, class and gold item, as a `Dataset`, and notes."""
    parts, gold = files.parts, gold_column(options.gold, files.headers)
    if (path := gold_file(options.gold)) and roles.item:  # any of its columns may hold the items
        known = read_stack(path, [roles.item], replace(options.format, sheet=None)).values
        gold = pd.concat([as_ids(column) for _, column in known.items()])
    read = [roles.label, roles.source]
    read += [] if gold is None else [roles.item, gold if isinstance(gold, str) else None]
    firsts = fold(files.map(partial(Firsts.of, roles, gold), read), "Reading", progress)

    rows = parts[-1].positions.stop
    width = files.size // _limits.CELL_BYTES // rows  # a long list in a cell is many features
    size = min(rows, SAMPLE_ROWS, max(2_000, SAMPLE_CELLS // max(1, width)))
    drawn = np.random.default_rng(0).choice(rows, size, replace=False)
    starts = [part.positions.start for part in parts]
    positions = np.unique(np.concatenate([drawn, starts, firsts.positions]).astype(np.intp))
    sample = as_dataset(files.fetch(positions, "Sampling", progress), options, sample=True)
    if firsts.labels is None and sample.task != "regression":
        raise too_many_classes(quote(roles.label))
    where = f"In a sample of {count(len(positions), 'row')}: " if len(positions) < rows else ""
    return sample, [where + note for note in sample.notes]


def _numbered(read: Callable[[Part, Sheet], Any], like: Any, part: Part, sheet: Sheet) -> Any:
    found = read(part, sheet).set_axis(pd.RangeIndex(part.positions.start, part.positions.stop))
    return found.rename(like.name) if found.ndim == 1 else found


def _together(**columns: Any) -> Any:
    """One frame, so that what the columns come from is computed once."""
    (name, first), *rest = ((name, each) for name, each in columns.items() if each is not None)
    return first.to_frame(name).assign(**dict(rest))


def _common_type(kinds: Iterable[pd.ArrowDtype]) -> pa.DataType:
    """One type for a column, so that the parts can be read together. Text holds any mix."""
    try:
        schemas = [pa.schema({"": kind.pyarrow_dtype}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return TEXT


def _as_table(schema: pa.Schema, source: str | None, part: Part, sheet: Sheet) -> pa.Table:
    table = pa.table([_as_type(sheet, field) for field in schema], schema=schema)
    return table.append_column(source, pa.repeat(part.source, len(table))) if source else table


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


def _kept(table: pa.Table, marks: pd.DataFrame) -> pa.Table:
    if "weight" in marks:
        table = table.append_column(unused("weight", table.column_names), pa.array(marks["weight"]))
    return table.filter(marks["keep"].to_numpy())


def _indexed(frame: pd.DataFrame) -> pa.Table:
    return pa.table({name: as_arrow(column) for name, column in frame.reset_index().items()})


def _write_parts(tables: Iterable[Task], path: PathLike, progress: Progress) -> int:
    """Write the Arrow table that each Dask task gives, and count the rows."""
    with atomic_folder(path) as draft:
        tasks = [
            task(_write, table, str(draft / f"sourcevet-{number:06}.parquet"))
            for number, table in enumerate(tables)
        ]
        return sum(compute(tasks, "Writing", progress))


def _write(table: pa.Table, path: str) -> int:
    if len(table):
        with open(path, "wb") as file:
            pq.write_table(table, file)
            file.flush()
            os.fsync(file.fileno())
    return len(table)
