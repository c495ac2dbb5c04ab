"""Read the column of labels: spell them one way, and tell classes from amounts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._table.task import MOST_CLASSES, decide_task, task_from_counts
from sourcevet._wording import count, listing, quote
from sourcevet.files._cells import (
    MISSING,
    distinct,
    is_among,
    matches,
    spell,
)
from sourcevet.files._features import carries, stray_note, strays
from sourcevet.files._habits import Context
from sourcevet.files._numbers import Numbers
from sourcevet.files._spellings import spelling_key, unify

MOST_SPELLINGS = 3 * MOST_CLASSES


class Labels(NamedTuple):
    y: pd.Series
    task: str
    reason: str
    notes: list[str]


def are_amounts(numbers: Numbers, task: str, context: Context) -> bool:
    """Whether the labels call for regression."""
    read = ~np.isnan(numbers.values)
    numeric = carries(read, strays(numbers.column, read), context, numbers.values)
    if task == "classification" or not (numeric or (task == "regression" and read.any())):
        return False
    return _task(pd.Series(numbers.values), task, context)[0] == "regression"


def read_amounts(
    column: pd.Series, values: NDArray[np.float64], sources: pd.Series, task: str, context: Context
) -> Labels:
    read = ~np.isnan(values)
    stray = strays(column, read)
    good, bad = np.bincount(context.sources, read), np.bincount(context.sources, stray)
    if len(rows := np.flatnonzero(stray & ((bad > good) & (bad >= 5))[context.sources])):
        raise InputError(
            f"The labels are numbers, but most of those of {quote(sources.iloc[rows[0]])} are not, "
            f"such as {quote(spell(column.iloc[rows[0]]))} at {context.stack.place(rows[0])}. "
            "Mend them, or give them numbers with --map-labels 'OLD=NEW,...'."
        )
    y = pd.Series(values, name=column.name)
    return Labels(y, *decide_task(y.dropna(), task), stray_note(column, stray, "number", context))


def read_classes(column: pd.Series, task: str, context: Context) -> Labels:
    """Classes are numbers if every one is a whole number, and text otherwise."""
    codes, text = distinct(column)
    if len(text) > MOST_SPELLINGS:
        raise _too_many(column)
    y, changes = unify(column, context.sources, weights=context.weights)
    classes = y.dropna().drop_duplicates()
    if classes.empty:
        raise InputError(f"Column {quote(column.name)} holds no labels. Check --label.")
    if len(classes) > MOST_CLASSES:
        raise _too_many(column)
    if matches(classes, r"[-+]?(0|[1-9]\d{0,14})(\.0*|,0{1,2})?").all():
        whole = {each: int(spelling_key(each)) for each in classes}
        y = y.map(whole).astype("Int64" if y.hasnans else "int64")
        changes = []
    notes = []
    if changes:
        pairs = listing(f"{quote(old)} as {quote(new)}" for old, new in changes)
        notes.append(f"Labels that differ only in spelling are one: read {pairs}.")
    if (marks := is_among(text, MISSING) & (text != "").to_numpy()).any():
        rows = int(context.times[marks[codes]].sum())
        notes.append(
            f"Read the label {listing(map(quote, text[marks]))} as missing, in "
            f"{count(rows, 'row')}. If it is a class, name it with --map-labels."
        )
    return Labels(y, *_task(y, task, context), notes)


def _task(y: pd.Series, task: str, context: Context) -> tuple[str, str]:
    if context.weights is None:
        return decide_task(y.dropna(), task)
    return task_from_counts(pd.Series(context.weights).groupby(y).sum(), task)


def _too_many(column: pd.Series) -> InputError:
    return InputError(
        f"Column {quote(column.name)} has more than the limit of {MOST_CLASSES:,} classes. "
        "Check --label, or add --task regression if the labels are amounts."
    )
