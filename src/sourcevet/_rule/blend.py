"""Calibrate a sum of several learners' scores, under any task's loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize

from sourcevet._tasks.task import Array, Task

# In log odds. Pooling sources with this spread flattens a rule by about a hundredth.
SLIGHT_SPREAD = 0.25
MOST_FITS = 5
# With more classes, any one is too small a part of the rest for a source's own odds to matter.
MOST_CLASSES = 20


@dataclass(frozen=True)
class Blend:
    """The calibrated sum of several learners' out-of-fold scores. None counts against itself.

    Sources' own intercepts have the `spread` about this one, or it is 0.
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
        """Each `source` has a random intercept, fitted by penalised quasi-likelihood.

        The blend is then that of a typical source. Pooling sources that differ would flatten it.
        """
        base, count, rows = task.base(target, weight), len(terms), np.arange(len(target))
        stacked = np.array(terms, dtype=float).reshape(count, task.outputs, len(rows))
        centres = stacked.mean(axis=2, keepdims=True)
        stacked -= centres
        pooled = source is None or task.outputs > MOST_CLASSES
        group = 0 * rows if pooled else pd.factorize(source)[0]
        held = sparse.csr_array((np.ones(len(rows)), (group, rows)))
        common, spread = count + task.outputs, 0.0

        def offsets(flat: Array) -> Array:
            return spread * flat[common:].reshape(-1, task.outputs).T

        def losses(flat: Array) -> tuple[Array, Array, Array]:
            scores = np.tensordot(flat[:count], stacked, 1) + (base + flat[count:common, None])
            return task.loss(scores + offsets(flat)[:, group] if spread else scores, target)

        def total(flat: Array) -> tuple[Array, Array]:
            each, slopes, _ = losses(flat)
            slopes *= weight
            pull = np.append(np.tensordot(stacked, slopes, 2), slopes.sum(axis=1))
            pull = np.append(pull, spread * (held @ slopes.T)) if spread else pull
            # The penalty keeps a rule that was never wrong on a few rows from being certain.
            return weight @ each + flat @ flat / 2, flat - pull

        flat = np.append(np.ones(count) / max(1, count), np.zeros(task.outputs))
        for more in reversed(range(1 if pooled else MOST_FITS)):
            bounds = [(0, None)] * count + [(None, None)] * (len(flat) - count)
            flat = minimize(total, flat, jac=True, bounds=bounds, options={"ftol": 1e-6}).x
            if not more:
                break
            pull, mass = (weight * each for each in losses(flat)[1:])
            own = offsets(flat) if spread else np.zeros((task.outputs, held.shape[0]))
            wider = _spread(held, pull + mass * own[:, group], mass, spread)
            if wider < spread + SLIGHT_SPREAD:
                break
            flat, spread = np.append(flat[:common], own.T / wider), wider
        shares = flat[:count]
        intercept = base + flat[count:common, None] - np.tensordot(shares, centres, 1)
        return cls(shares, intercept, spread)

    def __call__(self, terms: Sequence[Array], rows: int) -> Array:
        scores = np.repeat(self.intercept.astype(np.float32), rows, axis=1)
        for share, term in zip(self.shares, terms, strict=True):
            scores += share * term
        return scores


def _spread(held: sparse.csr_array, pull: Array, mass: Array, before: float) -> float:
    """Of the groups' offsets, from how far the rows that each has `held` pull the same way.

    Two rows of a group share the product of their masses times the offsets' variance.
    """
    weight = 1 / (1 + held @ mass.T * before**2) ** 2
    found, unit = ((weight * ((held @ e.T) ** 2 - held @ e.T**2)).sum() for e in (pull, mass))
    return float(np.sqrt(max(0, found) / (unit + 1 / (1 + before**2) ** 2)))
