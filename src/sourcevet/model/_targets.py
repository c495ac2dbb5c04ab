"""Targets with their weights, and the loss by which the default model is fitted and chosen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from sourcevet._linear import Linear, Matrix, Precision


@dataclass(frozen=True)
class Targets:
    """Class codes from 0 to `classes` - 1, or numbers where `classes` is None."""

    values: NDArray
    weights: NDArray[np.float64]
    classes: int | None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray | slice) -> Targets:
        return replace(self, values=self.values[rows], weights=self.weights[rows])

    @property
    def outputs(self) -> int:
        return outputs(self.classes)

    @cached_property
    def firm(self) -> NDArray[np.intp]:
        """The rows that have a say in scales and limits. A very light row may hold anything."""
        usual = np.average(self.weights, weights=self.weights)
        return np.flatnonzero(self.weights >= usual / 10)

    def losses(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each row's log loss, or its squared error, times its weight."""
        if self.classes is None:
            return self.weights * (scores[:, 0] - self.values) ** 2
        return -self.weights * log_probabilities(scores)[np.arange(len(self)), self.values]

    def base(self, target: NDArray, weight: NDArray) -> NDArray:
        if self.classes is None:
            return np.full((1, 1), np.average(target, weights=weight))
        shares = np.log(np.bincount(target, weight))[:, None]
        return shares[1:] - shares[0] if self.outputs == 1 else shares - shares.mean()

    def loss(self, scores: NDArray, target: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """As the linear solver asks: half the squared error, or log loss. Overwrites `scores`."""
        if self.classes is None:
            errors = target - scores
            return errors[0] ** 2 / 2, errors, np.ones_like(errors)
        if self.outputs == 1:
            chances = special.expit(scores)
            losses = -special.log_expit((2 * target - 1) * scores[0])
            return losses, target - chances, chances * (1 - chances)
        given = target, np.arange(len(target))
        scores -= scores.max(axis=0)
        own = scores[given]
        totals = np.exp(scores, out=scores).sum(axis=0)
        slopes = np.divide(scores, -totals, out=scores)
        curvature = -1 - slopes
        curvature *= slopes
        slopes[given] += 1
        return np.log(totals) - own, slopes, curvature

    def weighted_columns(self) -> sparse.csr_array:
        """One column for each class, or the one numeric target, times the weights."""
        if self.classes is None:
            return sparse.csr_array((self.weights * self.values)[:, None])
        cells = (self.weights, (np.arange(len(self)), self.values))
        return sparse.csr_array(cells, shape=(len(self), self.classes))


def fit_linear(
    matrix: Matrix, targets: Targets, penalty: float, start: Linear | None = None
) -> Linear:
    """Ridge or logistic regression."""
    # Each step costs as much as there are classes, so many classes stop at a coarser optimum.
    precision = Precision(min(1e-6 * targets.outputs, 1e-3), 200)
    if targets.classes is None:
        precision = Precision(1e-7, 1_000, columns=2_000)
    rows = matrix, targets.values, targets.weights
    return Linear.fit(targets, *rows, penalty=penalty, pull=0, start=start, precision=precision)


def outputs(classes: int | None) -> int:
    """How many scores a row gets. Two classes share one: the log odds of the second."""
    return classes if classes is not None and classes > 2 else 1


def log_probabilities(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    if scores.shape[1] == 1:
        return special.log_expit(scores * [-1, 1])
    return special.log_softmax(scores, axis=1)
