"""New files, read as the accepted ones were. What they lack is for the check to judge."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.cells import as_written
from sourcevet._table.kinds import Kind, as_text
from sourcevet._table.notation import read_numbers
from sourcevet.files._dataset import Dataset
from sourcevet.files._exports import Export
from sourcevet.files._features import read_features, spread
from sourcevet.files._format import Format
from sourcevet.files._gold import read_gold
from sourcevet.files._habits import Context
from sourcevet.files._label_maps import LabelMap, check_mapped_sources, map_labels
from sourcevet.files._labels import read_labels
from sourcevet.files._names import find
from sourcevet.files._paths import PathLike
from sourcevet.files._sources import answers_alone, as_names, by_file, stack_of, understand
from sourcevet.files._spellings import as_ids
from sourcevet.files._stack import Stack

Paths = PathLike | Iterable[PathLike]


def read_delivery(new: Paths, against: Paths, **options: Any) -> tuple[Dataset, Dataset]:
    """Read new files and accepted ones, with the options of `read_sources`.

    The accepted files decide each column's kind and notation, and the spelling of its values. A
    feature that the new files lack is absent from their `X`, and a label, source or item is blank.
    Without a `label`, both have None for `y`, unless they are wide or a labelling tool's exports.
    """
    options = {**options, "format": options.get("format") or Format()}
    options["ignore"] = as_names(options.get("ignore", ()))
    within = options.pop("map_labels_in", None) or {}
    old, stack = stack_of(against, options), stack_of(new, options)
    old_ids, ids = (_sources(each, options.get("source")) for each in (old, stack))
    check_mapped_sources(within, pd.concat([old_ids, ids]).dropna().unique().tolist())
    accepted = understand(old, map_labels_in=_of(within, old_ids), needs_label=False, **options)

    context = Context(stack, pd.factorize(ids, use_na_sentinel=False)[0], options["format"])
    values, kinds = spread(stack.values), accepted.kinds
    found = {name: column for name in kinds if (column := find(name, values.columns)) is not None}
    levels = {n: as_text(accepted.X[n]).dropna().unique() for n in found if kinds[n] == "category"}
    given = values[list(found.values())].set_axis(list(found), axis="columns")
    features = read_features(given, kinds, context, levels, accepted.notations)
    added = [name for name in values if name not in found.values() and not find(name, old.values)]

    export, renames = Export.of(stack), options.get("map_labels") or {}
    y, notes = _labels(accepted, export, ids, context, renames, _of(within, ids))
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
    if (gold := options.get("gold")) is not None:
        gold = (isinstance(gold, str) and find(gold, stack.values)) or gold
        try:
            data = read_gold(data, gold, np.zeros(len(y), bool), context, renames, True)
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
    if accepted.times is None or accepted._time_notation is None:
        return export.times() if export and accepted.times is not None else None, []
    name = accepted.times.name
    kind: Kind = "date" if accepted.times.dtype.kind == "M" else "number"
    column = _column(context.stack, name).to_frame(name)
    read = read_features(column, {name: kind}, context, notations={name: accepted._time_notation})
    return read.X[name] if read.X[name].count() else None, read.notes


def _of(within: Mapping[str, LabelMap], ids: pd.Series) -> dict[str, LabelMap]:
    return {source: renames for source, renames in within.items() if (ids == source).any()}


def _labels(
    accepted: Dataset,
    export: Export | None,
    sources: pd.Series,
    context: Context,
    everywhere: LabelMap,
    within: Mapping[str, LabelMap],
) -> tuple[pd.Series | None, list[str]]:
    """Classes stay as they were written, for the check to match with the accepted ones."""
    if accepted.y is None:
        return None, []
    column, task = _column(context.stack, accepted.y.name).rename(accepted.y.name), accepted.task
    column = column.mask(export.flagged("skipped")) if export else column
    if task == "multilabel" and as_written(column).ne("").any():
        labels = read_labels(column, sources, context, task, everywhere, within)
        return labels.y, labels.notes
    mapped = map_labels(column, sources, everywhere, within)[0].rename(column.name)
    if task == "regression" and len(mapped):
        numbers = read_numbers(mapped, context.writers)
        return pd.Series(numbers.values, name=column.name), numbers.notes()
    return as_ids(mapped), []
