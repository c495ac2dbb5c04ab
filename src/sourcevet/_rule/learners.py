"""Where the rule's scores come from: the built-in learner, the user's, or given predictions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from sourcevet._linear import Linear, Matrix
from sourcevet._rule.folds import Folds
from sourcevet._rule.trees import Trees
from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Design, Encoded, Encoder
from sourcevet._table.rows import Features
from sourcevet._table.table import Threads
from sourcevet._tasks.task import Array, Task

# With fewer, the built-in learner's steps are so short that threads only wait for each other.
FEWEST_THREADED_CELLS = 100_000

# From rows to one or more sets of scores, each by output and row.
Scorer = Callable[[Coded], list[Array]]


class Learner(Protocol):
    def fit(self, task: Task, rows: Coded, weight: Array) -> Scorer: ...


@dataclass(frozen=True)
class CrossFitted:
    """One scorer for each of the `folds`, fitted on the others, and what is added to its scores."""

    folds: Folds
    scorers: list[Scorer]
    shifts: Array

    @classmethod
    def fit(
        cls,
        learner: Learner,
        task: Task,
        rows: Coded,
        weight: Array,
        folds: Folds,
        threads: Threads,
    ) -> Scorer:
        fold_of, common = folds(rows), rows.take(slice(None, None, 1 + len(rows) // 1_000))

        def without(fold: int) -> tuple[Scorer, Array]:
            at = np.flatnonzero(fold_of != fold)
            at = at if len(at) else np.arange(len(rows))
            scorer = learner.fit(task, rows.take(at), weight[at])
            return scorer, np.mean(scorer(common), axis=2, keepdims=True)

        cells = rows.features.dense.size + rows.features.sparse.nnz
        if isinstance(learner, BuiltIn) and cells < FEWEST_THREADED_CELLS:
            threads = Threads(1)
        scorers, means = zip(*threads.map(without, range(folds.count)), strict=True)
        # Leaving out sources with many cases of a class lowers its scores, just where they judge.
        return cls(folds, list(scorers), np.mean(means, axis=0) - means)

    def __call__(self, rows: Coded) -> list[Array]:
        fold_of, terms = self.folds(rows), list[Array]()
        for fold, (scorer, shifts) in enumerate(zip(self.scorers, self.shifts, strict=True)):
            if len(held_out := np.flatnonzero(fold_of == fold)):
                found = scorer(rows.take(held_out))
                terms = terms or [np.empty((len(each), len(rows)), np.float32) for each in found]
                for term, each, shift in zip(terms, found, shifts, strict=True):
                    term[:, held_out] = each + shift
        return terms


@dataclass(frozen=True)
class BuiltIn:
    """A linear model and, where they can help, trees that correct it."""

    encoder: Encoder
    with_trees: bool
    seed: int

    @classmethod
    def suited_to(cls, task: Task, encoder: Encoder, rows: int, seed: int) -> BuiltIn:
        narrow = task.outputs <= 30 and 0 < len(encoder.dense_names) <= 100
        return cls(encoder, narrow and rows >= 200 * task.outputs, seed)

    def design(self, rows: Coded) -> tuple[_Tails, Design, Matrix]:
        tails = _Tails.fit(rows.features.dense[:, : len(self.encoder.numbers)])
        # A site with a wider range is judged by the trend, and not by the value at the edge.
        design = Design.fit(self.encoder, features := tails(rows.features), reach=1.0)
        return tails, design, design.matrix(features)

    def fit(self, task: Task, rows: Coded, weight: Array) -> Scorer:
        tails, design, matrix = self.design(rows)
        linear, trees = Linear.fit(task, matrix, rows.target, weight), None
        if self.with_trees:
            trees = Trees.fit(
                _columns(rows),
                linear(matrix),
                lambda scores: task.loss(scores, rows.target)[1:],
                weight,
                self.seed,
            )
        return _Corrected(tails, design, linear, trees)


@dataclass(frozen=True)
class _Tails:
    """Columns with a long upper tail, such as of money, in which ratios count and not gaps."""

    columns: NDArray[np.intp]
    origin: Array
    bend: Array

    @classmethod
    def fit(cls, numbers: Array) -> _Tails:
        ordered = np.sort(numbers[:: 1 + len(numbers) // 2_000].T)
        places = np.outer([0.01, 0.1, 0.5, 0.99], (~np.isnan(ordered)).sum(axis=1)).astype(int)
        least, low, middle, most = ordered[np.arange(len(ordered)), places]
        columns = np.flatnonzero((most - middle > 4 * (middle - least)) & (low > least))
        return cls(columns, least[columns], (low - least)[columns])

    def __call__(self, features: Encoded) -> Encoded:
        if not len(self.columns):
            return features
        dense = features.dense.copy()
        dense[:, self.columns] = np.arcsinh((dense[:, self.columns] - self.origin) / self.bend)
        return features._replace(dense=dense)


@dataclass(frozen=True)
class _Corrected:
    tails: _Tails
    design: Design
    linear: Linear
    trees: Trees | None

    def __call__(self, rows: Coded) -> list[Array]:
        plain = self.linear(self.design.matrix(self.tails(rows.features)))
        if self.trees is None:
            return [plain]
        return [plain, self.trees.corrected(_columns(rows), plain)]


def _columns(rows: Coded) -> Array:
    """With the time, so that a change that reaches every source is part of the rule."""
    dense = rows.features.dense.T
    return np.ascontiguousarray(
        dense if rows.block.times is None else np.vstack([dense, rows.time])
    )


@dataclass(frozen=True)
class Estimator:
    """The user's own. `restore` gives it rows in the form in which the user gave them."""

    estimator: Any
    restore: Callable[[Features], Any]
    seed: int

    def fit(self, task: Task, rows: Coded, weight: Array) -> Scorer:
        from sklearn.base import clone

        # Any estimator can learn from a thinned table, whether or not it takes weights.
        luck = np.random.default_rng(self.seed).random(len(rows))
        rows = rows.take(np.flatnonzero(luck * weight.max() < weight))
        fitted = clone(self.estimator).fit(self.restore(rows.given.X), task.to_fit(rows.target))
        return _Predicted(task, fitted, self.restore)


@dataclass(frozen=True)
class _Predicted:
    task: Task
    fitted: Any
    restore: Callable[[Features], Any]

    def __call__(self, rows: Coded) -> list[Array]:
        return [self.task.scores(self.task.prior_of(*self._predict(self.restore(rows.given.X))))[0]]

    def _predict(self, X: Any) -> tuple[NDArray, Any]:
        """The most telling predictions that the estimator has, and the names of their columns."""
        fitted, tags = self.fitted, self.task.level == "sets"
        names = (
            self.task.classes[: self.task.outputs] if tags else getattr(fitted, "classes_", None)
        )
        if hasattr(fitted, "predict_proba"):
            chances = fitted.predict_proba(X)
            if isinstance(chances, list):  # one table for each tag
                chances = np.column_stack([1 - each[:, 0] for each in chances])
            return np.clip(chances, 0, 1), names
        if hasattr(fitted, "decision_function") and names is not None:
            scores = fitted.decision_function(X)
            if scores.ndim == 1:
                return expit([-scores, scores]).T, names
            if scores.shape[1] == len(names):  # and not one for each pair
                return expit(scores) if tags else softmax(scores, axis=1), names
        return fitted.predict(X), names


@dataclass(frozen=True)
class Given:
    """Scores that the user made out of fold, by output and by position in the table."""

    scores: Array

    def __call__(self, rows: Coded) -> list[Array]:
        return [self.scores[:, rows.position]]
