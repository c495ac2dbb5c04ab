"""Remember the form in which X was given, so that the user's own code gets rows in that form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.rows import Features
from sourcevet._table.schema import Schema


def in_memory(X: Any) -> Any:
    """X, with a lazy Polars frame collected. Dask is refused, as it may not fit."""
    if hasattr(X, "__dask_graph__"):
        raise InputError(
            "Only `sourcevet.audit` takes Dask collections. Call .compute() on the table, or on a "
            "sample of it, first."
        )
    return X.collect() if hasattr(X, "collect") else X


@dataclass(frozen=True, eq=False)
class Form:
    """A table's `columns`, or None for an array. `flat` is one column alone, such as of texts."""

    columns: pd.Index | None
    flat: bool = False
    shape: tuple[int, ...] = (-1,)  # of one row of an array

    @classmethod
    def of(cls, given: Any, features: Features) -> Form:
        """`features` is what `as_features` made of `given`."""
        if isinstance(given, pd.DataFrame):
            return cls(given.columns)
        if not isinstance(features, pd.DataFrame):
            return cls(None)
        if getattr(given, "ndim", 2) > 2:
            return cls(None, shape=given.shape[1:])
        if isinstance(given, list | tuple):
            flat = not any(map(pd.api.types.is_list_like, given[:1]))
        else:
            flat = len(getattr(given, "shape", ())) == 1
        return cls(features.columns if flat or hasattr(given, "columns") else None, flat)

    @property
    def names(self) -> list[str]:
        """What scikit-learn takes for feature names: those of a table, if they are all text."""
        names = [] if self.columns is None or self.flat else list(self.columns)
        return names if all(isinstance(name, str) for name in names) else []

    def restore(self, X: Features) -> Any:
        """As a sparse or NumPy array, or a pandas frame or series, whichever is nearest."""
        if not isinstance(X, pd.DataFrame):
            return X
        if self.columns is None:
            return X.to_numpy().reshape(len(X), *self.shape) if X.size else X.to_numpy()
        table = X.set_axis(self.columns, axis="columns")
        return table.iloc[:, 0] if self.flat else table


@dataclass(frozen=True, eq=False)
class Blanks:
    """Sets the columns that would mislead any model to one value, in whatever form X has.

    The user's estimator may count on every column being there, so none is taken away. `cells`
    holds that value, in the column's own type, by the column's position.
    """

    cells: dict[int, pd.Series]

    @classmethod
    def of(cls, X: Features, schema: Schema) -> Blanks:
        cells = {}
        for name in schema.leaks:
            cell = X[name].iloc[[X[name].notna().argmax()]]
            if cell.dtype.kind in "fiu":  # small for a solver, and safe in a logarithm
                cell = pd.Series([1], dtype=cell.dtype, name=name)
            cells[list(schema.kinds).index(name)] = cell
        return cls(cells)

    def __call__(self, X: Any) -> Any:
        if not self.cells:
            return X
        X = in_memory(X)
        if isinstance(X, list | tuple):
            return self(np.array(X, dtype=object)).tolist()
        if not isinstance(X, pd.DataFrame) and not hasattr(X, "to_pandas"):
            X = np.array(X)
            for at, cell in self.cells.items():
                if X.ndim == 2 and at < X.shape[1]:  # any other shape is the estimator's to refuse
                    X[:, at] = cell.iloc[0]
            return X
        names = [str(name) for name in getattr(X, "column_names", X.columns)]
        for cell in self.cells.values():
            if cell.name in names:
                X = _with_column(X, names.index(cell.name), cell.repeat(len(X)))
        return X


def _with_column(table: Any, at: int, column: pd.Series) -> Any:
    if isinstance(table, pd.DataFrame):
        table = table.copy(deep=False)
        table.isetitem(at, column.array)
        return table
    if hasattr(table, "set_column"):
        import pyarrow

        return table.set_column(at, column.name, pyarrow.array(column))
    import polars

    return table.with_columns(polars.from_pandas(column))
