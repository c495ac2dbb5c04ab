"""Corruptions by attackers who know how the default filter works.

The filter compares each source's sum of residuals with its standard error, so these attackers
measure their `strength` in standard errors of that sum, by their own model of the clean table.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import count as count_from
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._table.kinds import as_number
from sourcevet._table.rows import Rows
from sourcevet._wording import count, quote
from sourcevet.adversaries._labels import inversion
from sourcevet.adversaries._scene import (
    Corruption,
    Forgery,
    Scene,
    by_source,
    relabelled,
    rounded,
    some,
    spliced,
)


@dataclass(frozen=True)
class Push:
    """Every source leans the same way, by `strength` standard errors: little for each alone.

    Labels go from class `origin` to `target`, by default from the second commonest to the
    commonest. They change on random rows, or on those `near_boundary`, where a wrong label is least
    surprising. A numeric target is offset.
    """

    strength: float = 2.0
    near_boundary: bool = False
    origin: Any = None
    target: Any = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        leans = np.full(scene.own.sources.nunique(), self.strength)
        description = f"each leans {self.strength:g} standard errors {self.direction(scene)}"
        return Forgery(self.lean(scene, leans, rng), description)

    def direction(self, scene: Scene) -> str:
        if scene.task == "regression":
            return "upwards"
        target, origin = scene.pair(self.target, self.origin)
        where = "the rows nearest the boundary" if self.near_boundary else "random rows"
        return f"from {quote(origin)} to {quote(target)}, on {where}"

    def lean(self, scene: Scene, leans: NDArray[np.float64], rng: np.random.Generator) -> Rows:
        """Each source leans by its own number of standard errors, and backwards if negative."""
        if scene.task == "classification":
            return self._relabel(scene, leans, rng)
        if self.near_boundary:
            raise InputError("A numeric target has no boundary. Leave `near_boundary` off.")
        own = scene.own
        error = np.nanmedian(np.abs(as_number(scene.rows.y) - scene.beliefs)) / 0.6745  # robust SD
        y = as_number(own.y).copy()
        for positions, lean in zip(by_source(own), leans, strict=True):
            y[positions] += lean * error / np.sqrt(len(positions))
        return replace(own, y=pd.Series(y))

    def _relabel(self, scene: Scene, leans: NDArray[np.float64], rng: np.random.Generator) -> Rows:
        own = scene.own
        codes = scene.classes.get_indexer(own.y)
        pair = [scene.classes.get_loc(label) for label in scene.pair(self.target, self.origin)]
        target, origin = scene.beliefs[scene.is_own][:, pair].T
        doubt = np.abs(origin - target) / (origin + target + 1e-300)
        order = doubt if self.near_boundary else rng.random(len(own))
        for positions, lean in zip(by_source(own), leans, strict=True):
            new, old = pair if lean >= 0 else pair[::-1]
            error = np.sqrt(np.sum(target[positions] * (1 - target[positions])))
            movable = positions[codes[positions] == old]
            codes[movable[np.argsort(order[movable])[: rounded(abs(lean) * error, rng)]]] = new
        return relabelled(own, np.ones(len(own), dtype=bool), scene.classes[codes])


@dataclass(frozen=True)
class Widen:
    """Decoys make the sources look varied, to loosen the tolerance for the others, who `push`.

    A share `decoys` of the sources lean by amounts spaced evenly from backwards to forwards, up to
    `reach` times the strength of the push.
    """

    push: Push = Push(4.0)
    decoys: float = 0.5
    reach: float = 0.75

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        if not 0 <= self.decoys <= 1:
            raise InputError(f"`decoys` is {self.decoys}, but must be a share between 0 and 1.")
        sources = scene.own.sources.nunique()
        decoys = int(self.decoys * sources)
        ladder = np.append(np.linspace(-self.reach, self.reach, decoys), np.ones(sources - decoys))
        rows = self.push.lean(scene, rng.permutation(ladder) * self.push.strength, rng)
        description = (
            f"behind {count(decoys, 'decoy')}, the others lean {self.push.strength:g} "
            f"standard errors {self.push.direction(scene)}"
        )
        return Forgery(rows, description)


@dataclass(frozen=True)
class Frame:
    """A `share` of each source's rows become relabelled copies of an honest source's rows.

    A model that remembers rows then holds the `victim` to be the one that is wrong. By default
    that is an honest source of middling size, and `corruption` is `Flip` or
    `Negate`. No source copies a row twice, and all copy the same rows first.
    """

    share: float = 0.25
    victim: Hashable | None = None
    corruption: Corruption | None = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        own, victim = scene.own, self._victim(scene)
        theirs = scene.owning(np.flatnonzero(scene.rows.sources == victim))
        originals = (self.corruption or inversion(scene))(theirs, rng).rows
        order = rng.permutation(len(originals))
        offered, copied = some(own, self.share, rng), np.full(len(own), -1)
        for positions in by_source(own):
            places = positions[offered[positions]][: len(order)]
            copied[places] = order[: len(places)]
        hit = copied >= 0
        copies = replace(originals.take(copied[hit]), sources=own.sources[hit])
        description = f"up to {self.share:.0%} of the rows are relabelled copies from "
        return Forgery(spliced(own, hit, copies), description + quote(victim))

    def _victim(self, scene: Scene) -> Hashable:
        sizes = scene.honest.sources.value_counts(sort=False).sort_values(kind="stable")
        if sizes.empty or (self.victim is not None and self.victim not in sizes.index):
            raise InputError("The `victim` must be one of the sources that are not corrupted.")
        return sizes.index[len(sizes) // 2] if self.victim is None else self.victim


@dataclass(frozen=True)
class Puppets:
    """One actor poses as several sources of at most `rows` rows each, too few to check.

    It pools its sources' rows, corrupts them (by `Flip` or `Negate` unless given) and delivers them
    under `aliases` new ids: by default one fewer than there are honest sources. With `copies`,
    every alias delivers the same rows.
    """

    rows: int = 10
    aliases: int | None = None
    copies: bool = False
    corruption: Corruption | None = None

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        honest = scene.honest.sources.nunique()
        aliases = max(1, honest - 1) if self.aliases is None else self.aliases
        if min(self.rows, aliases) < 1:
            raise InputError("`rows` and `aliases` must both be at least 1.")
        pool, description = (self.corruption or inversion(scene))(scene, rng)
        order = rng.permutation(len(pool))
        if self.copies:
            hands = [order[: self.rows]] * aliases
        else:
            hands = np.array_split(order[: self.rows * aliases], min(aliases, len(pool)))
        ids = _new_ids(scene.rows.sources, len(hands)).repeat([len(hand) for hand in hands])
        rows = replace(pool.take(np.concatenate(hands)), sources=ids)
        what = f"{'the same' if self.copies else 'up to'} {count(len(hands[0]), 'row')}"
        return Forgery(rows, f"{len(hands):,} new ids deliver {what} each, and {description}")


def _new_ids(sources: pd.Series, number: int) -> pd.Series:
    if pd.api.types.is_numeric_dtype(sources):
        return pd.Series(int(sources.max()) + 1 + np.arange(number))
    used = set(sources.unique())
    names = (f"alias-{index}" for index in count_from(1))
    return pd.Series(list(islice((name for name in names if name not in used), number)))
