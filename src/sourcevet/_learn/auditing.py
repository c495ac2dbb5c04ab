"""Audit the rows that are not held out, and let nothing about the others reach the audit."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._audit import vet
from sourcevet._errors import InputError, option
from sourcevet._learn.holdout import Holdout
from sourcevet._learn.wrapping import take_as_given
from sourcevet._result import Audit, NoMajorityError
from sourcevet._table.rows import Rows
from sourcevet._wording import listing


def audit_shown(
    X: Any,
    y: Any,
    rows: Rows,
    holdout: Holdout,
    *,
    trusted: list[Hashable],
    gold: Any,
    **options: Any,
) -> Audit:
    """`rows` are `X` and `y` as they were read. The result speaks of all of them."""
    shown = rows
    if holdout.hidden.any():
        positions = np.flatnonzero(~holdout.hidden)
        X, shown = take_as_given(X, positions), rows.take(positions)
        trusted = _still_seen(trusted, rows, shown)
        if hasattr(gold, "items") and rows.items is not None:
            hidden = set(rows.items[holdout.hidden].dropna())
            gold = {item: label for item, label in gold.items() if item not in hidden} or None
    labels = shown.y
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):  # it may order the grades
        labels = labels.astype(y.dtype)
    try:
        found = vet(
            *(X, labels, shown.sources, shown.items, trusted or None),
            gold=gold,
            times=shown.times,
            **options,
        )
    except NoMajorityError as error:
        raise NoMajorityError(holdout.restore(error.audit, rows)) from None
    return holdout.restore(found, rows)


def _still_seen(trusted: list[Hashable], rows: Rows, shown: Rows) -> list[Hashable]:
    gone = set(rows.sources[rows.usable].unique()) - set(shown.sources[shown.usable].unique())
    seen = [source for source in trusted if source not in gone]
    if trusted and not seen:
        raise InputError(
            f"Every row of {listing(trusted)} was held out, so no trusted source is left to audit "
            f"by. Lower {option('certify')}, or trust a larger source."
        )
    return seen
