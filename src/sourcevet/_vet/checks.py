"""Refuse, with the cure, a table that cannot be audited."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError, option
from sourcevet._table.census import Census
from sourcevet._table.task import MOST_CLASSES, MOST_GRADES, task_from_counts
from sourcevet._tasks import TASKS
from sourcevet._wording import closest, count, listing, quote

MOST_SOURCES = 1_000_000


def ordered(values: pd.Index) -> tuple[Any, ...]:
    """Sorted, with numbers before text where the two are mixed."""
    try:
        return tuple(values.sort_values().tolist())
    except TypeError:
        return tuple(sorted(values.tolist(), key=str))


def trusted_sources(census: Census, trusted: Sequence[Hashable], items: bool) -> NDArray[np.bool_]:
    """Which sources are trusted, once it is clear that there are any to compare."""
    names = census.sources.index
    if not census.given_rows:
        raise InputError("The table is empty (0 samples). Pass rows from at least three sources.")
    if not len(names):
        raise InputError("No row has both a label and a source id. Check those two columns.")
    known = set(names.tolist()) if trusted else set()
    for name in trusted:
        if name not in known:
            spelled = {str(each): each for each in known}
            close = closest(str(name), spelled)
            hint = f"Did you mean {spelled[close]!r}?" if close else f"They are {listing(names)}."
            raise InputError(f"The trusted source {name!r} is not among the sources. {hint}")
    if len(names) > MOST_SOURCES:
        raise InputError(
            f"There are {len(names):,} sources, and the limit is {MOST_SOURCES:,}. "
            "Check that the source column is not a row id, or group the sources."
        )
    marks = np.asarray(names.isin(list(trusted)))
    enough_sources(names, marks, items)
    return marks


def enough_sources(names: pd.Index, trusted: NDArray[np.bool_], shared: bool) -> None:
    if len(names) < (2 if shared or trusted.any() else 3):
        raise InputError(
            f"There {'is' if len(names) == 1 else 'are'} only {count(len(names), 'source')} "
            f"({listing(names)}), and a majority needs at least three. Add sources, or, with two, "
            f"name the one that you know to be good with {option('trusted')}."
        )


def something_to_go_by(found: bool, items: bool) -> None:
    if not found and not items:
        raise InputError(
            "There are no features to judge the labels by. Give some or, where sources label the "
            f"same things, name those with {option('items')}."
        )


def trusted_agree(names: pd.Index, trusted: NDArray[np.bool_], doubted: NDArray[np.bool_]) -> None:
    if trusted.sum() > 1 and 2 * doubted.sum() >= trusted.sum():
        raise InputError(
            f"The trusted sources contradict each other: {listing(names[doubted])} against the "
            "rest. Trust only those that you are sure of."
        )


def as_labelled(gold: pd.Series, labels: pd.Index, task: str) -> pd.Series:
    """Gold in the sources' own values, where 1.0 or True stands for their 1."""
    if task == "regression":
        if len(words := gold[pd.to_numeric(gold, errors="coerce").isna()]):
            raise InputError(
                f"Gold for amounts must be numbers, but one is {quote(words.iloc[0])}."
            )
        return gold
    if task == "multilabel" or not len(gold):
        return gold
    own = {label: label for label in labels.tolist()}
    return pd.Series([own.get(each, each) for each in gold.tolist()], gold.index)


def gold_is_used(gold: pd.Index, items: pd.Series | None, known: NDArray[np.intp]) -> None:
    if items is not None and len(gold) and (known < 0).all():
        raise InputError(
            f"No gold item ({listing(map(repr, gold), 3)}) is among the items "
            f"({listing(map(repr, items.dropna().unique().tolist()), 3)}). Write their ids alike."
        )


def task_of(
    census: Census, asked: str, order: pd.Index | None, gold: pd.Series
) -> tuple[Any, str, pd.Index]:
    """The task, the reason for it, and its labels in order, with those that only gold gives."""
    counts, rows = census.labels, census.sources["rows"].sum()
    task, reason = (asked, "as requested")
    if asked not in TASKS or asked == "regression":
        task, reason = task_from_counts(counts, asked)
    if order is not None and asked == "auto":
        task, reason = "classification", "the labels are categorical"
    gold = as_labelled(gold, counts.index, task)
    known = pd.Index((gold.explode() if task == "multilabel" else gold).dropna().unique())
    if len(known) and task != "regression" and not known.isin(counts.index).any():
        raise InputError(
            f"The gold labels ({listing(map(repr, known))}) are not among the sources' labels "
            f"({listing(map(repr, counts.index))}). Write them alike."
        )
    labels = counts.index.append(known.difference(counts.index)) if len(known) else counts.index
    if len(labels) < (1 if task == "multilabel" else 2):
        raise InputError(
            f"Every label is {quote(labels[0]) if len(labels) else 'empty'}: with one class, no "
            "source can contradict another. Check the label column, or add rows of another class."
        )
    most = {"classification": min(MOST_CLASSES, max(50, rows // 2)), "ordinal": MOST_GRADES}
    if len(labels) > most.get(task, np.inf):
        many = f"more than {MOST_CLASSES:,}" if len(labels) > MOST_CLASSES else f"{len(labels):,}"
        raise InputError(
            f"The labels take {many} values in {count(rows, 'row')}, too many to be classes. Check "
            "the label column; if it holds quantities, make them numbers and use "
            f"{option('task', 'regression')}."
        )
    if task == "ordinal" and order is not None:
        return task, reason, order[order.isin(labels)]
    if task == "ordinal" and not pd.api.types.is_numeric_dtype(labels.infer_objects()):
        raise InputError(
            f"Grades need an order, and {listing(map(quote, labels))} have none. Give them as "
            "numbers, or as an ordered pandas Categorical."
        )
    return task, reason, pd.Index(ordered(labels), tupleize_cols=False)
