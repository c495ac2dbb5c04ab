"""Read the column of labels: spell them one way, and tell classes, amounts and sets of tags."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sourcevet._errors import InputError, option
from sourcevet._table.cells import distinct, matches, spell, spelling_key
from sourcevet._table.kinds import sources_agree
from sourcevet._table.labels import LabelDoubt, as_tags, has_tags, no_labels
from sourcevet._table.notation import Reading, read_numbers
from sourcevet._table.task import MOST_CLASSES, task_from_counts
from sourcevet._wording import count, listing, quote
from sourcevet.files._habits import Context
from sourcevet.files._label_maps import LabelMap, map_labels
from sourcevet.files._spellings import unify
from sourcevet.files._vocabulary import check_vocabulary

MOST_SPELLINGS = 3 * MOST_CLASSES
_WHOLE = r"[-+]?(0|[1-9]\d{0,14})(\.0*|,0{1,2})?"


class Labels(NamedTuple):
    y: pd.Series | None
    task: str
    reason: str
    notes: list[str]


def read_labels(
    column: pd.Series,
    sources: pd.Series,
    context: Context,
    task: str = "auto",
    everywhere: LabelMap | None = None,
    within: Mapping[str, LabelMap] | None = None,
    as_given: bool = False,
) -> Labels:
    """Rename labels `everywhere` and `within` single sources, and read them for the `task`.

    A label that a map names as new is a class, whatever it looks like. So is any that is
    `as_given`, and sources may then use different sets of labels.
    """
    everywhere, within = everywhere or {}, within or {}
    column = as_tags(column, task)
    if has_tags(column):
        return _tag_sets(column, sources, context, task, everywhere, within)
    column, notes = map_labels(column, sources, everywhere, within)
    declared = [new for each in (everywhere, *within.values()) for new in each.values() if new]
    reader = _Reader(column, sources, context, task, as_given, declared)
    try:
        labels = reader.amounts() or reader.classes()
    except LabelDoubt as doubt:
        label = str(doubt.label)
        raise InputError(
            f"Column {quote(column.name)}: {doubt.question} Add "
            f"{option('map_labels', {label: label})} if it is a class, or "
            f"{option('map_labels', {label: ''})} if it is not."
        ) from None
    return labels._replace(notes=notes + labels.notes)


@dataclass(frozen=True, eq=False)
class _Reader:
    column: pd.Series
    sources: pd.Series
    context: Context
    task: str
    as_given: bool
    declared: Collection[str]

    def amounts(self) -> Labels | None:
        """The labels as amounts or grades, if that is what they are."""
        if self.task == "classification":
            return None
        numbers = read_numbers(self.column, self.context.writers)
        asked = self.task in ("regression", "ordinal")
        if not (asked or sources_agree(numbers, self.context.sources)):
            return None
        y = pd.Series(numbers.values, name=self.column.name)
        try:
            y, notes = self._without_stand_ins(y)
        except LabelDoubt:
            if asked:
                raise
            return None
        if self.task == "ordinal":
            task, reason = "ordinal", "as requested"
            y = y if (y.dropna() % 1).any() else _whole(y)
        else:
            task, reason = task_from_counts(y.value_counts(sort=False), self.task)
        if task == "classification":
            return None
        self._check_numbers(numbers)
        return Labels(y, task, reason, numbers.notes() + notes)

    def classes(self) -> Labels:
        """Classes are numbers if every one is a whole number, and text otherwise."""
        name = quote(self.column.name)
        if len(distinct(self.column)[1]) > MOST_SPELLINGS:
            raise _too_many(name)
        written, changes = unify(self.column, self.context.sources, missing={""})
        try:
            y, notes = self._without_stand_ins(written)
        except LabelDoubt as doubt:
            users = self.sources[written == doubt.label].nunique()
            if users < self.sources.nunique() / 2:  # rather a few sources' own coding
                check_vocabulary(written, self.sources, strict=not self.as_given)
            raise
        classes = y.dropna().drop_duplicates()
        if classes.empty:
            raise InputError(f"Column {name} holds no labels. Check {option('label')}.")
        if len(classes) > MOST_CLASSES:
            raise _too_many(name)
        if matches(classes, _WHOLE).all():
            y = _whole(y.map({each: int(spelling_key(each)) for each in classes}))
        elif kept := [pair for pair in changes if pair[1] in set(classes)]:
            notes.insert(0, _respelled(kept))
        task, reason = task_from_counts(y.value_counts(sort=False), self.task)
        notes += check_vocabulary(y, self.sources, strict=not self.as_given)
        return Labels(y, task, reason, notes)

    def _without_stand_ins(self, y: pd.Series) -> tuple[pd.Series, list[str]]:
        counts = y.value_counts(sort=False)
        if not (found := no_labels(counts, self.task, self.as_given, self.declared)):
            return y, []
        names = [spell(each) for each in found]
        return y.mask(y.isin(found)), [
            f"Read the label {listing(map(quote, names))} as missing, in "
            f"{count(int(counts.loc[found].sum()), 'row')}. To keep one, add "
            f"{option('map_labels', {names[0]: names[0]})}."
        ]

    def _check_numbers(self, numbers: Reading) -> None:
        """A stray word costs its row. A source that writes words has another coding."""
        codes, stray = self.context.sources, numbers.stray
        good, bad = np.bincount(codes, numbers.read), np.bincount(codes, stray)
        wordy = stray & ((bad > good) & ((bad >= 5) | (good.sum() == 0)))[codes]
        if wordy.any():
            cure = option("map_labels", {"low": 1, "high": 2})
            raise InputError(
                f"The labels must be numbers in one unit, but most of those of "
                f"{quote(self.sources.iloc[wordy.argmax()])} are not, such as "
                f"{self.context.writers.cell(self.column, wordy)}. Mend them, or give each its "
                f"number, as in {cure}."
            )
        if not numbers.read.any():
            raise InputError(f"Column {quote(self.column.name)} holds no labels.")


def _tag_sets(
    column: pd.Series,
    sources: pd.Series,
    context: Context,
    task: str,
    everywhere: LabelMap,
    within: Mapping[str, LabelMap],
) -> Labels:
    """Map and respell the tags. That is done once for each set that a source uses."""
    sets = pd.factorize(column, use_na_sentinel=False)[0]
    codes = pd.factorize(sets * (context.sources.max() + 1) + context.sources)[0]
    first = np.unique(codes, return_index=True)[1]
    # An empty set stays as a missing tag, so that its source is still known to the maps.
    tags = column.iloc[first].reset_index(drop=True).explode()
    pair = tags.index.to_numpy()
    owners = sources.iloc[first[pair]].reset_index(drop=True)
    tags, notes = map_labels(tags.reset_index(drop=True), owners, everywhere, within)
    weights = np.bincount(codes)[pair]
    tags, changes = unify(tags, context.sources[first[pair]], (), weights, missing={""})
    names = tags.dropna().drop_duplicates()
    if len(names) > MOST_CLASSES:
        raise _too_many(quote(column.name))
    meaning = (lambda tag: int(spelling_key(tag))) if matches(names, _WHOLE).all() else str
    found: list[set[Any]] = [set() for _ in first]
    for at, tag in zip(pair[tags.notna()].tolist(), tags.dropna().tolist(), strict=True):
        found[at].add(meaning(tag))
    y = pd.Series([tuple(sorted(each)) for each in found], dtype=object, name=column.name)
    y = y.take(codes).reset_index(drop=True).where(column.notna().to_numpy(), None)
    reason = "as requested" if task == "multilabel" else "the labels are lists of tags"
    return Labels(y, "multilabel", reason, notes + ([_respelled(changes)] if changes else []))


def _whole(y: pd.Series) -> pd.Series:
    return y.astype("Int64" if y.hasnans else "int64")


def _respelled(changes: list[tuple[str, str]]) -> str:
    pairs = listing(f"{quote(old)} as {quote(new)}" for old, new in changes)
    return f"Labels that differ only in spelling are one: read {pairs}."


def _too_many(name: str) -> InputError:
    return InputError(
        f"Column {name} has more than the limit of {MOST_CLASSES:,} classes. Check "
        f"{option('label')}, or add {option('task', 'regression')} if the labels are amounts."
    )
