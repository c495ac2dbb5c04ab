"""Corruptions of the labels, which leave the features as they are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.kinds import as_number
from sourcevet._table.rows import as_features, as_rows
from sourcevet._wording import count, quote
from sourcevet.adversaries._columns import Region, common_region
from sourcevet.adversaries._scene import (
    Corruption,
    Forgery,
    Scene,
    by_source,
    relabelled,
    some,
    spliced,
)


@dataclass(frozen=True)
class Flip:
    """A `share` of the labels become the next commonest class, and the rarest the commonest."""

    share: float = 1.0

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        scene.require("classification", self)
        own, classes = scene.own, scene.classes
        following = classes[(classes.get_indexer(own.y) + 1) % len(classes)]
        rows = relabelled(own, some(own, self.share, rng), following)
        return Forgery(rows, f"{self.share:.0%} of the labels are flipped")


@dataclass(frozen=True)
class Shuffle:
    """A `share` of each source's labels change places, which keeps its mix of labels."""

    share: float = 1.0

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        own = scene.own
        hit, order = some(own, self.share, rng), np.arange(len(own))
        for positions in by_source(own):
            moved = positions[hit[positions]]
            order[moved] = rng.permutation(moved)
        rows = replace(own, y=own.y.iloc[order])
        return Forgery(rows, f"{self.share:.0%} of the labels are shuffled")


@dataclass(frozen=True)
class OneWay:
    """A `share` of class `origin` is labelled `target`: by default, the commonest two classes."""

    share: float = 0.5
    origin: Any = None
    target: Any = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        scene.require("classification", self)
        origin, target = scene.pair(self.origin, self.target)
        own = scene.own
        hit = (own.y == origin).to_numpy(dtype=bool, copy=True)
        hit[hit] = some(own.take(np.flatnonzero(hit)), self.share, rng)
        description = f"{self.share:.0%} of {quote(origin)} is labelled {quote(target)}"
        return Forgery(relabelled(own, hit, target), description)


@dataclass(frozen=True)
class Offset:
    """`size` standard deviations of a numeric target are added to it."""

    size: float = 1.0

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        scene.require("regression", self)
        shift = self.size * scene.spread
        return _mapped(scene, lambda y: y + shift, f"the targets are offset by {shift:+.3g}")


@dataclass(frozen=True)
class Rescale:
    """A numeric target is multiplied by `factor`."""

    factor: float = 2.0

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        scene.require("regression", self)
        description = f"the targets are multiplied by {self.factor:g}"
        return _mapped(scene, lambda y: y * self.factor, description)


@dataclass(frozen=True)
class Negate:
    """A numeric target is mirrored at `about`: by default its median, which keeps its range."""

    about: float | None = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        scene.require("regression", self)
        about = np.nanmedian(as_number(scene.rows.y)) if self.about is None else self.about
        return _mapped(scene, lambda y: 2 * about - y, f"the targets are negated about {about:.3g}")


@dataclass(frozen=True)
class Noise:
    """A numeric target gets normal noise, of `size` times its own standard deviation."""

    size: float = 1.0

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        scene.require("regression", self)
        spread = self.size * scene.spread
        description = f"the targets get noise of standard deviation {spread:.3g}"
        return _mapped(scene, lambda y: y + spread * rng.standard_normal(len(y)), description)


def _mapped(scene: Scene, change: Callable[[Any], Any], description: str) -> Forgery:
    own = scene.own
    return Forgery(replace(own, y=pd.Series(change(as_number(own.y)))), description)


def inversion(scene: Scene) -> Corruption:
    """The corruption that contradicts every label of the scene's task."""
    return Negate() if scene.task == "regression" else Flip()


@dataclass(frozen=True)
class Subgroup:
    """Labels are corrupted in one region of the features only.

    `where` takes the features and returns one boolean a row. By default it is a range, category or
    word that about a quarter of the rows have. `corruption` is `Flip` or `Negate` unless given.
    """

    where: Callable[[Any], Any] | None = None
    corruption: Corruption | None = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        if self.where is None:
            region = common_region(scene, 0.25)
        else:
            inside = np.asarray(self.where(scene.rows.X.copy()))
            if inside.shape != scene.is_own.shape or inside.dtype != bool:
                raise InputError("`where` must return one boolean for each row of X.")
            region = Region("in the given subgroup", inside)
        corruption = self.corruption or inversion(scene)
        inner = corruption(scene.owning(np.flatnonzero(region.inside & scene.is_own)), rng)
        rows = spliced(scene.own, region.inside[scene.is_own], inner.rows)
        return Forgery(rows, f"{region.name}, {inner.description}")


@dataclass(frozen=True)
class Custom:
    """Your own `function(X, y, rng) -> (X, y)`, which gets copies of the bad sources' rows.

    `X` is a pandas frame or a sparse array, and `y` a pandas series.
    """

    function: Callable[[Any, pd.Series, np.random.Generator], tuple[Any, Any]]

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        own = scene.own
        given = as_features(own.X.copy())
        result = self.function(given.copy(), own.y.reset_index(drop=True).copy(), rng)
        if not isinstance(result, tuple) or len(result) != 2:
            raise InputError("A custom corruption must return the pair (X, y).")
        X = as_features(result[0])
        if X.shape != given.shape or type(X) is not type(given):
            raise InputError(
                f"A custom corruption must return X with the {count(len(own), 'row')} and "
                f"{count(given.shape[1], 'column')} that it got, and sparse only if it was."
            )
        if isinstance(X, pd.DataFrame):
            named = set(X.columns) == set(given.columns)
            X = X[given.columns] if named else X.set_axis(given.columns, axis="columns")
        name = getattr(self.function, "__name__", "a function")
        rows = as_rows(X, result[1], own.sources, own.items, own.times)
        return Forgery(rows, f"the rows are changed by {name}")
