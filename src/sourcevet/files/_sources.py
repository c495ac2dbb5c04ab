"""From files to what `audit` takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError, option
from sourcevet._table.kinds import Kind
from sourcevet._table.notation import Notation
from sourcevet._table.schema import GuessedKinds
from sourcevet._wording import quote
from sourcevet.files._dataset import Dataset
from sourcevet.files._exports import Export, read_export, read_wide
from sourcevet.files._features import read_features, spread
from sourcevet.files._format import Format
from sourcevet.files._gold import gold_file, read_gold
from sourcevet.files._habits import Context
from sourcevet.files._labels import Labels, read_labels
from sourcevet.files._names import find, unused
from sourcevet.files._overlaps import counted_once, delivered_again
from sourcevet.files._paths import PathLike, source_names
from sourcevet.files._roles import check_rows, given_kinds, ignore_unshared, role_columns
from sourcevet.files._spellings import as_ids, lookalike_note
from sourcevet.files._stack import Stack, read_stack


def read_sources(
    paths: PathLike | Iterable[PathLike],
    *,
    label: str | None = None,
    source: str | None = None,
    item: str | None = None,
    wide: str | None = None,
    gold: PathLike | None = None,
    time: str | None = None,
    ignore: Iterable[str] = (),
    kinds: Mapping[str, Kind] | None = None,
    task: str = "auto",
    map_labels: Mapping[str, str] | None = None,
    map_labels_in: Mapping[str, Mapping[str, str]] | None = None,
    labels_as_given: bool = False,
    format: Format | None = None,
) -> Dataset:
    """Read files and folders of labelled rows.

    Parameters
    ----------
    label, source, item, time
        Column names. Without `source`, each file is one source, named after it. The export of a
        labelling tool needs none of them, but for `label` to choose among several questions.
    wide
        A pattern such as 'rater *', for a table in which each such column is one source's labels.
    gold
        The known labels: a column, or a file of items and labels.
    ignore, kinds
        Columns to leave out, and the kind of any column that is not to be inferred.
    map_labels, map_labels_in
        New names for labels: in all sources, and in single ones by their id.
    labels_as_given
        Go on even where sources seem to use different sets of labels.

    Raises
    ------
    InputError
        If a file is broken or can be read in two ways. It names the place and the cure.
    """
    options: dict[str, Any] = {"label": label, "source": source, "item": item, "time": time}
    options |= {"wide": wide, "gold": gold, "ignore": as_names(ignore), "kinds": kinds}
    options |= {"task": task, "map_labels": map_labels, "map_labels_in": map_labels_in}
    options |= {"labels_as_given": labels_as_given, "format": format or Format()}
    return understand(stack_of(paths, options), **options)


def as_names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def stack_of(paths: PathLike | Iterable[PathLike], options: Mapping[str, Any]) -> Stack:
    """The files' rows, with one for each answer of an export or a wide table."""
    label, source, item, time = map(options.get, ("label", "source", "item", "time"))
    wide, gold = options.get("wide"), options.get("gold")
    wanted = [name for name in (label, source, item, time) if name is not None]
    reshape = read_export
    if wide is not None:
        if source is not None:
            raise InputError(
                f"With {option('wide')}, columns are the sources. Drop {option('source')}."
            )
        wanted = [name for name in (item, time) if name is not None]
        others = [*wanted, *options["ignore"], *([gold] if isinstance(gold, str) else [])]
        reshape = partial(read_wide, pattern=wide, label=label, item=item, others=others)
    return read_stack(paths, wanted, options["format"], reshape, but=gold_file(gold))


def understand(
    stack: Stack,
    *,
    format: Format,
    label: str | None = None,
    source: str | None = None,
    item: str | None = None,
    wide: str | None = None,
    gold: PathLike | None = None,
    time: str | None = None,
    ignore: Iterable[str] = (),
    kinds: Mapping[str, Kind] | None = None,
    task: str = "auto",
    map_labels: Mapping[str, str] | None = None,
    map_labels_in: Mapping[str, Mapping[str, str]] | None = None,
    labels_as_given: bool = False,
    sample: bool = False,
    needs_label: bool = True,
) -> Dataset:
    """`read_sources`, of rows that are already read. A `sample` keeps all its rows."""
    if export := Export.of(stack):
        label = export.question(label if wide is None else None)
        source, item = source or export.layout.source, item or export.layout.item
        task = export.task(label) if task == "auto" else task
    named = {"source": source, "item": item, "time": time}
    # Options about labels show that the label was forgotten.
    if label is not None or needs_label or gold or map_labels or map_labels_in or task != "auto":
        named = {"label": label, **named}
    roles = role_columns(stack, named)
    notes = [*stack.notes, *check_rows(stack, by_file=source is None)]
    sources = as_ids(stack.values[roles["source"]]) if source else by_file(stack)
    items = as_ids(stack.values[roles["item"]]) if item else None
    context = Context(stack, pd.factorize(sources, use_na_sentinel=False)[0], format)

    names = list(stack.values.columns)
    gold_column = find(gold, names) if isinstance(gold, str) else None
    left_out = {*roles.values(), gold_column, *(stack.column(n, option("ignore")) for n in ignore)}
    if export:
        left_out |= export.no_features - {find(name, names) for name in kinds or ()}
    values = spread(stack.values[[name for name in names if name not in left_out]])
    given = given_kinds(stack, values, kinds or {})
    notes += ignore_unshared(stack, values, given)
    features = read_features(values, given, context)

    labels = Labels(None, "auto", f"only the columns are checked, without {option('label')}", [])
    if label is not None:
        column = stack.values[roles["label"]]
        column = column.mask(export.flagged("skipped")) if export else column
        renames = map_labels, map_labels_in
        labels = read_labels(column, sources, context, task, *renames, labels_as_given)
    times, time_notation = export and export.times(), None
    if time:
        times, time_notation = _times(stack.values[roles["time"]], context)
    data = Dataset(
        X=features.X,
        y=labels.y,
        sources=sources,
        items=items,
        kinds=GuessedKinds(features.kinds, named=given),
        notations=features.notations,
        task=labels.task,
        task_reason=labels.reason,
        notes=(*labels.notes, *notes, *lookalike_note(sources), *features.notes),
        times=times,
        _stack=stack,
        _format=format,
        _time_notation=time_notation,
    )
    marked = export.flagged("gold") if export else np.zeros(len(sources), bool)
    data = read_gold(data, gold_column or gold, marked, context, map_labels or {}, labels_as_given)
    return data if sample else answers_alone(data, export)


def by_file(stack: Stack) -> pd.Series:
    names = pd.array(source_names([sheet.name for sheet in stack.sheets]), dtype="str")
    return pd.Series(names.take(stack.files), name=unused("source", list(stack.values.columns)))


def _times(column: pd.Series, context: Context) -> tuple[pd.Series, Notation]:
    read = read_features(column.to_frame(), {}, context)
    if read.kinds[column.name] not in ("date", "number"):
        raise InputError(
            f"Column {quote(column.name)} ({option('time')}) must hold dates, or numbers that put "
            f"the rows in order, but has {quote(column.iloc[0])} at {context.stack.place(0)}."
        )
    return read.X[column.name], read.notations[column.name]


def answers_alone(data: Dataset, export: Export | None) -> Dataset:
    """Without the rows that a later file holds again, or that a tool exports with no answer."""
    # A tool holds one answer of a source to an item, so a later export may have revised it.
    by_label = data.y is not None and not (export and export.layout.tool)
    y = data.y if by_label else pd.Series(0, data.sources.index)
    dropped = delivered_again(data._stack, data.X, y, data.sources, data.items)
    notes = []
    if dropped.any():
        notes.append(counted_once(int(dropped.sum()), data._stack.place(dropped.argmax())))
    if export:
        notes = [*export.notes(data.y.name, ~dropped), *notes]
        data = replace(data, effort=export.effort(data.sources[~dropped]))
        dropped = dropped | data.y.isna().to_numpy()
    data = replace(data, notes=(*data.notes, *notes))
    return data._only(~dropped) if dropped.any() else data
