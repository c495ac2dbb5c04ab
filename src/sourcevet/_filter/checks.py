"""Refuse, with the cure, a table that cannot be audited."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._filter.census import Census
from sourcevet._table.task import MOST_CLASSES, TaskName, task_from_counts
from sourcevet._wording import count, listing, quote

MOST_SOURCES = 1_000_000


def ordered(values: pd.Index) -> tuple[Any, ...]:
    """Sorted, with numbers before text where the two are mixed."""
    try:
        return tuple(values.sort_values().tolist())
    except TypeError:
        return tuple(sorted(values.tolist(), key=str))


def trusted_sources(census: Census, trusted: Sequence[Hashable]) -> NDArray[np.bool_]:
    """Which sources are trusted, once it is clear that there are enough to compare."""
    names = census.sources.index
    if not census.given_rows:
        raise InputError("The table is empty (0 samples). Pass rows from at least three sources.")
    if not len(names):
        raise InputError("No row has both a label and a source id. Check those two columns.")
    known = set(names.tolist()) if trusted else set()
    for name in trusted:
        if name not in known:
            spelled = {str(each): each for each in known}
            close = get_close_matches(str(name), list(spelled)[:10_000], 1)
            hint = (
                f"Did you mean {spelled[close[0]]!r}?" if close else f"They are {listing(names)}."
            )
            raise InputError(f"The trusted source {name!r} is not among the sources. {hint}")
    if len(names) < (2 if trusted else 3):
        raise InputError(
            f"There {'is' if len(names) == 1 else 'are'} only {count(len(names), 'source')} "
            f"({listing(names)}), and a majority needs at least three. Add sources, or, with two, "
            "name the one that you know to be good (trusted= or --trust)."
        )
    if len(names) > MOST_SOURCES:
        raise InputError(
            f"There are {len(names):,} sources, and the limit is {MOST_SOURCES:,}. "
            "Check that the source column is not a row id, or group the sources."
        )
    return np.asarray(names.isin(list(trusted)))


def trusted_agree(names: pd.Index, trusted: NDArray[np.bool_], doubted: NDArray[np.bool_]) -> None:
    if trusted.sum() > 1 and 2 * doubted.sum() >= trusted.sum():
        raise InputError(
            f"The trusted sources contradict each other: {listing(names[doubted])} against the "
            "rest. Trust only those that you are sure of."
        )


def task_of(census: Census, asked: str, categorical: bool) -> tuple[TaskName, str]:
    labels, rows = census.labels, census.sources["rows"].sum()
    task, reason = task_from_counts(labels, asked)
    if categorical and asked == "auto":
        task, reason = "classification", "the labels are categorical"
    if len(labels) < 2:
        raise InputError(
            f"Every label is {quote(labels.index[0])}: with one class, no source can contradict "
            "another. Check the label column, or add rows of another class."
        )
    if task == "classification" and (len(labels) > MOST_CLASSES or len(labels) > max(50, rows / 2)):
        many = f"more than {MOST_CLASSES:,}" if len(labels) > MOST_CLASSES else f"{len(labels):,}"
        raise InputError(
            f"The labels take {many} values in {count(rows, 'row')}, too many to be classes. Check "
            "the label column; if it holds quantities, make them numbers and use the task "
            "'regression'."
        )
    return task, reason
