"""Harm in the shape of something that a filter must tolerate in honest sources."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError, option
from sourcevet._table.kinds import as_number
from sourcevet._table.rows import Rows
from sourcevet._wording import count, quote, shorten
from sourcevet.adversaries._columns import measurements, read, written
from sourcevet.adversaries._labels import inversion
from sourcevet.adversaries._scene import (
    Corruption,
    Forgery,
    Scene,
    by_source,
    joined,
    relabelled,
    spliced,
)


@dataclass(frozen=True)
class Tilt:
    """Labels move to class `target` just as if its odds were `factor` times higher at the source.

    That is what an honest site with another base rate looks like. By default `target` is the
    second commonest class.
    """

    factor: float = 7.0
    target: Any = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        scene.require("classification", self)
        if self.factor < 1:
            raise InputError("`factor` must be at least 1. To tilt back, name another `target`.")
        target = scene.pair(None, self.target)[1]
        chance = scene.beliefs[scene.is_own, scene.classes.get_loc(target)]
        stays = 1 / (1 + (self.factor - 1) * chance)
        rows = relabelled(scene.own, rng.random(len(chance)) > stays, target)
        return Forgery(rows, f"the odds of {quote(target)} are multiplied by {self.factor:g}")


@dataclass(frozen=True)
class Repeat:
    """Each source adds a few corrupted `rows` to its honest ones, `times` over.

    `corruption` is `Flip` or `Negate` unless given.
    """

    rows: int = 3
    times: int = 100
    corruption: Corruption | None = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        chosen = np.flatnonzero(scene.is_own)[_few(scene.own, self.rows, rng)]
        wrong = (self.corruption or inversion(scene))(scene.owning(chosen), rng).rows
        rows = joined([scene.own, wrong.take(np.arange(len(wrong)).repeat(self.times))])
        return Forgery(rows, f"each adds {count(self.rows, 'wrong row')}, {self.times:,} times")


@dataclass(frozen=True)
class WildValue:
    """A few `rows` of each source hold `factor` times the largest value of a `column`.

    The labels stay right. By default the column is the one that says most about the label.
    """

    rows: int = 1
    factor: float = 1e4
    column: str | None = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        (name,) = measurements(scene, None if self.column is None else [self.column])
        wild = self.factor * np.nanmax(np.abs(as_number(read(scene.rows.X, name))))
        own = scene.own
        values = as_number(read(own.X, name)).copy()
        values[_few(own, self.rows, rng)] = wild
        rows = replace(own, X=written(own.X, name, pd.Series(values)))
        return Forgery(rows, f"{shorten(name)} is {wild:.3g} in {count(self.rows, 'row')} of each")


@dataclass(frozen=True)
class Lapse:
    """Each source is good but for a period with this `share` of its rows. It needs `times`.

    The period begins after the share `start` of its rows, and by default lasts to the end.
    `corruption` is `Flip` or `Negate` unless given.
    """

    share: float = 0.25
    start: float | None = None
    corruption: Corruption | None = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        own, start = scene.own, 1 - self.share if self.start is None else self.start
        if own.times is None:
            raise InputError(f"A lapse needs each row's time. Give {option('times')}.")
        if not (0 < self.share <= 1 and 0 <= start < 1):
            raise InputError("`share` and `start` must lie between 0 and 1. For 25%, pass 0.25.")
        place = own.times.groupby(own.sources.to_numpy()).rank(method="first", pct=True)
        hit = place.between(start, start + self.share + 1e-9, inclusive="right").to_numpy()
        theirs = scene.owning(np.flatnonzero(scene.is_own)[hit])
        wrong = (self.corruption or inversion(scene))(theirs, rng)
        period = f"from {start:.0%} to {min(1, start + self.share):.0%} of each source's time"
        return Forgery(spliced(own, hit, wrong.rows), f"{period}, {wrong.description}")


@dataclass(frozen=True)
class Both:
    """One corruption on top of another, such as wrong labels under features that look foreign."""

    first: Corruption
    second: Corruption

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        first = self.first(scene, rng)
        rows = spliced(scene.rows, scene.is_own, first.rows)
        is_own = ~rows.sources.isin(scene.honest.sources.unique()).to_numpy()
        second = self.second(replace(scene, rows=rows, is_own=is_own), rng)
        return Forgery(second.rows, f"{first.description}, and {second.description}")


def _few(rows: Rows, number: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The positions of `number` random rows of each source."""
    if number < 1:
        raise InputError("`rows` must be at least 1.")
    return np.concatenate([rng.permutation(each)[:number] for each in by_source(rows)])
