"""Calibrate a sum of several learners' scores, under any task's loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize

from sourcevet._tasks.task import Array, Task

# In log odds. Pooling sources with this spread flattens a rule by about a hundredth.
SLIGHT_SPREAD = 0.25
MOST_REFITS = 4
# With more classes, any one is too small a part of the rest for a source's own odds to matter.
MOST_CLASSES = 20


@dataclass(frozen=True)
class Blend:
    """The calibrated sum of several learners' out-of-fold scores. None counts against itself.

    Sources' own intercepts have the `spread`, or it is 0.
    """

    shares: Array
    intercept: Array
    spread: float

    @classmethod
    def fit(
        cls,
        task: Task,
        terms: Sequence[Array],
        target: NDArray,
        weight: Array,
        source: NDArray[np.intp] | None = None,
    ) -> Blend:
        """The shares are those within each `source`, as pooling unlike ones would flatten them."""
        count = len(terms)
        stacked = np.array(terms, dtype=float).reshape(count, task.outputs, len(target))
        centres = stacked.mean(axis=2, keepdims=True)
        stacked -= centres
        pooled = _Regression(task, stacked, task.base(target, weight), target, weight)
        flat = pooled.solve(np.append(np.ones(count) / max(1, count), np.zeros(task.outputs)))
        shares, intercept, spread = flat[:count], flat[count:], 0.0
        if source is not None and task.outputs <= MOST_CLASSES:
            shares, spread = _within_sources(pooled, flat, source)
        if spread:  # that of all rows, or a class that one source has would be all its own offset
            known = pooled.base + np.tensordot(shares, stacked, 1)
            intercept = replace(pooled, terms=stacked[:0], base=known).solve(intercept)
        intercept = pooled.base + intercept[:, None] - np.tensordot(shares, centres, 1)
        return cls(shares, intercept, spread)

    def __call__(self, terms: Sequence[Array], rows: int) -> Array:
        scores = np.repeat(self.intercept.astype(np.float32), rows, axis=1)
        for share, term in zip(self.shares, terms, strict=True):
            scores += share * term
        return scores


@dataclass(frozen=True)
class _Regression:
    """Its coefficients lie flat: the terms' shares, the intercept, and any offsets of `groups`.

    That matrix is by group and row, and holds the offsets' spread where the group has the row.
    """

    task: Task
    terms: Array
    base: Array
    target: NDArray
    weight: Array
    groups: sparse.csr_array | None = None

    def offsets(self, flat: Array) -> Array | float:
        if self.groups is None:
            return 0.0
        own = flat[len(self.terms) :].reshape(-1, self.task.outputs)[1:]
        return (self.groups.T @ own).T

    def loss(self, flat: Array) -> tuple[Array, Array, Array]:
        count = len(self.terms)
        known = self.base + flat[count : count + self.task.outputs, None] + self.offsets(flat)
        return self.task.loss(np.tensordot(flat[:count], self.terms, 1) + known, self.target)

    def solve(self, start: Array) -> Array:
        def total(flat: Array) -> tuple[Array, Array]:
            losses, slopes, _ = self.loss(flat)
            slopes *= self.weight
            pull = np.append(np.tensordot(self.terms, slopes, 2), slopes.sum(axis=1))
            pull = pull if self.groups is None else np.append(pull, self.groups @ slopes.T)
            # The penalty keeps a rule that was never wrong on a few rows from being certain.
            return self.weight @ losses + flat @ flat / 2, flat - pull

        bounds = [(0, None)] * len(self.terms) + [(None, None)] * (len(start) - len(self.terms))
        return minimize(total, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x


def _within_sources(
    model: _Regression, flat: Array, source: NDArray[np.intp]
) -> tuple[Array, float]:
    """The shares, and the spread of random intercepts, by penalised quasi-likelihood."""
    count, outputs, spread = len(model.terms), model.task.outputs, 0.0
    cells = pd.factorize(source)[0], np.arange(len(source))
    held = sparse.csr_array((np.ones(len(source)), cells))
    flat = np.pad(flat, (0, held.shape[0] * outputs))
    for _ in range(MOST_REFITS):
        pull, mass = (model.weight * each for each in model.loss(flat)[1:])
        pull += mass * model.offsets(flat)
        # Two rows of a source pull the same way by their masses times the offsets' variance.
        worth = 1 / (1 + held @ mass.T * spread**2) ** 2
        found, unit = ((worth * ((held @ e.T) ** 2 - held @ e.T**2)).sum() for e in (pull, mass))
        wider = float(np.sqrt(max(0, found) / (unit + 1 / (1 + spread**2) ** 2)))
        if wider < spread + SLIGHT_SPREAD:
            break
        flat[count + outputs :] *= spread / wider
        model, spread = replace(model, groups=wider * held), wider
        flat = model.solve(flat)
    return flat[:count], spread
