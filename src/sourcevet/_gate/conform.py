"""Put new rows in the accepted rows' terms: their columns, types and spellings of labels."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._gate.accepted import Accepted
from sourcevet._table.cells import MISSING, is_number, respelling, spell, spelling_key
from sourcevet._table.kinds import as_days, as_number
from sourcevet._table.labels import LabelDoubt, as_tags, no_labels
from sourcevet._table.rows import Features, Rows


def absent_columns(new: Rows, accepted: Accepted) -> list[str]:
    """Those that the accepted rows have and use, or that identify them."""
    old, roles = accepted.whole.X, accepted.schema.roles
    if not isinstance(old, pd.DataFrame) or not isinstance(new.X, pd.DataFrame):
        if type(old) is not type(new.X) or old.shape[1] != new.X.shape[1]:
            raise InputError(
                "Sparse features have no names, so the new and the accepted must both be sparse, "
                f"and of one width. They have {new.X.shape[1]:,} and {old.shape[1]:,} columns."
            )
        return []
    needless = ("column_ignored", "column_empty")
    return [name for name in old if name not in new.X and roles.get(name) not in needless]


def conformed(new: Rows, accepted: Accepted) -> Rows:
    """An absent column is empty. A label that the accepted rows lack stays as it is."""
    return replace(new, X=_features(new.X, accepted), y=_labels(new.y, accepted))


def _features(X: Features, accepted: Accepted) -> Features:
    old, kinds = accepted.whole.X, accepted.schema.kinds
    if not isinstance(X, pd.DataFrame):
        return X
    X, changed = X.reindex(columns=old.columns), {}
    for name, dtype in old.dtypes.items():
        if X[name].dtype == dtype:
            continue
        if kinds[name] == "number" and dtype.kind in "fiub":
            changed[name] = as_number(X[name])
        elif kinds[name] == "date" and dtype.kind == "M":
            changed[name] = pd.to_datetime((as_days(X[name]) * 86_400_000).round(), unit="ms")
    return X.assign(**changed)


def _labels(y: pd.Series, accepted: Accepted) -> pd.Series:
    if accepted.task is None:
        return y
    classes = accepted.labels.tolist()
    known = respelling(classes)

    def respelled(label: Any) -> Any:
        meant = known(label)
        return label if meant is None and spelling_key(spell(label)) not in MISSING else meant

    def tags(held: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(tag for tag in map(respelled, held) if tag is not None)

    if accepted.task == "regression":
        y = pd.Series(as_number(y))
        y = y.mask(np.isinf(y))
    else:
        many = accepted.task == "multilabel"
        codes, values = pd.factorize(as_tags(y, accepted.task) if y.notna().any() else y)
        read = [*map(tags if many else respelled, values.tolist()), None]
        y = pd.Series(np.fromiter(read, object, len(read))[codes])
        if many:
            return y
    # Codes such as -999 show beside the accepted labels, however few the new ones are.
    counts = pd.concat([accepted.sample.y.astype(y.dtype), y]).value_counts(sort=False)
    counts = counts.set_axis(counts.index.infer_objects())
    with suppress(LabelDoubt):
        if accepted.task == "regression" or is_number(counts.index.to_series()):
            y = y.mask(y.isin(no_labels(counts, accepted.task, classes=classes)))
    return y
