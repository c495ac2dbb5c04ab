"""Read the column of labels: spell them one way, and tell classes, amounts and sets of tags."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sourcevet._errors import InputError, option
from sourcevet._table.cells import as_written, distinct, matches, spell, spelling_key
from sourcevet._table.kinds import sources_agree
from sourcevet._table.labels import LabelDoubt, as_tags, has_tags, no_labels
from sourcevet._table.notation import Reading, read_numbers
from sourcevet._table.task import MOST_CLASSES, task_from_counts
from sourcevet._wording import count, listing, quote
from sourcevet.files._context import Context
from sourcevet.files._options import LabelMap
from sourcevet.files._spellings import unify
from sourcevet.files._vocabulary import check_vocabulary

MOST_SPELLINGS = 3 * MOST_CLASSES
_WHOLE = r"[-+]?(0|[1-9]\d{0,14})(\.0*|,0{1,2})?"


class Labels(NamedTuple):
    y: pd.Series | None
    task: str
    reason: str
    notes: list[str]


def read_labels(column: pd.Series, context: Context) -> Labels:
    """Rename the labels by the user's maps, and read them for the task.

    A label that a map names as new is a class, whatever it looks like. With `labels_as_given` every
    label is, and sources may use different sets of labels.
    """
    column = as_tags(column, context.options.task)
    if has_tags(column):
        return _tag_sets(column, context)
    column, notes = map_labels(column, context.label_maps, context.sources)
    try:
        labels = _amounts(column, context) or _classes(column, context)
    except LabelDoubt as doubt:
        label = str(doubt.label)
        raise InputError(
            f"Column {quote(column.name)}: {doubt.question} Add "
            f"{option('map_labels', {label: label})} if it is a class, or "
            f"{option('map_labels', {label: ''})} if it is not."
        ) from None
    return labels._replace(notes=notes + labels.notes)


def _amounts(column: pd.Series, context: Context) -> Labels | None:
    """The labels as amounts or grades, if that is what they are."""
    task = context.options.task
    if task == "classification":
        return None
    numbers = read_numbers(column, context.writers)
    asked = task in ("regression", "ordinal")
    if not (asked or sources_agree(numbers, context.codes)):
        return None
    y = pd.Series(numbers.values, name=column.name)
    try:
        y, notes = _without_stand_ins(y, context)
    except LabelDoubt:
        if asked:
            raise
        return None
    if task == "ordinal":
        task, reason = "ordinal", "as requested"
        y = y if (y.dropna() % 1).any() else _whole(y)
    else:
        task, reason = task_from_counts(y.value_counts(sort=False), task)
    if task == "classification":
        return None
    _check_numbers(numbers, context)
    return Labels(y, task, reason, numbers.notes() + notes)


def _classes(column: pd.Series, context: Context) -> Labels:
    """Classes are numbers if every one is a whole number, and text otherwise."""
    name, sources, options = quote(column.name), context.sources, context.options
    if len(distinct(column)[1]) > MOST_SPELLINGS:
        raise too_many_classes(name)
    written, changes = unify(column, context.codes, missing={""})
    try:
        y, notes = _without_stand_ins(written, context)
    except LabelDoubt as doubt:
        users = sources[written == doubt.label].nunique()
        if users < sources.nunique() / 2:  # rather a few sources' own coding
            check_vocabulary(written, sources, strict=not options.labels_as_given)
        raise
    classes = y.dropna().drop_duplicates()
    if classes.empty:
        raise InputError(f"Column {name} holds no labels. Check {option('label')}.")
    if len(classes) > MOST_CLASSES:
        raise too_many_classes(name)
    if matches(classes, _WHOLE).all():
        y = _whole(y.map({each: int(spelling_key(each)) for each in classes}))
    elif kept := [pair for pair in changes if pair[1] in set(classes)]:
        notes.insert(0, _respelled(kept))
    task, reason = task_from_counts(y.value_counts(sort=False), options.task)
    notes += check_vocabulary(y, sources, strict=not options.labels_as_given)
    return Labels(y, task, reason, notes)


def _without_stand_ins(y: pd.Series, context: Context) -> tuple[pd.Series, list[str]]:
    counts, options = y.value_counts(sort=False), context.options
    declared = [new for each in context.label_maps.values() for new in each.values() if new]
    if not (found := no_labels(counts, options.task, options.labels_as_given, declared)):
        return y, []
    names = [spell(each) for each in found]
    return y.mask(y.isin(found)), [
        f"Read the label {listing(map(quote, names))} as missing, in "
        f"{count(int(counts.loc[found].sum()), 'row')}. To keep one, add "
        f"{option('map_labels', {names[0]: names[0]})}."
    ]


def _check_numbers(numbers: Reading, context: Context) -> None:
    """A few words among the numbers are missing labels. A source of mostly words is refused."""
    column, codes, stray = numbers.column, context.codes, numbers.stray
    good, bad = np.bincount(codes, numbers.read), np.bincount(codes, stray)
    wordy = stray & ((bad > good) & ((bad >= 5) | (good.sum() == 0)))[codes]
    if wordy.any():
        cure = option("map_labels", {"low": 1, "high": 2})
        raise InputError(
            f"The labels must be numbers in one unit, but most of those of "
            f"{quote(context.sources.iloc[wordy.argmax()])} are not, such as "
            f"{context.writers.cell(column, wordy)}. Mend them, or give each its "
            f"number, as in {cure}."
        )
    if not numbers.read.any():
        raise InputError(f"Column {quote(column.name)} holds no labels.")


def _tag_sets(column: pd.Series, context: Context) -> Labels:
    """Map and respell the tags. That is done once for each set that a source uses."""
    sets = pd.factorize(column, use_na_sentinel=False)[0]
    codes = pd.factorize(sets * (context.codes.max() + 1) + context.codes)[0]
    first = np.unique(codes, return_index=True)[1]
    tags = column.iloc[first].reset_index(drop=True).explode()
    pair = tags.index.to_numpy()
    owners = context.sources.iloc[first[pair]].reset_index(drop=True)
    tags, notes = map_labels(tags.reset_index(drop=True), context.label_maps, owners)
    weights = np.bincount(codes)[pair]
    tags, changes = unify(tags, context.codes[first[pair]], (), weights, missing={""})
    names = tags.dropna().drop_duplicates()
    if len(names) > MOST_CLASSES:
        raise too_many_classes(quote(column.name))
    meaning = (lambda tag: int(spelling_key(tag))) if matches(names, _WHOLE).all() else str
    found: list[set[Any]] = [set() for _ in first]
    for at, tag in zip(pair[tags.notna()].tolist(), tags.dropna().tolist(), strict=True):
        found[at].add(meaning(tag))
    y = pd.Series([tuple(sorted(each)) for each in found], dtype=object, name=column.name)
    y = y.take(codes).reset_index(drop=True).where(column.notna().to_numpy(), None)
    reason = "the labels are lists of tags" if context.options.task == "auto" else "as requested"
    return Labels(y, "multilabel", reason, notes + ([_respelled(changes)] if changes else []))


def _whole(y: pd.Series) -> pd.Series:
    return y.astype("Int64" if y.hasnans else "int64")


def _respelled(changes: list[tuple[str, str]]) -> str:
    pairs = listing(f"{quote(old)} as {quote(new)}" for old, new in changes)
    return f"Labels that differ only in spelling are one: read {pairs}."


def too_many_classes(name: str) -> InputError:
    return InputError(
        f"Column {name} has more than the limit of {MOST_CLASSES:,} classes. Check "
        f"{option('label')}, or add {option('task', 'regression')} if the labels are amounts."
    )


def map_labels(
    column: pd.Series, maps: Mapping[str | None, LabelMap], sources: pd.Series | None = None
) -> tuple[pd.Series, list[str]]:
    """Rename labels, each at most once. A source's own map overrides the one under None."""
    if not any(maps.values()):
        return column, []
    codes, text = distinct(column)
    keys = pd.Series(pd.array(list(map(spelling_key, text)), dtype="str").take(codes))
    mapped, notes = as_written(column), []
    for source, renames in maps.items():
        mine = keys if source is None else keys[sources == source]
        new = mine.map({spelling_key(str(old)): str(new) for old, new in renames.items()}).dropna()
        mapped = mapped.mask(mapped.index.isin(new.index), new.astype("str"))
        used = set(mine.unique())
        if idle := [quote(old) for old in renames if spelling_key(str(old)) not in used]:
            who = "No source has" if source is None else f"{quote(source)} has no"
            notes.append(f"{who} label {listing(idle)} to map.")
    # A cell that a file stores as a number stays one, so that it keeps its one reading.
    changed = mapped != as_written(column)
    return mapped if column.dtype == "str" else column.astype(object).mask(changed, mapped), notes


def parse_label_map(text: str) -> dict[str, str]:
    """Read 'OLD=NEW,OLD=NEW'. A backslash protects the next character, and <= and >= need none."""
    pairs = [[""]]
    for piece in re.findall(r"\\.|[<>]=|.", text, re.DOTALL):
        if piece == ",":
            pairs.append([""])
        elif piece == "=":
            pairs[-1].append("")
        else:
            pairs[-1][-1] += piece[1:] if piece[0] == "\\" else piece
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(
            f"{quote(text)} is not a map of labels. Write OLD=NEW, with commas between pairs, as "
            "in 'Y=yes,N=no'. Put a backslash before a comma or an equals sign inside a label."
        )
    return {old.strip(): new.strip() for old, new in pairs}
