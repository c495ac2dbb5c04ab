"""Labels that are sets of tags. A belief is the log odds of each common tag, and so are the events.

A target has one bit for each common tag. A wrong label has each at its base rate.
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, log_expit, logit

from sourcevet._crowd import tags
from sourcevet._crowd.answers import Answers, Crowd, Target
from sourcevet._tasks.classes import probabilities
from sourcevet._tasks.task import LEAST_CHANCE, Array, Link, Outcome, Task

MOST_COMMON = 50


class Tags(Task):
    """`classes` are the tags, commonest first, and `rates` the log odds of the common ones."""

    level = "sets"

    def __init__(self, names: pd.Index, rates: Array) -> None:
        self.classes, self.rates, self.outputs = names, rates[:, None], len(rates)
        self.groups = [*names[: self.outputs], "(no common tag)"]

    @classmethod
    def fit(cls, labels: pd.Index, y: pd.Series, keys: NDArray[np.uint64]) -> Self:
        counts = cls(labels, np.empty(0)).answers(y).sum(axis=0)
        order = np.argsort(-counts, kind="stable")
        return cls(labels[order], logit((counts[order[:MOST_COMMON]] + 0.5) / (len(y) + 1)))

    def answers(self, y: pd.Series) -> sparse.csr_array:
        each = y.reset_index(drop=True).explode().dropna()
        codes = self.classes.get_indexer(each)
        cells = each.index[codes >= 0], codes[codes >= 0]
        return sparse.csr_array((np.ones(len(cells[0]), bool), cells), (len(y), len(self.classes)))

    def encode(self, y: pd.Series) -> NDArray:
        return self.answers(y)[:, : self.outputs] @ (1 << np.arange(self.outputs))

    def decode(self, target: Target) -> NDArray:
        held = sparse.csr_array(target if sparse.issparse(target) else self._has(target).T)
        names = np.split(self.classes.to_numpy()[held.indices], held.indptr[1:-1])
        sets = (tuple(sorted(each.tolist(), key=str)) for each in names)
        return np.fromiter(sets, object, held.shape[0])

    def group_of(self, target: NDArray) -> NDArray[np.intp]:
        """The rarest of the common tags, which says most about a row."""
        return np.where(target > 0, np.frexp(target)[1] - 1, self.outputs)

    def base(self, target: NDArray, weight: Array) -> Array:
        return logit((self._has(target) @ weight + 0.5) / (weight.sum() + 1))[:, None]

    def loss(self, scores: Array, target: NDArray) -> tuple[Array, Array, Array]:
        has, chances = self._has(target), expit(scores)
        return -_log_chance(scores, has), has - chances, chances * (1 - chances)

    def link(self, scores: Array, hint: Array | None, target: NDArray) -> Link:
        return _as_they_are

    def events(self, belief: Array, target: NDArray) -> tuple[Array, NDArray[np.bool_]]:
        return belief, self._has(target)

    def adjusted(self, belief: Array, slope: Array | float, shift: Array | float) -> Array:
        return slope * belief + shift

    def log_chances(self, belief: Array, target: NDArray) -> tuple[Array, Array]:
        has = self._has(target)
        return _log_chance(belief, has), _log_chance(self.rates, has)

    def outcome(self, belief: Array, target: NDArray) -> Outcome:
        chances, expected = expit(belief), (1 << np.arange(self.outputs)) @ (belief > 0)
        risk = -np.expm1(log_expit(np.abs(belief)).sum(axis=0))
        mean, variance = chances.sum(axis=0), (chances * (1 - chances)).sum(axis=0)
        residual = np.bitwise_count(target) - mean
        return Outcome(expected, expected != target, risk, mean, residual, variance)

    def prior(self, belief: Array) -> Array:
        return expit(belief.T.astype(np.float64))

    def scores(self, prior: Array) -> tuple[Array, Array | None]:
        return logit(np.clip(prior.T, LEAST_CHANCE, 1 - LEAST_CHANCE)), None

    def prior_of(self, predictions: Any, columns: Any = None) -> Array:
        return probabilities(np.asarray(predictions), columns, self.classes)[:, : self.outputs]

    def crowd(self, answers: Answers, **options: Any) -> Crowd:
        return tags.Tags.fit(answers, **options)

    def to_fit(self, target: NDArray) -> NDArray:
        return self._has(target).T.astype(int)

    def match(self, given: Target, gold: Target) -> Array:
        both = (given * gold).sum(axis=1)
        either = given.sum(axis=1) + gold.sum(axis=1) - both
        return np.where(either > 0, both / np.maximum(either, 1), 1)

    def _has(self, target: NDArray) -> NDArray[np.bool_]:
        return (target >> np.arange(self.outputs)[:, None] & 1).astype(bool)


def _log_chance(scores: Array, has: NDArray[np.bool_]) -> Array:
    return log_expit(np.where(has, scores, -scores)).sum(axis=0)


def _as_they_are(scores: Array, hint: Array | None) -> Array:
    return scores
