"""Calibrate a sum of several learners' scores, under any task's loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from sourcevet._tasks.task import Array, Task


@dataclass(frozen=True)
class Blend:
    """The calibrated sum of several learners' out-of-fold scores. None counts against itself."""

    shares: Array
    intercept: Array

    @classmethod
    def fit(cls, task: Task, terms: Sequence[Array], target: NDArray, weight: Array) -> Blend:
        base, count = task.base(target, weight), len(terms)
        stacked = np.array(terms, dtype=float).reshape(count, task.outputs, len(target))
        centres = stacked.mean(axis=2, keepdims=True)
        stacked -= centres

        def loss(flat: Array) -> tuple[Array, Array]:
            scores = np.tensordot(flat[:count], stacked, 1) + (base + flat[count:, None])
            losses, slopes, _ = task.loss(scores, target)
            slopes *= weight
            pull = np.append(np.tensordot(stacked, slopes, 2), slopes.sum(axis=1))
            # The penalty keeps a rule that was never wrong on a few rows from being certain.
            return weight @ losses + flat @ flat / 2, flat - pull

        start = np.append(np.ones(count) / max(1, count), np.zeros(task.outputs))
        bounds = [(0, None)] * count + [(None, None)] * task.outputs
        flat = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x
        shares = flat[:count]
        return cls(shares, base + flat[count:, None] - np.tensordot(shares, centres, 1))

    def __call__(self, terms: Sequence[Array], rows: int) -> Array:
        scores = np.repeat(self.intercept.astype(np.float32), rows, axis=1)
        for share, term in zip(self.shares, terms, strict=True):
            scores += share * term
        return scores
