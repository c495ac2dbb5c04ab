"""Read a data frame's cells as the training rows were read, and warn of any that cannot be."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence

import pandas as pd
from pandas.api import types

from sourcevet._table.cells import respelling
from sourcevet._table.kinds import Kind, as_text, read_column
from sourcevet._table.notation import Notation


def learn_cells(
    X: pd.DataFrame, kinds: Mapping[str, Kind]
) -> tuple[pd.DataFrame, dict[str, Notation]]:
    """X with numbers and dates in place of their text, and how each such column was written."""
    return _read(X, {name: kind for name, kind in kinds.items() if kind in ("number", "date")}, {})


def read_cells(
    X: pd.DataFrame, kinds: Mapping[str, Kind], notations: Mapping[str, Notation]
) -> pd.DataFrame:
    """X with numbers and dates in place of their text, read by the learned `notations`."""
    types_of = dict(zip(X.columns, X.dtypes, strict=True))

    def is_ready(name: str) -> bool:
        if kinds[name] == "date":
            return types_of[name].kind == "M"
        scaled = name in notations and notations[name].scales  # 45 may be 45%, or 45k
        return kinds[name] != "number" or (types.is_numeric_dtype(types_of[name]) and not scaled)

    return _read(X, {name: kinds[name] for name in kinds if not is_ready(name)}, notations)[0]


def _read(
    X: pd.DataFrame, kinds: Mapping[str, Kind], learned: Mapping[str, Notation]
) -> tuple[pd.DataFrame, dict[str, Notation]]:
    columns, notations = {}, {}
    for name, kind in kinds.items():
        reading = read_column(X[name], kind, learned=learned.get(name)).reading
        assert reading is not None  # these are numbers or dates
        for note in reading.notes(strict=name in learned):
            warnings.warn(note, stacklevel=2)
        notations[name] = reading.notation
        if learned or reading.values.dtype != X[name].dtype:
            columns[name] = reading.values
    if not columns:
        return X, notations
    others = X.drop(columns=list(columns))
    return pd.concat([others, pd.DataFrame(columns, X.index)], axis=1)[X.columns], notations


def respelled(X: pd.DataFrame, levels: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """X with 'RED ' as the known level 'red'."""
    changed = {}
    for name, known in levels.items():
        text = as_text(X[name])
        if unknown := set(text.dropna().unique().tolist()).difference(known):
            meant = dict(zip(unknown, map(respelling(known), unknown), strict=True))
            if any(meant.values()):
                changed[name] = text.map(meant).astype("str").fillna(text)
    return X.assign(**changed) if changed else X
