"""Boosted symmetric trees, which correct what the linear model gets wrong.

The rule is applied to every row of the table, so its speed is the audit's. A symmetric tree asks
the same questions of all rows, and NumPy can answer each for a whole block at once. That is many
times faster than walking scikit-learn's trees row by row, and one tree serves all classes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TREES, DEPTH, STEP = 30, 5, 0.4
BINS = 32
# A tree's questions are chosen on this many rows and columns. Its answers use all rows.
SEARCHED_ROWS, SEARCHED_COLUMNS = 4_000, 24
# The weight of an imaginary row with nothing to correct, in each leaf.
DAMPING = 6.0

# From scores, by output and row, to the loss's downward slope and its curvature.
Slopes = Callable[[NDArray[np.float64]], tuple[NDArray[np.float64], NDArray[np.float64]]]


class _Tree(NamedTuple):
    columns: list[int]
    thresholds: list[float]
    answers: NDArray[np.float64]  # by output and leaf


@dataclass(frozen=True)
class Trees:
    """Arrays are by column or output first, and by row second. A missing value counts as low."""

    trees: list[_Tree]

    @classmethod
    def fit(cls, X: NDArray, scores: NDArray, slopes: Slopes, weight: NDArray, seed: int) -> Trees:
        rng, scores, trees = np.random.default_rng(seed), scores.copy(), []
        edges = np.array([_edges(column) for column in X])
        order = rng.permutation(len(weight))  # so that any span of the bins is a random sample
        shuffled, bins = X.take(order, axis=1), np.zeros(X.shape, np.uint8)
        for edge in edges.T:
            bins += shuffled > edge[:, None]
        for _ in range(TREES):
            slope, curvature = (weight * each for each in slopes(scores))
            first = rng.integers(1 + max(0, len(weight) - SEARCHED_ROWS))
            span = slice(first, first + SEARCHED_ROWS)
            searched = rng.permutation(len(X))[:SEARCHED_COLUMNS]
            output = rng.integers(len(scores))
            cells, rows = bins[searched, span], order[span]
            found = _questions(cells, slope[output, rows], curvature[output, rows])
            columns = [int(searched[column]) for column, _ in found]
            thresholds = [edges[c][edge] for c, (_, edge) in zip(columns, found, strict=True)]
            leaf = _leaves(X, columns, thresholds)
            answers = STEP * _by_leaf(leaf, slope) / (_by_leaf(leaf, curvature) + DAMPING)
            scores += answers.take(leaf, axis=1)
            trees.append(_Tree(columns, thresholds, answers))
        return cls(trees)

    def corrected(self, X: NDArray, scores: NDArray) -> NDArray[np.float64]:
        scores = scores.copy()
        for columns, thresholds, answers in self.trees:
            scores += answers.take(_leaves(X, columns, thresholds), axis=1, mode="clip")
        return scores


def _edges(column: NDArray) -> NDArray[np.float64]:
    """Half follow the rows and half the distinct values, which finds the tail beyond a spike."""
    ordered = np.sort(column[~np.isnan(column)])
    steps = np.arange(1, BINS // 2) / (BINS // 2)
    cuts = [
        each[(steps * len(each)).astype(int)] for each in (ordered, np.unique(ordered)) if len(each)
    ]
    edges = np.unique(np.concatenate([[-np.inf], *cuts]))
    return np.pad(edges, (0, BINS - len(edges)), constant_values=np.inf)


def _questions(cells: NDArray, slope: NDArray, curvature: NDArray) -> list[tuple[int, int]]:
    """Level by level, the column and edge whose split of every leaf lowers the loss most."""
    width = len(cells)
    place = cells.astype(np.intp) * width + np.arange(width)[:, None]
    # As one complex number, both are summed in one pass, which takes half of the time.
    both = np.tile(slope + 1j * curvature, width)
    found: list[tuple[int, int]] = []
    for level in range(DEPTH):
        sums = np.zeros((2**level, BINS, width), complex)
        np.add.at(sums.ravel(), place.ravel(), both)
        sums = sums.cumsum(axis=1)
        pull, mass = sums.real, sums.imag
        gain = pull**2 / (mass + DAMPING) + (pull[:, -1:] - pull) ** 2 / (
            mass[:, -1:] - mass + DAMPING
        )
        edge, column = divmod(int(gain.sum(axis=0).argmax()), width)
        place += sums.size * (cells[column] > edge)
        found.append((column, edge))
    return found


def _leaves(X: NDArray, columns: list[int], thresholds: list[float]) -> NDArray[np.intp]:
    leaf = np.zeros(X.shape[1], dtype=np.uint8)
    for column, threshold in zip(columns, thresholds, strict=True):
        leaf += leaf
        leaf += (X[column] > threshold).view(np.uint8)
    return leaf.astype(np.intp)


def _by_leaf(leaf: NDArray, values: NDArray) -> NDArray[np.float64]:
    return np.array([np.bincount(leaf, each, 2**DEPTH) for each in values])
