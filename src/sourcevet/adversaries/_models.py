"""The paper's two adversaries. Both see the whole table, and differ in when they pick sources."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._table.form import in_memory
from sourcevet._table.kinds import Kind, as_number, column_kinds
from sourcevet._table.rows import Rows, as_rows
from sourcevet._table.task import decide_task
from sourcevet._wording import count, listing
from sourcevet.adversaries._scene import Corruption, Scene, spliced

Seed = int | np.random.Generator


def deal(rows: int, sources: int | Sequence[float], *, random_state: Seed = 0) -> NDArray[np.intp]:
    """Deal `rows` rows at random, and return the source of each, numbered from 0.

    `sources` is how many sources of equal size there are, or the size of each. Sizes that do not
    add up to `rows` are scaled to it.
    """
    shares = np.ones(max(sources, 0)) if isinstance(sources, int | np.integer) else sources
    if not len(shares) or min(shares) <= 0:
        raise InputError("`sources` must be a positive number, or a list of positive sizes.")
    ends = np.rint(np.cumsum(shares) / np.sum(shares) * rows).astype(int)
    sizes = np.diff(ends, prepend=0)
    if sizes.min() < 1:
        raise InputError(
            f"{count(rows, 'row')} leave some of {count(len(sizes), 'source')} empty. "
            "Deal to fewer sources, or in more even sizes."
        )
    return np.random.default_rng(random_state).permutation(np.repeat(np.arange(len(sizes)), sizes))


@dataclass(frozen=True, eq=False)
class Attacked:
    """A table after an attack, with the ids of the `bad` sources and what they did.

    Rows keep their positions, unless the bad sources deliver another number of rows: those then
    follow the others. `X` is a NumPy array, sparse array or pandas frame, whichever is nearest to
    what was given.
    """

    X: Any = field(repr=False)
    y: NDArray = field(repr=False)
    sources: NDArray = field(repr=False)
    items: NDArray | None = field(repr=False)
    bad: frozenset[Hashable]
    description: str
    times: NDArray | None = field(default=None, repr=False)

    @property
    def clean(self) -> NDArray[np.bool_]:
        """One boolean a row: whether its source was preserved."""
        return ~pd.Index(self.sources).isin(self.bad)


class Adversary:
    """Takes over some sources, and delivers what its `corruption` makes in their place."""

    corruption: Corruption

    def pick(self, scene: Scene) -> Collection[Hashable]:
        raise NotImplementedError

    def attack(
        self,
        X: Any,
        y: Any,
        sources: Any,
        items: Any = None,
        *,
        times: Any = None,
        task: str = "auto",
        kinds: Mapping[str, Kind] | None = None,
        random_state: Seed = 0,
    ) -> Attacked:
        """Corrupt a copy of the table, which is given as to `audit`.

        The rows of preserved sources, and those without a label or a source, stay as they are.
        """
        rows = as_rows(in_memory(X), y, sources, items, times)
        scene = _survey(rows.take(np.flatnonzero(rows.usable)), task, kinds)
        taken = list(self.pick(scene))
        known = set(scene.rows.sources.unique())
        if unknown := [source for source in taken if source not in known]:
            raise InputError(
                f"No labelled row has the source {listing(map(repr, unknown))}. "
                f"Use ids such as {listing(map(repr, scene.rows.sources.unique().tolist()))}."
            )
        if not taken:
            return _attacked(rows, X, [], "nothing is changed")
        scene = scene.owning(np.flatnonzero(scene.rows.sources.isin(taken)))
        forged, description = self.corruption(scene, np.random.default_rng(random_state))
        bad = forged.sources.unique().tolist()
        if preserved := (known - set(taken)).intersection(bad):
            raise InputError(
                f"The corruption delivers rows as {listing(preserved)}, which it does not own. "
                "Give its rows the ids of its own sources, or new ones."
            )
        hit = rows.usable & rows.sources.isin(taken).to_numpy()
        return _attacked(spliced(rows, hit, forged), X, bad, description)


@dataclass(frozen=True)
class FixedSet(Adversary):
    """Corrupts the sources in `bad`, which are named before the data is seen: Theorem 1 (a)."""

    corruption: Corruption
    bad: Collection[Hashable]

    def pick(self, scene: Scene) -> Collection[Hashable]:
        if not pd.api.types.is_list_like(self.bad):
            raise InputError(f"`bad` must be a list of source ids, such as [{self.bad!r}].")
        return self.bad


def cleanest(scene: Scene, budget: int) -> list[Hashable]:
    """The sources that fit a model best, so that the noisiest honest ones are left to vote."""
    if scene.task == "regression":
        loss = np.abs(as_number(scene.rows.y) - scene.beliefs)
    else:
        given = scene.classes.get_indexer(scene.rows.y)
        loss = 1 - scene.beliefs[np.arange(len(given)), given]
    means = pd.Series(loss).groupby(scene.rows.sources.to_numpy(), sort=False).mean()
    return means.nsmallest(budget).index.tolist()


def largest(scene: Scene, budget: int) -> list[Hashable]:
    """The sources with the most rows."""
    return scene.rows.sources.value_counts(sort=False).nlargest(budget).index.tolist()


@dataclass(frozen=True)
class FlexibleSet(Adversary):
    """Corrupts up to `budget` sources, which `choose` picks from the data: Theorem 1 (b)."""

    corruption: Corruption
    budget: int
    choose: Callable[[Scene, int], Collection[Hashable]] = cleanest

    def pick(self, scene: Scene) -> Collection[Hashable]:
        sources = scene.rows.sources.nunique()
        if not isinstance(self.budget, int | np.integer) or not 0 <= self.budget <= sources:
            raise InputError(
                f"`budget` is {self.budget}, but must be a whole number of sources, "
                f"from 0 to {sources:,}."
            )
        chosen = self.choose(scene, self.budget)
        if len(set(chosen)) > self.budget:
            raise InputError(
                f"`choose` picked {count(len(set(chosen)), 'source')}, "
                f"but may pick at most the budget of {self.budget:,}."
            )
        return chosen


def plain_task(task: str) -> str:
    """Grades are corrupted and scored as classes."""
    if task == "multilabel":
        raise InputError(
            "Corruptions are for classes, grades and amounts, and not for sets of tags."
        )
    return "classification" if task == "ordinal" else task


def _survey(rows: Rows, task: str, kinds: Mapping[str, Kind] | None) -> Scene:
    if not len(rows):
        raise InputError("No row has both a label and a source, so there is nothing to corrupt.")
    task = decide_task(rows.y, plain_task(task))[0]
    return Scene(rows, np.zeros(len(rows), dtype=bool), task, column_kinds(rows.X, kinds))


def _attacked(rows: Rows, given: Any, bad: list[Hashable], description: str) -> Attacked:
    X: Any = rows.X.copy()
    if isinstance(given, np.ndarray):
        X = X.to_numpy(copy=True)
    elif isinstance(given, pd.DataFrame):
        X = X.set_axis(given.columns, axis="columns")
    if isinstance(X, pd.DataFrame):
        X = X.reset_index(drop=True)
    y, sources = rows.y.to_numpy(copy=True), rows.sources.to_numpy(copy=True)
    items = None if rows.items is None else rows.items.to_numpy(copy=True)
    times = None if rows.times is None else rows.times.to_numpy(copy=True)
    return Attacked(X, y, sources, items, frozenset(bad), description, times)
