"""Penalised linear models under any loss, for the audit's rule and for the default model.

With scores s = x W + b, the solver minimises

    sum over rows of weight * loss(s, target) + penalty |W|^2 / 2 + pull |b - base|^2 / 2

by L-BFGS, preconditioned with the Hessian at the start. For one output of a narrow dense table the
first step is therefore Newton's, which solves ridge regression exactly.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array

# The prior variance of a weight, on rows of about unit length.
VARIANCE = 4.0


class Loss(Protocol):
    """Scores are by output and row."""

    @property
    def outputs(self) -> int: ...

    def base(self, target: Array, weight: Array) -> Array:
        """The scores of a model that knows nothing of the row, as one column."""

    def loss(self, scores: Array, target: Array) -> tuple[Array, Array, Array]:
        """Each row's loss, and its downward slope and its curvature in each score."""


class Precision(NamedTuple):
    """Stop after `steps`, or once the mean loss is expected to fall by less than `gain`.

    Dense tables of up to `columns` columns get the whole Hessian, and others its diagonal.
    """

    gain: float
    steps: int
    columns: int = 200


@dataclass(frozen=True)
class Linear:
    """`weights` has a row for each column of the design and a column for each output."""

    weights: Array
    intercept: Array

    @classmethod
    def fit(
        cls,
        task: Loss,
        X: Matrix,
        target: Array,
        weight: Array,
        *,
        penalty: float = 1 / VARIANCE,
        pull: float = 1 / VARIANCE,
        start: Linear | None = None,
        precision: Precision | None = None,
    ) -> Linear:
        """The default is a rough fit, which is enough for scores that are calibrated afterwards."""
        precision = precision or Precision(5e-5, 60 if task.outputs <= 30 else 25)
        cuts = blocks(max(1, len(target)), task.outputs)
        parts = [(X[rows] if cuts[1:] else X, target[rows], weight[rows]) for rows in cuts]
        # The parameters are one array: the weights, and below them the intercept.
        centre = np.vstack([np.zeros((X.shape[1], task.outputs)), task.base(target, weight).T])
        penalties = np.append(np.full(X.shape[1], penalty), pull)[:, None]
        hessian = _Hessian(penalties, not sparse.issparse(X) and X.shape[1] <= precision.columns)

        def objective(at: Array, hessian: _Hessian | None = None) -> tuple[float, Array]:
            model, gradient = cls(at[:-1], at[-1]), penalties * (at - centre)
            total = np.vdot(gradient, at - centre) / 2
            for block, labels, counts in parts:
                losses, slopes, curvature = task.loss(model(block), labels)
                total += counts @ losses
                slopes *= counts
                gradient -= _column_sums(block, slopes)
                if hessian:
                    hessian.add(block, curvature * counts)
            return total, gradient

        first = centre if start is None else np.vstack([start.weights, start.intercept])
        loss, gradient = objective(first, hessian)
        enough = precision.gain * weight.sum()
        best = _lbfgs(objective, first, loss, gradient, hessian.inverse(), enough, precision.steps)
        return cls(best[:-1], best[-1])

    def __call__(self, X: Matrix) -> Array:
        """The scores by output and row, in single precision if `X` is."""
        weights = self.weights.astype(np.result_type(X.dtype, np.float32), copy=False)
        scores = np.ascontiguousarray(weights.T @ X.T)
        scores += self.intercept[:, None]
        return scores

    def scores(self, X: Matrix) -> NDArray[np.float64]:
        """The scores by row and output."""
        return X @ self.weights + self.intercept

    def scaled(self, factor: float, shift: float = 0.0) -> Linear:
        return Linear(factor * self.weights, factor * self.intercept + shift)


def blocks(rows: int, width: int) -> list[slice]:
    """Slices of the rows that keep a rows-by-`width` array small, even for thousands of classes."""
    step = max(1, 2_000_000 // max(width, 20))
    return [slice(start, start + step) for start in range(0, rows, step)]


def _column_sums(X: Matrix, values: Array) -> Array:
    """[X 1]' values', for `values` by output and row."""
    values = values.astype(np.result_type(X.dtype, np.float32), copy=False)
    return np.vstack([(values @ X).T, values.sum(axis=1)])


class _Hessian:
    """Each output's curvature in each column, and if `whole`, one correlation matrix for all."""

    def __init__(self, penalties: Array, whole: bool) -> None:
        self.penalties, self.whole = penalties, whole
        self.sums = self.squares = self.products = np.zeros((1, 1))

    def add(self, X: Matrix, curvature: Array) -> None:
        self.sums = self.sums + _column_sums(X, curvature)
        self.squares = self.squares + _column_sums(X**2, curvature)
        if self.whole:
            scaled = X * np.sqrt(curvature.mean(axis=0))[:, None]
            self.products = self.products + scaled.T @ scaled

    def inverse(self) -> Callable[[Array], Array]:
        """Centring the columns separates the weights from the intercept."""
        total, penalties = self.sums[-1] + self.penalties[-1] + 1e-12, self.penalties[:-1]
        sums = self.sums[:-1]
        means = sums / total
        spread = np.sqrt(np.maximum(self.squares[:-1] - sums * means, 0) + penalties)
        mixing = None
        if self.whole:
            shared = sums.mean(axis=1)
            covariance = self.products - np.outer(shared, shared) / total.mean()
            covariance += np.diag(penalties[:, 0])
            scale = np.sqrt(covariance.diagonal())
            mixing = np.linalg.inv(covariance / np.outer(scale, scale))

        def solve(gradient: Array) -> Array:
            step = (gradient[:-1] - means * gradient[-1]) / spread
            step = (step if mixing is None else mixing @ step) / spread
            return np.vstack([step, gradient[-1] / total - (means * step).sum(axis=0)])

        return solve


def _lbfgs(
    objective: Callable[[Array], tuple[float, Array]],
    at: Array,
    loss: float,
    gradient: Array,
    solve: Callable[[Array], Array],
    enough: float,
    steps: int,
) -> Array:
    """Algorithm 7.5 of Nocedal and Wright, with backtracking. SciPy's takes no preconditioner."""
    history: deque[tuple[Array, Array, float]] = deque(maxlen=6)
    scale = 1.0
    for _ in range(steps):
        step, shares = -gradient, []
        for s, y, sy in reversed(history):
            shares.append(np.vdot(s, step) / sy)
            step -= shares[-1] * y
        step = scale * solve(step)
        for (s, y, sy), share in zip(history, reversed(shares), strict=True):
            step += (share - np.vdot(y, step) / sy) * s
        while True:
            gain = -np.vdot(gradient, step)
            if not gain > 2 * enough:
                return at + step
            new_loss, new_gradient = objective(at + step)
            if new_loss <= loss - 1e-4 * gain:
                break
            step /= 4
        y = new_gradient - gradient
        if (sy := float(np.vdot(step, y))) > 0:
            history.append((step, y, sy))
            scale = sy / float(np.vdot(y, solve(y)))
        at, loss, gradient = at + step, new_loss, new_gradient
    return at
