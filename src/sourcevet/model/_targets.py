"""Targets with their weights, and the loss by which the default model is fitted and chosen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special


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

    def weighted_columns(self) -> sparse.csr_array:
        """One column for each class, or the one numeric target, times the weights."""
        if self.classes is None:
            return sparse.csr_array((self.weights * self.values)[:, None])
        cells = (self.weights, (np.arange(len(self)), self.values))
        return sparse.csr_array(cells, shape=(len(self), self.classes))


def outputs(classes: int | None) -> int:
    """How many scores a row gets. Two classes share one: the log odds of the second."""
    return classes if classes is not None and classes > 2 else 1


def log_probabilities(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    if scores.shape[1] == 1:
        return special.log_expit(scores * [-1, 1])
    return special.log_softmax(scores, axis=1)


def blocks(rows: int, width: int) -> list[slice]:
    """Slices of the rows that keep a rows-by-`width` array small, even for thousands of classes."""
    step = max(1, 2_000_000 // max(width, 20))
    return [slice(start, start + step) for start in range(0, rows, step)]
