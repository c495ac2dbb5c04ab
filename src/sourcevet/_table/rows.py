"""Validate the user's arrays, once, into the one shape that everything else reads."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._errors import InputError
from sourcevet._wording import count, listing

Features: TypeAlias = pd.DataFrame | sparse.csr_array


@dataclass(frozen=True)
class Rows:
    """Features, labels, source ids, item ids and times of equal length, matched by position."""

    X: Features
    y: pd.Series
    sources: pd.Series
    items: pd.Series | None = None
    times: pd.Series | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def usable(self) -> NDArray[np.bool_]:
        """The rows that have both a label and a source."""
        return (self.y.notna() & self.sources.notna()).to_numpy()

    @property
    def has_item(self) -> NDArray[np.bool_]:
        return np.zeros(len(self), bool) if self.items is None else self.items.notna().to_numpy()

    @property
    def columns(self) -> dict[str, pd.Series]:
        """All that was given beside the features, by the name of its field."""
        return {name: held for name, held in vars(self).items() if name != "X" and held is not None}

    def indexed(self, positions: pd.Index) -> Rows:
        """The same rows at other positions."""
        X = self.X.set_axis(positions) if isinstance(self.X, pd.DataFrame) else self.X
        return Rows(X, **{name: held.set_axis(positions) for name, held in self.columns.items()})

    def take(self, rows: NDArray | slice) -> Rows:
        return Rows(take(self.X, rows), **{n: held.iloc[rows] for n, held in self.columns.items()})


def take(X: Features, rows: NDArray | slice) -> Features:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def join(pieces: Sequence[Rows]) -> Rows:
    if len(pieces) == 1:
        return pieces[0]
    features = [piece.X for piece in pieces]
    frames = isinstance(features[0], pd.DataFrame)
    return Rows(
        pd.concat(features) if frames else sparse.vstack(features, format="csr"),
        **{name: pd.concat(getattr(piece, name) for piece in pieces) for name in pieces[0].columns},
    )


def width_of(X: Features) -> int:
    """How many values a row holds, on average."""
    return X.shape[1] if isinstance(X, pd.DataFrame) else X.nnz // max(1, X.shape[0])


def as_rows(X: Any, y: Any, sources: Any, items: Any = None, times: Any = None) -> Rows:
    """Accept NumPy, SciPy sparse, pandas, Polars or lists. Blank ids and labels become missing."""
    if sources is None:
        raise InputError("`sources` is missing. Pass the id of the source of each row.")
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    given = {"y": y, "sources": sources, "items": items, "times": times}
    columns = {name: as_column(held, name) for name, held in given.items() if held is not None}
    rows = Rows(pd.DataFrame(index=columns["y"].index) if X is None else as_features(X), **columns)
    first = "y" if X is None else "X"
    for name, column in columns.items():
        if len(column) != rows.X.shape[0]:
            raise InputError(
                f"{first} has {count(rows.X.shape[0], 'row')} but `{name}` has {len(column):,}. "
                f"Give `{name}` one value for each row of {first}, in the same order."
            )
    return rows


def as_features(X: Any) -> Features:
    """A data frame whose column names are text, or a CSR array. Dense values are not copied."""
    if sparse.issparse(X):
        if X.ndim != 2:
            raise InputError("X must have two dimensions. Reshape your data to rows by columns.")
        return sparse.csr_array(X)
    if hasattr(X, "collect"):  # a lazy Polars frame
        X = X.collect()
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, pd.Series):
        X = X.to_frame(name="x0" if X.name is None else X.name)
    if not isinstance(X, pd.DataFrame):
        X = _frame_from_array(X)
    names = pd.Index([str(name) for name in X.columns], dtype=object)
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()].unique())
        raise InputError(f"X has more than one column named {repeated}. Rename or drop one.")
    return X.set_axis(names, axis="columns").reset_index(drop=True)


def _frame_from_array(X: Any) -> pd.DataFrame:
    values = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if values.ndim == 1 and pd.api.types.infer_dtype(values) in ("string", "empty"):
        values = values[:, None]  # a list of documents
    if values.ndim > 2:  # images, or stretches of sound
        values = values.reshape(len(values), np.prod(values.shape[1:]))
    if values.ndim != 2:
        raise InputError(
            f"X must be a table of rows by columns, but its shape is {values.shape}. "
            "Reshape your data: for a single feature, pass X.reshape(-1, 1)."
        )
    names = [f"x{column}" for column in range(values.shape[1])]
    return pd.DataFrame(values, columns=names, copy=False).infer_objects()


def as_column(values: Any, name: str) -> pd.Series:
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if isinstance(values, Hashable) and not isinstance(values, tuple | range):
        values = np.asarray(values)
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else np.ravel(values)
    if getattr(values, "ndim", 1) != 1:
        raise InputError(
            f"`{name}` must be one column with a value for each row, but its shape is "
            f"{values.shape}. Pass the column itself, such as table['{name}']."
        )
    column = pd.Series(values, copy=False).reset_index(drop=True)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    column = column.infer_objects()
    if pd.api.types.is_float_dtype(column):
        infinite = np.isinf(column.to_numpy(float, na_value=np.nan))
        return column.mask(infinite) if infinite.any() else column
    if isinstance(column.dtype, pd.StringDtype):
        return column.mask(column.str.strip().eq("").fillna(False).astype(bool))
    if pd.api.types.is_string_dtype(column.dtype):  # objects of any type
        if any(isinstance(value, list | dict | set | np.ndarray) for value in column.iloc[:100]):
            if name in ("y", "gold"):  # sets of tags
                return column
            raise InputError(f"`{name}` holds lists. Give it a single value for each row.")
        blanks = [v for v in column.unique() if isinstance(v, str) and not v.strip()]
        return column.mask(column.isin(blanks)) if blanks else column
    return column
