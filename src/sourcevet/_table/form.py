"""Remember the form in which X was given, so that the user's own code gets rows in that form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.rows import Features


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

    @classmethod
    def of(cls, given: Any, features: Features) -> Form:
        """`features` is what `as_features` made of `given`."""
        if isinstance(given, pd.DataFrame):
            return cls(given.columns)
        if not isinstance(features, pd.DataFrame):
            return cls(None)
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
            return X.to_numpy()
        table = X.set_axis(self.columns, axis="columns")
        return table.iloc[:, 0] if self.flat else table
