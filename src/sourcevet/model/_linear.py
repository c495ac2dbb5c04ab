"""Ridge and logistic regression, as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from sourcevet.model._targets import Targets, blocks

Matrix: TypeAlias = NDArray[np.float64] | sparse.csr_array


@dataclass(frozen=True)
class Linear:
    """`weights` has a row for each column of the design and a column for each score."""

    weights: NDArray[np.float64]
    intercept: NDArray[np.float64]

    def scores(self, matrix: Matrix) -> NDArray[np.float64]:
        return matrix @ self.weights + self.intercept

    def scaled(self, factor: float, shift: float = 0.0) -> Linear:
        return Linear(factor * self.weights, factor * self.intercept + shift)


def fit_linear(
    matrix: Matrix, targets: Targets, penalty: float, start: Linear | None = None
) -> Linear:
    if targets.classes is not None:
        return _logistic(matrix, targets, penalty, start)
    if not matrix.shape[1]:
        mean = np.average(targets.values, weights=targets.weights)
        return Linear(np.zeros((0, 1)), np.array([mean]))
    from sklearn.linear_model import Ridge  # slow to load, and not needed to predict

    ridge = Ridge(alpha=penalty, tol=1e-6).fit(matrix, targets.values, targets.weights)
    return Linear(ridge.coef_.reshape(-1, 1), np.array([ridge.intercept_]))


def _logistic(matrix: Matrix, targets: Targets, penalty: float, start: Linear | None) -> Linear:
    """Summed block by block: scikit-learn's solvers hold several rows-by-classes arrays at once."""
    from scipy import optimize

    width, total = targets.outputs, targets.weights.sum()
    parts = [(matrix[rows], targets.take(rows)) for rows in blocks(len(targets), width)]
    # Smaller units for the intercept, whose column is longer than any other, speed up the solver.
    unit = 1 / np.sqrt(matrix.shape[1] + 1)

    def unpack(flat: NDArray) -> Linear:
        return Linear(flat[width:].reshape(-1, width), unit * flat[:width])

    def objective(flat: NDArray) -> tuple[float, NDArray]:
        model = unpack(flat)
        loss = penalty * np.vdot(model.weights, model.weights) / 2
        slopes, shift = penalty * model.weights, np.zeros(width)
        for block, part in parts:
            part_loss, residuals = _loss_and_residuals(model.scores(block), part)
            loss += part_loss
            slopes += block.T @ residuals
            shift += residuals.sum(axis=0)
        return loss / total, np.append(unit * shift, slopes) / total

    if start is None:
        shares = np.log(np.bincount(targets.values, targets.weights))
        odds = shares[1:] - shares[0] if width == 1 else shares - shares.mean()
        start = Linear(np.zeros((matrix.shape[1], width)), odds)
    # Each step costs as much as there are classes, so many classes stop at a coarser optimum.
    options = {"maxiter": 200, "maxcor": 6, "ftol": min(1e-6 * width, 1e-3), "gtol": 1e-7}
    first = np.append(start.intercept / unit, start.weights)
    return unpack(
        optimize.minimize(objective, first, method="L-BFGS-B", jac=True, options=options).x
    )


def _loss_and_residuals(scores: NDArray, targets: Targets) -> tuple[float, NDArray]:
    """The summed log loss, and its slope in each score. This overwrites `scores`."""
    weights = targets.weights
    if targets.outputs == 1:
        residuals = weights * (special.expit(scores[:, 0]) - targets.values)
        return targets.losses(scores).sum(), residuals[:, None]
    given = np.arange(len(targets)), targets.values
    scores -= scores.max(axis=1, keepdims=True)
    own = scores[given]
    totals = np.exp(scores, out=scores).sum(axis=1)
    scores *= (weights / totals)[:, None]
    scores[given] -= weights
    return weights @ (np.log(totals) - own), scores
