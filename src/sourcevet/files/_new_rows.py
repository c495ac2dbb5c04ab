"""New rows, read by the kinds and notations of earlier ones: a model's, or the accepted files'."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.cells import as_written
from sourcevet._table.kinds import Kind, as_text
from sourcevet._table.notation import Notation, read_numbers
from sourcevet.files._context import Context
from sourcevet.files._dataset import Dataset
from sourcevet.files._exports import Export
from sourcevet.files._features import read_features, spread
from sourcevet.files._gold import read_gold
from sourcevet.files._labels import map_labels, read_labels
from sourcevet.files._names import find, unused
from sourcevet.files._options import Format, Options
from sourcevet.files._paths import PathLike
from sourcevet.files._sources import (
    answers_alone,
    as_dataset,
    by_file,
    check_mapped_sources,
    stack_of,
)
from sourcevet.files._spellings import as_ids
from sourcevet.files._stack import Stack, no_column, read_stack

Paths = PathLike | Iterable[PathLike]


@dataclass(frozen=True, eq=False)
class Table:
    """`X` has the columns that were asked for, and `values` all of the file's, as they came."""

    X: pd.DataFrame
    values: pd.DataFrame
    notes: tuple[str, ...]

    def with_columns(self, added: Mapping[str, Any]) -> pd.DataFrame:
        """`values` and then the `added` columns. A name that is taken gets a number."""
        names = list(self.values.columns)
        columns = {unused(name, names): np.asarray(cells) for name, cells in added.items()}
        return pd.concat([self.values, pd.DataFrame(columns)], axis="columns")


def read_table(
    path: PathLike,
    kinds: Mapping[str, Kind],
    format: Format | None = None,
    *,
    levels: Mapping[str, Sequence[str]] | None = None,
    notations: Mapping[str, Notation] | None = None,
) -> Table:
    """Read the columns named in `kinds`, each as its kind. An ignored one may be absent.

    `levels` holds the known values of categories, so that 'RED ' is read as a known 'red', and
    `notations` how the numbers and dates were written that a model learned.
    """
    options = Options.of(format=format)
    needed = [name for name, kind in kinds.items() if kind != "ignored"]
    stack = read_stack(path, needed, options.format)
    if not len(stack.values):
        raise InputError(f"{path} has a header but no rows.")
    values, columns = spread(stack.values), {}
    for name in needed:
        if (found := find(name, values.columns)) is None:
            raise no_column(str(path), list(values.columns), name, "the model needs it")
        columns[name] = values[found]
    context = Context(stack, pd.Series(stack.files), options)
    features = read_features(pd.DataFrame(columns), kinds, context, levels, notations, strict=True)
    X = features.X.reindex(columns=list(kinds))
    return Table(X, stack.values, (*stack.notes, *features.notes))


def read_delivery(new: Paths, against: Paths, **options: Any) -> tuple[Dataset, Dataset]:
    """Read new files and accepted ones, with the options of `read_sources`.

    The accepted files decide each column's kind and notation, and the spelling of its values. A
    feature that the new files lack is absent from their `X`, and a label, source or item is blank.
    Without a `label`, both have None for `y`, unless they are wide or a labelling tool's exports.
    """
    asked = Options.of(**options)
    old, stack = stack_of(against, asked), stack_of(new, asked)
    old_ids, ids = (_sources(each, asked.source) for each in (old, stack))
    check_mapped_sources(asked, pd.concat([old_ids, ids]))
    accepted = as_dataset(old, asked, accepted=True)

    # A new class is no error here: it is for the check to report.
    context = Context(stack, ids, replace(asked, task=accepted.task, labels_as_given=True))
    values, kinds = spread(stack.values), accepted.kinds
    found = {name: column for name in kinds if (column := find(name, values.columns)) is not None}
    levels = {n: as_text(accepted.X[n]).dropna().unique() for n in found if kinds[n] == "category"}
    given = values[list(found.values())].set_axis(list(found), axis="columns")
    features = read_features(given, kinds, context, levels, accepted.notations)
    added = [name for name in values if name not in found.values() and not find(name, old.values)]

    export = Export.of(stack)
    y, notes = _labels(accepted, export, context)
    times, time_notes = _times(accepted, export, context)
    data = replace(
        accepted,
        X=pd.concat([features.X, values[added]], axis="columns"),
        y=y,
        sources=ids,
        items=None if accepted.items is None else as_ids(_column(stack, accepted.items.name)),
        notes=(*stack.notes, *notes, *features.notes, *time_notes),
        gold=None,
        times=times,
        effort=None,
        _stack=stack,
    )
    if y is None or not len(y):
        return data, accepted
    if asked.gold is not None:
        try:
            data = read_gold(data, np.zeros(len(y), bool), context)
        except InputError as error:
            data = replace(data, notes=(*data.notes, f"No gold for the new rows: {error}"))
    return answers_alone(data, export) if export and y.notna().any() else data, accepted


def _sources(stack: Stack, source: str | None) -> pd.Series:
    if source is None and (export := Export.of(stack)):
        source = export.layout.source
    return by_file(stack) if source is None else as_ids(_column(stack, source))


def _column(stack: Stack, name: Any) -> pd.Series:
    if (found := find(name, stack.values.columns)) is None:
        return pd.Series("", stack.values.index, "str", name)
    return stack.values[found]


def _times(
    accepted: Dataset, export: Export | None, context: Context
) -> tuple[pd.Series | None, list[str]]:
    """The new rows' times, read as the accepted ones were, and notes. None if they have none."""
    if not (kinds := accepted._time_kinds):
        return export.times() if export and accepted.times is not None else None, []
    [name] = kinds
    column = _column(context.stack, name).to_frame(name)
    read = read_features(column, kinds, context, notations=accepted.notations)
    return read.X[name] if read.X[name].count() else None, read.notes


def _labels(
    accepted: Dataset, export: Export | None, context: Context
) -> tuple[pd.Series | None, list[str]]:
    """Classes stay as they were written, for the check to match with the accepted ones."""
    if accepted.y is None:
        return None, []
    column, task = _column(context.stack, accepted.y.name).rename(accepted.y.name), accepted.task
    column = column.mask(export.flagged("skipped")) if export else column
    if task == "multilabel" and as_written(column).ne("").any():
        labels = read_labels(column, context)
        return labels.y, labels.notes
    mapped = map_labels(column, context.label_maps, context.sources)[0].rename(column.name)
    if task == "regression" and len(mapped):
        numbers = read_numbers(mapped, context.writers)
        return pd.Series(numbers.values, name=column.name), numbers.notes()
    return as_ids(mapped), []
