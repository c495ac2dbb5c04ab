"""Automatic choices of columns, and writing to them in dense and sparse tables alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._errors import InputError
from sourcevet._table.kinds import as_number
from sourcevet._table.rows import Features
from sourcevet._wording import listing, quote, shorten
from sourcevet.adversaries._scene import Scene

TRIGGER_WORD = "zqxv"


class Region(NamedTuple):
    name: str
    inside: NDArray[np.bool_]


def common_region(scene: Scene, share: float) -> Region:
    """The range, category or word that holds nearest to `share` of the rows."""
    proper = (region for region in _regions(scene, share) if 0 < region.inside.mean() < 1)
    best = min(proper, key=lambda region: abs(region.inside.mean() - share), default=None)
    if best is None:
        raise InputError("No column varies, so there is no subgroup. Add a feature that does.")
    return best


def _regions(scene: Scene, share: float) -> Iterator[Region]:
    encoder, (dense, counts) = scene.encoder, scene.encoded
    for name, values in zip(encoder.dense_names, dense.T, strict=True):
        known = values[~np.isnan(values)]
        if not len(known):
            continue
        if name in encoder.levels:
            code = np.abs(np.bincount(known.astype(int)) / len(values) - share).argmin()
            level = encoder.levels[name][code]
            yield Region(f"where {shorten(name)} is {quote(level)}", values == code)
        else:
            cut = np.quantile(known, 1 - share, method="nearest")
            shown = f"{cut:g}" if scene.kinds[name] == "number" else np.datetime64(int(cut), "D")
            yield Region(f"where {shorten(name)} >= {shown}", values >= cut)
            yield Region(f"where {shorten(name)} > {shown}", values > cut)
    if counts.shape[1]:
        names = [f"x{column} is not 0" for column in encoder.sparse_columns] or [
            f"{shorten(name)} holds {quote(word)}"
            for name, words in encoder.words.items()
            for word in words
        ]
        best = int(np.abs((counts != 0).mean(axis=0) - share).argmin())
        yield Region(f"where {names[best]}", counts[:, [best]].toarray().ravel() != 0)


def rare_values(scene: Scene, columns: int) -> dict[str, Any]:
    """A value for each of a few columns, which as few clean rows hold as can be."""
    X = scene.rows.X
    if not isinstance(X, pd.DataFrame):
        rarest = np.argsort(np.bincount(X.indices, minlength=X.shape[1]), kind="stable")
        return {f"x{column}": X.max().item() or 1 for column in rarest[:columns]}
    options = []
    for name, kind in scene.kinds.items():
        values = X[name].dropna()
        if kind == "text":
            options.append((0, name, TRIGGER_WORD))
        elif kind == "category" and values.nunique() > 1:
            counts = values.astype(object).value_counts(sort=False)
            options.append((counts.min(), name, counts.idxmin()))
        elif kind == "number" and values.nunique() > 1:
            numbers = np.nan_to_num(as_number(values), nan=-np.inf, posinf=-np.inf)
            options.append(((numbers == numbers.max()).sum(), name, values.iloc[numbers.argmax()]))
    if not options:
        raise InputError("No number, category or text varies, so none can carry a trigger.")
    options.sort(key=lambda option: option[0])
    return {name: value for _, name, value in options[:columns]}


def measurements(scene: Scene, given: Sequence[str] | None) -> list[str]:
    """The given columns, which must hold numbers, or else the most telling one."""
    if given is None:
        return [_telling_number(scene)]
    names = checked(scene.rows.X, [given] if isinstance(given, str) else given)
    for name in names:
        if scene.kinds.get(name, "number") != "number":
            raise InputError(f"Column {quote(name)} has no unit. Name a column of numbers.")
    return names


def _telling_number(scene: Scene) -> str:
    """The column of measurements whose ranks go most closely with the label."""
    X = scene.rows.X
    names = [n for n, kind in scene.kinds.items() if kind == "number" and X[n].dtype.kind != "m"]
    numbers = pd.DataFrame({name: as_number(X[name]) for name in names})
    ranks = numbers.loc[:, numbers.nunique() > 2].rank()
    if ranks.empty:
        raise InputError("No column holds measurements, so none can be scaled.")
    y = scene.rows.y
    groups = pd.qcut(as_number(y), 4, duplicates="drop").codes if scene.task == "regression" else y
    explained = ranks.groupby(np.asarray(groups), sort=False).transform("mean").var() / ranks.var()
    return explained.idxmax()


def read(X: Features, name: str) -> pd.Series:
    if isinstance(X, pd.DataFrame):
        return X[name].reset_index(drop=True)
    return pd.Series(X[:, [int(name[1:])]].toarray().ravel())


def written(X: Features, name: str, values: pd.Series) -> Features:
    """A copy of `X` with new values in one column."""
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        X[name] = values.set_axis(X.index)
        return X
    column, new = int(name[1:]), sparse.csr_array(values.to_numpy()[:, None])
    return sparse.hstack([X[:, :column], new, X[:, column + 1 :]], format="csr")


def checked(X: Features, names: Iterable[Any]) -> list[str]:
    """The names as text. The columns of an array are x0, x1 and so on."""
    known = X.columns if isinstance(X, pd.DataFrame) else [f"x{i}" for i in range(X.shape[1])]
    wanted = [str(name) for name in names]
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"There is no column {quote(unknown[0])}. Use {listing(known)}.")
    return wanted
