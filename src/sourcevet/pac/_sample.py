"""The paper's S_1, ..., S_N: the usable rows, with sources, classes and values numbered."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from sourcevet._errors import InputError
from sourcevet._table.form import Form, in_memory
from sourcevet._table.kinds import Kind, as_days, as_number, as_text, column_kinds
from sourcevet._table.rows import Features, Rows, as_features, as_rows
from sourcevet._table.schema import Schema
from sourcevet._wording import listing, quote


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows with their source numbers, which index `ids`, and class numbers, which index `classes`.

    Both are numbered in order of appearance, so that renaming either changes nothing.
    """

    rows: Rows
    source: NDArray[np.intp]
    ids: tuple[Hashable, ...]
    label: NDArray[np.intp]
    classes: tuple[Any, ...]
    schema: Schema
    form: Form

    @classmethod
    def of(cls, rows: Rows, given: Any, schema: Schema | None = None) -> Sample:
        """The usable `rows`, whose features the user passed as `given`."""
        if not rows.usable.any():
            raise InputError("No row has both a label and a source. Check `y` and `sources`.")
        if not rows.usable.all():
            rows = rows.take(rows.usable)
        source, ids = pd.factorize(rows.sources)
        label, classes = pd.factorize(rows.y)
        return cls(
            rows,
            source,
            tuple(ids.tolist()),
            label,
            tuple(classes.tolist()),
            schema or Schema(column_kinds(rows.X)),
            Form.of(given, rows.X),
        )

    @classmethod
    def of_pair(cls, first: tuple[Any, Any], second: tuple[Any, Any]) -> Sample:
        if not all(isinstance(each, tuple | list) and len(each) == 2 for each in (first, second)):
            raise InputError("Pass each of the two samples as a pair (X, y).")
        first, second = ((in_memory(X), y) for X, y in (first, second))
        one, two = (
            as_rows(X, y, np.full(as_features(X).shape[0], number))
            for number, (X, y) in enumerate([first, second])
        )
        if not all(len(rows) and rows.usable.all() for rows in (one, two)):
            raise InputError("Each of the two samples needs rows, and a label for every row.")
        y = pd.concat([one.y, two.y], ignore_index=True)
        sources = pd.concat([one.sources, two.sources], ignore_index=True)
        both = cls.of(Rows(_stacked(one.X, two.X), y, sources), first[0])
        # Rules can give the other class, even where neither sample happens to hold it.
        return replace(both, classes=(*both.classes, None)) if len(both.classes) == 1 else both

    def __len__(self) -> int:
        return len(self.source)

    @property
    def kinds(self) -> Mapping[str, Kind]:
        return self.schema.kinds

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """The rows of each source: m_1, ..., m_N."""
        return np.bincount(self.source, minlength=len(self.ids))

    @cached_property
    def positions(self) -> list[NDArray[np.intp]]:
        """Where each source's rows lie."""
        return np.split(np.argsort(self.source, kind="stable"), self.sizes.cumsum()[:-1])

    @cached_property
    def X(self) -> Any:
        """The features for users' own predictors, in the form that they gave."""
        return self.form.restore(self.rows.X)

    @cached_property
    def ranks(self) -> dict[str, NDArray[np.int32]]:
        """For each number, date and category column, each row's rank from 1; 0 where missing."""
        X = self.rows.X
        if isinstance(X, pd.DataFrame):
            return {name: _ranks(read(X, name, kind)) for name, kind in self.splittable.items()}
        by_column = X.tocsc()
        return {name: _ranks(read(by_column, name, "number")) for name in self.splittable}

    @cached_property
    def splittable(self) -> dict[str, Kind]:
        if not isinstance(self.rows.X, pd.DataFrame):
            return {f"x{column}": "number" for column in range(self.rows.X.shape[1])}
        return {name: k for name, k in self.kinds.items() if k in ("number", "date", "category")}

    def only(self, members: ArrayLike) -> Sample:
        """The rows of some sources, which are renumbered in the order given."""
        members = np.asarray(members)
        rows = np.concatenate([self.positions[member] for member in members])
        return replace(
            self,
            rows=self.rows.take(rows),
            source=np.repeat(np.arange(len(members)), self.sizes[members]),
            ids=tuple(self.ids[member] for member in members),
            label=self.label[rows],
        )

    def weights(self, shares: ArrayLike) -> NDArray[np.float64]:
        """Each source's share, spread evenly over its rows."""
        return (np.asarray(shares, dtype=np.float64) / self.sizes)[self.source]

    def means(self, values: NDArray) -> NDArray[np.float64]:
        """The mean of `values` over each source's rows."""
        return np.bincount(self.source, values, len(self.ids)) / self.sizes


def read(X: Any, name: str, kind: Kind) -> pd.Series:
    """One column: text for a category, and otherwise floats that are finite or missing."""
    if isinstance(X, pd.DataFrame) and name in X.columns:
        column = X[name]
    elif sparse.issparse(X) and name[1:].isdecimal() and int(name[1:]) < X.shape[1]:
        column = pd.Series(X[:, [int(name[1:])]].toarray().ravel())
    else:
        raise InputError(f"The rule reads the column {quote(name)}, which is missing. Add it.")
    if kind == "category":
        return as_text(column)
    values = as_days(column) if kind == "date" else as_number(column)
    return pd.Series(np.where(np.isfinite(values), values, np.nan), copy=False)


def _ranks(column: pd.Series) -> NDArray[np.int32]:
    if not pd.api.types.is_float_dtype(column):
        return (pd.factorize(column)[0] + 1).astype(np.int32)
    # Sorting is several times faster without NaN.
    values = np.nan_to_num(column.to_numpy(), nan=-np.inf)
    distinct, ranks = np.unique(values, return_inverse=True)
    return (ranks + np.isfinite(distinct[0])).astype(np.int32)


def _stacked(one: Features, two: Features) -> Features:
    if isinstance(one, pd.DataFrame) and isinstance(two, pd.DataFrame):
        if odd := sorted(set(one.columns) ^ set(two.columns)):
            raise InputError(f"Only one of the samples has {listing(odd)}. Give both the same.")
        return pd.concat([one, two], ignore_index=True)
    if one.shape[1] != two.shape[1]:
        raise InputError(
            f"The samples have {one.shape[1]:,} and {two.shape[1]:,} columns. Give both the same."
        )
    return sparse.vstack([sparse.csr_array(one), sparse.csr_array(two)], format="csr")
