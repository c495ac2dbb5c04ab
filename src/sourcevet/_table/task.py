"""Decide whether the labels are classes or quantities."""

from __future__ import annotations

import numpy as np
import pandas as pd
from pandas.api import types

from sourcevet._errors import InputError
from sourcevet._task_list import TASK_LIST
from sourcevet._wording import quote

MOST_CLASSES, MOST_GRADES = 10_000, 101


def decide_task(y: pd.Series, task: str = "auto") -> tuple[str, str]:
    """The task, and the reason for it in a few words."""
    return task_from_counts(y.value_counts(sort=False), task)


def task_from_counts(counts: pd.Series, task: str = "auto") -> tuple[str, str]:
    """The same, from how often each label occurs."""
    if task not in ("auto", *TASK_LIST):
        known = ", ".join(map(quote, TASK_LIST))
        raise InputError(f"The task is {quote(task)}. Use 'auto' or one of {known}.")
    labels = counts.index
    numeric = types.is_numeric_dtype(labels) and not types.is_bool_dtype(labels)
    if task not in ("auto", "regression"):
        return task, "as requested"
    if task == "regression":
        words = labels[pd.to_numeric(labels.astype(object), errors="coerce").isna()]
        if len(words):
            raise InputError(
                f"Regression needs numbers as labels, but one is {quote(words[0])}. "
                "Correct it, or use the task 'classification'."
            )
        return "regression", "as requested"
    if not numeric:
        return "classification", "the labels are not numbers"
    # A few stray values from one source must not change the task for all.
    ordered = counts.sort_values(ascending=False)
    usual = ordered.index[ordered.cumsum() - ordered < 0.95 * ordered.sum()].to_numpy(float)
    values = labels.to_numpy(float)
    if len(values) <= 2 or (len(values) <= 20 and (usual == np.round(usual)).all()):
        return "classification", f"the labels take only {len(values)} values"
    if (values != np.round(values)).any():
        return "regression", "the labels have fractions"
    gapless = values.min() in (0, 1) and np.ptp(values) + 1 == len(values) <= MOST_CLASSES
    if gapless and counts.min() >= max(2, counts.mean() / 10):
        return "classification", "the labels are codes from 0 or 1, with no gap and none rare"
    return "regression", "the labels are whole numbers with more than 20 values"
