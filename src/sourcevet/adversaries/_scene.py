"""What an adversary sees, and what it hands back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, Ridge

from sourcevet._errors import InputError
from sourcevet._table.encoding import Design, Encoded, Encoder
from sourcevet._table.kinds import Kind, as_number
from sourcevet._table.rows import Rows, join
from sourcevet._wording import listing, quote

_MOST_FITTED_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Scene:
    """The whole clean table, and which of its rows belong to the adversary's sources.

    Automatic choices rest on the whole table, so they do not depend on which sources are bad.
    """

    rows: Rows
    is_own: NDArray[np.bool_]
    task: str
    kinds: Mapping[str, Kind]

    @property
    def own(self) -> Rows:
        """The clean rows of the adversary's sources, in their order in the table."""
        return self.rows.take(np.flatnonzero(self.is_own))

    @property
    def honest(self) -> Rows:
        """The rows of the preserved sources."""
        return self.rows.take(np.flatnonzero(~self.is_own))

    def owning(self, positions: NDArray[np.intp]) -> Scene:
        """The same table with other rows in the adversary's hands, to nest corruptions."""
        is_own = np.zeros(len(self.rows), dtype=bool)
        is_own[positions] = True
        return replace(self, is_own=is_own)

    def require(self, task: str, corruption: object) -> None:
        if self.task != task:
            raise InputError(
                f"{type(corruption).__name__} is for {task}, but the task is {self.task}. "
                f"Choose another corruption, or pass task='{task}'."
            )

    @cached_property
    def classes(self) -> pd.Index:
        """Commonest first, and ties in order of appearance, so that names decide nothing."""
        counts = self.rows.y.value_counts(sort=False)
        if len(counts) < 2:
            raise InputError("Every row has the same label. Corruptions need two classes or more.")
        return counts.sort_values(ascending=False, kind="stable").index

    def pair(self, first: Any, second: Any) -> tuple[Any, Any]:
        """The two classes as given, with the commonest others in place of None."""
        for given in (first, second):
            if given is not None and given not in self.classes:
                raise InputError(f"{quote(given)} is not a class. Use {listing(self.classes)}.")
        if first is not None and first == second:
            raise InputError("`origin` and `target` are the same class. Name two classes.")
        spare = (label for label in self.classes.tolist() if label not in (first, second))
        return next(spare) if first is None else first, next(spare) if second is None else second

    @cached_property
    def spread(self) -> float:
        """The standard deviation of a numeric target, which one wild value does not move."""
        values = as_number(self.rows.y)
        low, high = np.nanquantile(values, [0.01, 0.99], method="nearest")
        return float(np.nanstd(np.clip(values, low, high)) or np.nanstd(values))

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.fit(self.rows.X, self.kinds, most_words=5_000)

    @cached_property
    def encoded(self) -> Encoded:
        return self.encoder.encode(self.rows.X)

    @cached_property
    def beliefs(self) -> NDArray[np.float64]:
        """What a linear model of the clean table expects of each row.

        That is the chance of each of `classes`, or the value of a numeric target.
        """
        matrix = Design.fit(self.encoder, self.encoded).matrix(self.encoded)
        if not matrix.shape[1]:
            matrix = np.zeros((len(self.rows), 1))
        fitted = np.linspace(0, len(self.rows) - 1, _MOST_FITTED_ROWS).astype(int)
        if self.task == "regression":
            values, fitted = as_number(self.rows.y), np.unique(fitted)
            return Ridge().fit(matrix[fitted], values[fitted]).predict(matrix)
        codes = self.classes.get_indexer(self.rows.y)
        fitted = np.union1d(fitted, np.unique(codes, return_index=True)[1])  # every class
        model = LogisticRegression(max_iter=500, tol=1e-3)
        weight = np.full(len(fitted), 10.0)  # a light penalty, in every release of scikit-learn
        return model.fit(matrix[fitted], codes[fitted], weight).predict_proba(matrix)


class Forgery(NamedTuple):
    """The rows that the adversary's sources deliver, and a few words on what was done to them."""

    rows: Rows
    description: str


Corruption = Callable[[Scene, np.random.Generator], Forgery]
"""Any callable of this shape is a corruption. It must not write into the scene."""


def relabelled(rows: Rows, hit: NDArray[np.bool_], labels: Any) -> Rows:
    """The rows with `labels`, one value or one a row, in place of their own where `hit`."""
    y = rows.y.reset_index(drop=True)
    return replace(rows, y=y.mask(hit, pd.Series(labels, index=y.index)))


def joined(parts: Sequence[Rows]) -> Rows:
    """The parts end to end, numbered from 0."""
    return join(parts).indexed(pd.RangeIndex(sum(map(len, parts))))


def spliced(rows: Rows, hit: NDArray[np.bool_], new: Rows) -> Rows:
    """`new` in place of the rows that are `hit`, or at the end if it has another length."""
    whole = joined([rows.take(np.flatnonzero(~hit)), new])
    if len(whole) != len(rows):
        return whole
    return whole.take(np.argsort(np.argsort(hit, kind="stable")))


def by_source(rows: Rows) -> list[NDArray[np.intp]]:
    """The positions of each source's rows, with sources in order of appearance."""
    codes = pd.factorize(rows.sources)[0]
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())[:-1]


def rounded(amount: float, rng: np.random.Generator) -> int:
    """Rounded up or down at random, so that many small sources are right on average."""
    return int(amount + rng.random())


def some(rows: Rows, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """A random `share` of each source's rows."""
    if not 0 <= share <= 1:
        raise InputError(f"`share` is {share}, but must lie between 0 and 1. For 25%, pass 0.25.")
    hit = np.zeros(len(rows), dtype=bool)
    for positions in by_source(rows):
        hit[rng.permutation(positions)[: rounded(share * len(positions), rng)]] = True
    return hit
