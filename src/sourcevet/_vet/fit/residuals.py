"""How the rule's answers and residuals vary over the grid, in the members' rows."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sourcevet._rule.rule import Rule
from sourcevet._table.coding import Coded
from sourcevet._tasks.task import Array, Outcome
from sourcevet._vet.reference import Covariance, Grid
from sourcevet._vet.summarise.rows import Evaluated
from sourcevet._vet.summarise.sums import by_bin

MOST_ROWS, MOST_COMPARED, MOST_DIRECTIONS = 8_000, 2_000, 30


def relevance(bins: NDArray[np.uint8], guess: NDArray, count: Array) -> Array:
    """How much each column has to do with the rule's `guess`, from 0 to 1, by Pearson's chi²."""
    shown = slice(None, None, 1 + len(count) // (2 * MOST_ROWS))
    answer, found = np.unique(guess[shown], return_inverse=True)[1].clip(max=50), []
    for cells in bins[:, shown]:
        table = np.bincount(answer * 32 + cells, count[shown], 32 * (answer.max() + 1))
        table = table.reshape(-1, 32)
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / (table.sum() + 1e-9)
        free = (table.shape[0] - 1) * (table.shape[1] - 1)
        found.append(max(0, ((table - expected) ** 2 / expected).sum() - free))
    return np.array(found) / max([1e-9, *found])


def profiles(
    grid: Grid, bins: NDArray[np.uint8], guess: NDArray, count: Array, classes: int
) -> Array:
    """By class, the share of the rows with that `guess` that lie in each bin."""
    if not classes:
        return np.zeros((0, grid.starts[-1]))
    held = by_bin(grid, bins, guess, count, classes)
    return held / np.maximum(np.bincount(guess, count, classes), 1e-9)[:, None]


def covariances(
    grid: Grid, bins: NDArray[np.uint8], outcome: Outcome, count: Array
) -> tuple[tuple[Covariance, ...], float]:
    """Without an offset, and without a slope too; and the variance of one residual."""
    at = np.flatnonzero(count)
    at = at[:: 1 + len(at) // MOST_ROWS]
    mass = count[at] * outcome.variance[at] / max(count[at].sum(), 1)
    held = np.zeros((len(at), grid.starts[-1]), np.float32)
    np.put_along_axis(held, (bins[:, at] + grid.starts[:-1, None]).T, 1, axis=1)
    weighted = held.T * mass.astype(np.float32)
    together, regions = weighted @ held, grid.regions[1]
    # Ranges are sums of bins, so their largest directions are the smooth ones.
    root = np.linalg.cholesky(regions @ regions.T + 1e-6 * np.eye(len(regions)))
    found = []
    for sloped in (False, True):
        trends = np.column_stack([np.ones(len(at)), sloped * outcome.score[at]])
        link = weighted @ trends
        given = link @ np.linalg.pinv(trends.T * mass @ trends, rcond=1e-9)
        covariance = together - given @ link.T
        values, vectors = np.linalg.eigh(root.T @ covariance @ root)
        largest = np.flatnonzero(values > 1e-3 * mass.sum() + 1e-9)[-MOST_DIRECTIONS:]
        whiten = root @ vectors[:, largest] / np.sqrt(values[largest])
        found.append(Covariance(given, covariance, whiten))
    return tuple(found), float(mass.sum()) + 1e-9


def fold_effects(rule: Rule, grid: Grid, rows: Coded, evaluated: Evaluated, count: Array) -> Array:
    """By fold, the residuals that its fit alone adds for each row: by bin, and last their moment.

    Folds learn from different sources, so each errs in its own way, and its sources with it.
    """
    if not len(at := np.flatnonzero(count)) or not rule.fold_of_source.any():
        return np.zeros((1 + rule.fold_of_source.max(), grid.starts[-1] + 1))
    at = at[:: 1 + len(at) // MOST_COMPARED]
    shown, share, sums = rows.take(at), count[at] / count[at].sum(), []
    score = rule.task.outcome(evaluated.belief[:, at], shown.target).score
    for voice in np.unique(rule.fold_of_source, return_index=True)[1]:
        belief = rule.without_answers(shown.regrouped(shown.source, np.full(len(at), voice)))
        residual = rule.task.outcome(belief, shown.target).residual * share
        by_place = by_bin(grid, evaluated.bins[:, at], 0 * at, residual, 1)
        sums.append(np.append(by_place, residual @ score))
    return sums - np.mean(sums, axis=0)
