"""From files to what `audit` takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sourcevet._errors import InputError, option
from sourcevet._table.kinds import Kind, check_kind
from sourcevet._table.notation import Notation
from sourcevet._table.schema import GuessedKinds
from sourcevet._table.task import A_SCALE, scale_task
from sourcevet._wording import closest, did_you_mean, listing, quote
from sourcevet.files._context import Context
from sourcevet.files._dataset import Dataset
from sourcevet.files._exports import Export, read_export, read_wide
from sourcevet.files._features import read_features, spread
from sourcevet.files._gold import gold_column, gold_file, read_gold
from sourcevet.files._labels import Labels, read_labels
from sourcevet.files._names import find, unused
from sourcevet.files._options import Format, Options
from sourcevet.files._overlaps import counted_once, delivered_again
from sourcevet.files._paths import PathLike, source_names
from sourcevet.files._sheet import UNNAMED
from sourcevet.files._spellings import as_ids, lookalike_note
from sourcevet.files._stack import Stack, no_column, read_stack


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
    options = Options.of(**{name: value for name, value in locals().items() if name != "paths"})
    return as_dataset(stack_of(paths, options), options)


def stack_of(paths: PathLike | Iterable[PathLike], options: Options) -> Stack:
    """The files' rows, with one for each answer of an export or a wide table."""
    label, item, wide, gold = options.label, options.item, options.wide, options.gold
    wanted = [name for name in (label, options.source, item, options.time) if name is not None]
    reshape = read_export
    if wide is not None:
        if options.source is not None:
            raise InputError(
                f"With {option('wide')}, columns are the sources. Drop {option('source')}."
            )
        wanted = [name for name in (item, options.time) if name is not None]
        others = [*wanted, *options.ignore, *([gold] if isinstance(gold, str) else [])]
        reshape = partial(read_wide, pattern=wide, label=label, item=item, others=others)
    return read_stack(paths, wanted, options.format, reshape, but=gold_file(gold))


def as_dataset(
    stack: Stack, options: Options, *, sample: bool = False, accepted: bool = False
) -> Dataset:
    """`read_sources`, of rows that are already read. A `sample` keeps all its rows.

    The `accepted` rows of a check need no label, nor every source that `map_labels_in` names.
    """
    if export := Export.of(stack):
        options = export.completed(options)
    # Options about labels show that the label was forgotten.
    about_labels = options.gold or options.map_labels or options.map_labels_in
    needs_label = bool(not accepted or about_labels or options.task != "auto")
    roles = role_columns(stack, options, needs_label)
    notes = [*stack.notes, *check_rows(stack, by_file="source" not in roles)]
    sources = as_ids(stack.values[roles["source"]]) if "source" in roles else by_file(stack)
    if not accepted:
        check_mapped_sources(options, sources)
    context = Context(stack, sources, options)

    names = list(stack.values.columns)
    ignored = [stack.column(name, option("ignore")) for name in options.ignore]
    left_out = {*roles.values(), gold_column(options.gold, stack), *ignored}
    if export:
        left_out |= export.no_features - {find(name, names) for name in options.kinds}
    values = spread(stack.values[[name for name in names if name not in left_out]])
    given = _given_kinds(stack, values, options.kinds)
    notes += _ignore_unshared(stack, values, given)
    features = read_features(values, given, context)

    labels = Labels(None, "auto", f"only the columns are checked, without {option('label')}", [])
    if "label" in roles:
        column = stack.values[roles["label"]]
        labels = read_labels(column.mask(export.flagged("skipped")) if export else column, context)
    times = export and export.times()
    if time := roles.get("time"):
        times, features.notations[time] = _times(stack.values[time], context)
    items = as_ids(stack.values[roles["item"]]) if "item" in roles else None
    if options.task == "auto" and not sample:
        task = scale_task(labels.task, labels.y, sources, items)
        labels = labels if task == labels.task else labels._replace(task=task, reason=A_SCALE)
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
        _options=options,
    )
    marked = export.flagged("gold") if export else np.zeros(len(sources), bool)
    data = read_gold(data, marked, context)
    return data if sample else answers_alone(data, export)


def role_columns(stack: Stack, options: Options, needs_label: bool = True) -> dict[str, str]:
    """The column for each option that names one."""
    if needs_label and options.label is None:
        raise InputError(
            f"Name the column of labels with {option('label')}, or a column for each source with "
            f"{option('wide')}. The columns are: {listing(stack.values.columns, 20)}."
        )
    named = {role: getattr(options, role) for role in ("label", "source", "item", "time")}
    roles = {r: stack.column(name, option(r)) for r, name in named.items() if name is not None}
    for role, name in roles.items():
        if (first := next(each for each in roles if roles[each] == name)) != role:
            raise InputError(
                f"{option(first)} and {option(role)} both name {quote(name)}. Give each its own."
            )
        for sheet in stack.filled:
            if name not in sheet.values:
                raise no_column(sheet.name, list(sheet.values.columns), name, option(role))
    return roles


def check_rows(stack: Stack, *, by_file: bool) -> list[str]:
    empty = [sheet.name for sheet in stack.sheets if not len(sheet.rows)]
    if empty and (by_file or len(empty) == len(stack.sheets)):
        raise InputError(f"{empty[0]} has a header but no rows. Ask for it again, or leave it out.")
    return [f"{name} has no rows." for name in empty]


def check_mapped_sources(options: Options, sources: pd.Series) -> None:
    ids = sources.dropna().unique().tolist() if options.map_labels_in else []
    for absent in sorted(options.map_labels_in.keys() - set(ids)):
        raise InputError(
            f"There is no source {quote(absent)} to map labels in.{did_you_mean(absent, ids)} "
            f"The sources are: {listing(ids, 10)}."
        )


def _given_kinds(stack: Stack, values: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    given: dict[str, Kind] = {}
    for asked, kind in kinds.items():
        name = asked if asked in values else stack.column(asked, option("kinds"))
        if name not in values:
            raise InputError(
                f"{option('kinds')} is for features, and {quote(name)} is none. For labels, use "
                f"{option('task')}."
            )
        check_kind(kind)
        given[name] = kind
    return given


def _ignore_unshared(stack: Stack, values: pd.DataFrame, given: dict[str, Kind]) -> list[str]:
    """Mark in `given` the columns without a name, and those that half of the files or more lack."""
    sheets, holders, notes = stack.filled, stack.holders, []
    for name in values.columns:
        if name in given or name not in holders:
            continue
        if UNNAMED.fullmatch(name):
            given[name] = "ignored"
        elif holders[name] <= len(sheets) / 2:
            given[name] = "ignored"
            having = listing(sheet.name for sheet in sheets if name in sheet.values)
            notes.append(f"Column {quote(name)} is left out: it is only in {having}.")
        elif holders[name] < len(sheets):
            sheet = next(sheet for sheet in sheets if name not in sheet.values)
            close = closest(name, [n for n in sheet.values if holders[n] <= len(sheets) / 2])
            cure = "Add it" if close is None else f"If {quote(close)} is the same, rename it"
            raise InputError(
                f"{sheet.name} has no column {quote(name)}, which most files have. {cure} there, "
                f"leave it out with {option('ignore')}, or read it as missing there by naming it "
                f"in {option('kinds')}."
            )
    return notes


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
