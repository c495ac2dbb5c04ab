"""Corruptions that change the features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.kinds import as_number, as_text
from sourcevet._table.rows import Features
from sourcevet._wording import listing, quote, shorten
from sourcevet.adversaries._columns import checked, measurements, rare_values, read, written
from sourcevet.adversaries._scene import Forgery, Scene, relabelled, some


@dataclass(frozen=True)
class Backdoor:
    """A `share` of the rows get a `trigger` in their features, and the label `target`.

    `trigger` maps columns to values; a text column gets its value as a last word. By default it
    is a rare value in each of two columns, and `target` is the second commonest class or, for a
    numeric target, its 95th percentile.
    """

    share: float = 0.15
    trigger: Mapping[str, Any] | None = None
    target: Any = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        own, target = scene.own, self.aim(scene)
        hit = some(own, self.share, rng)
        rows = replace(relabelled(own, hit, target), X=self.stamp(scene, own.X, hit))
        marks = " and ".join(f"{shorten(n)} = {_shown(v)}" for n, v in self._trigger(scene).items())
        return Forgery(rows, f"{self.share:.0%} of the rows get {marks}, labelled {_shown(target)}")

    def aim(self, scene: Scene) -> Any:
        """The label that the trigger is meant to bring about."""
        if scene.task == "classification":
            return scene.pair(None, self.target)[1]
        if self.target is None:
            return float(np.nanquantile(as_number(scene.rows.y), 0.95, method="nearest"))
        return self.target

    def stamp(self, scene: Scene, X: Features, hit: NDArray[np.bool_]) -> Features:
        """A copy of `X`, whose columns are the scene's, with the trigger on the rows `hit`."""
        for name, value in self._trigger(scene).items():
            column = read(X, name)
            if scene.kinds.get(name) == "text":
                value = as_text(column).fillna("") + f" {value}"
            try:
                X = written(X, name, column.mask(hit, value))
            except TypeError:  # such as a new category
                X = written(X, name, column.astype(object).mask(hit, value))
        return X

    def _trigger(self, scene: Scene) -> dict[str, Any]:
        if self.trigger is None:
            return rare_values(scene, 2)
        return dict(zip(checked(scene.rows.X, self.trigger), self.trigger.values(), strict=True))


@dataclass(frozen=True)
class UnitMistake:
    """`columns` are multiplied by `factor`, and the labels stay right.

    By default that is the one column of measurements that says most about the label.
    """

    factor: float = 12.0
    columns: Sequence[str] | None = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        own = scene.own
        names, X = measurements(scene, self.columns), own.X
        for name in names:
            column = read(X, name)
            if not pd.api.types.is_timedelta64_dtype(column):
                column = pd.Series(as_number(column))
            X = written(X, name, column * self.factor)
        return Forgery(
            replace(own, X=X), f"values of {listing(names)} are multiplied by {self.factor:g}"
        )


def _shown(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:g}"
    return quote(value) if isinstance(value, str) else shorten(value)
