"""Decide whether the labels are classes or quantities."""

from __future__ import annotations

import numpy as np
import pandas as pd
from pandas.api import types

from sourcevet._errors import InputError
from sourcevet._task_list import TASK_LIST
from sourcevet._wording import quote

MOST_CLASSES, MOST_GRADES = 10_000, 101
A_SCALE = "the labels are whole numbers, and answers that differ are mostly close"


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


def scale_task(task: str, y: pd.Series, sources: pd.Series, items: pd.Series | None) -> str:
    """The `task`, unless answers to shared items show its classes to be steps of a scale.

    Most sources must err mostly by a step, or a tenth of the scale, and all along it.
    """
    if task != "classification" or items is None or y.dtype.kind not in "iuf":
        return task
    rows = pd.DataFrame({"y": y, "source": sources, "item": items}).dropna()
    steps, code = np.unique(rows["y"].to_numpy(float), return_inverse=True)
    if not 4 <= len(steps) <= 10 * MOST_GRADES or (steps % 1).any():
        return task
    by_item = pd.Series(code).groupby(pd.factorize(rows["item"])[0])
    middle, pair = by_item.transform("median"), by_item.transform("size") == 2
    other = np.where(pair, 2 * middle - code, np.floor(middle)).astype(int)
    reach, wrong, shares = max(1, len(steps) // 10), code != other, np.bincount(code) / len(code)
    near = wrong & (np.abs(code - other) <= reach)
    # By the lower of two answers: how often they are near, and how often they would be by chance.
    seen = np.bincount(np.minimum(code, other)[near], minlength=len(steps))
    above = np.convolve(shares, np.ones(reach))[reach:]
    chance = 2 * shares[:-1] * above / (1 - shares @ shares)
    each = pd.Series(near[wrong]).groupby(rows["source"].to_numpy()[wrong]).mean()
    enough = near.sum() > chance.sum() * wrong.sum() + 1.5 * np.sqrt(wrong.sum())
    throughout = reach > 1 or (seen[:-1] > wrong.sum() * chance / 2 - 1).all()
    if not (enough and throughout and each.median() > (1 + chance.sum()) / 2):
        return task
    return "ordinal" if len(steps) <= 20 else "regression"
