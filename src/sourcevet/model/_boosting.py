"""Grow trees with scikit-learn, and copy them out into our own arrays."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, stats
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from sourcevet.model._targets import Targets
from sourcevet.model._trees import Trees, ranked

MOST_ROUNDS = 500
MOST_BINS = 255
FEWEST_ROWS_OF_A_LEVEL = 5


class ExportError(RuntimeError):
    """This scikit-learn keeps its trees in a way that `_export` does not know."""


def fit_trees(
    dense: NDArray[np.float64],
    level_counts: list[int],
    targets: Targets,
    seed: int,
    rounds: int = MOST_ROUNDS,
    held_out: tuple[NDArray[np.float64], Targets] | None = None,
) -> Trees | None:
    """Boost for `rounds`, or for as many as suit `held_out` best. None if no column varies."""
    codes = dense[:, dense.shape[1] - len(level_counts) :].T
    each = [_ranks(column, n, targets) for column, n in zip(codes, level_counts, strict=True)]
    ranks = np.concatenate([[], *each])
    table = ranked(dense, level_counts, ranks)
    columns = _useful_columns(table, targets)
    if not len(columns):
        return None
    regression = targets.classes is None
    booster = (HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier)(
        max_iter=rounds,
        max_leaf_nodes=int(np.clip(len(targets) // 100, 8, 31)),
        min_samples_leaf=int(np.clip(len(targets) // 30, 3, 20)),
        l2_regularization=1.0,
        early_stopping=held_out is not None,
        tol=1e-5 * targets.outputs**2,
        random_state=seed,
    )
    stopping = {}
    if held_out is not None:
        stopping = {
            "X_val": ranked(held_out[0], level_counts, ranks)[:, columns],
            "y_val": held_out[1].values,
            "sample_weight_val": held_out[1].weights,
        }
    if np.ptp(targets.weights):
        booster.fit(
            _coarse(table[:, columns], targets), targets.values, targets.weights, **stopping
        )
    else:
        booster.fit(table[:, columns], targets.values, **stopping)
    trees = _export(booster, table[:: 1 + len(table) // 1000, columns])
    if held_out is not None:
        best = max(1, int(np.argmax(booster.validation_score_)))
        trees = trees.first(best * targets.outputs)
    column = np.where(trees.column < 0, -1, columns[trees.column]).astype(np.int32)
    return replace(trees, ranks=ranks, column=column)


def _coarse(table: NDArray[np.float64], targets: Targets) -> NDArray[np.float64]:
    """Each value as the nearest of few, which spares the booster its slow weighted quantiles.

    It splits midway between those few, so the values as they were fall on the same sides.
    """
    sample = table[targets.firm[:: 1 + len(targets.firm) // 20_000]]
    for column, some in zip(table.T, sample.T, strict=True):
        ordered = np.sort(some[~np.isnan(some)])
        if len(few := np.unique(ordered)) > MOST_BINS:
            few = np.unique(ordered[np.linspace(0, len(ordered) - 1, MOST_BINS).astype(np.intp)])
            nearest = few[np.searchsorted((few[1:] + few[:-1]) / 2, column)]
            np.copyto(column, nearest, where=~np.isnan(column))
    return table


def _ranks(codes: NDArray[np.float64], levels: int, targets: Targets) -> NDArray[np.float64]:
    """Order a category's levels by their targets, so that one split can part many of them."""
    rows = np.flatnonzero(~np.isnan(codes))
    if not len(rows):
        return np.full(levels, np.nan)
    cells = (np.ones(len(rows)), (codes[rows].astype(np.intp), rows))
    members = sparse.csr_array(cells, shape=(levels, len(codes)))
    columns, mass = targets.weighted_columns(), (members @ targets.weights)[:, None]
    excess = (members @ columns).toarray() - mass * columns.sum(axis=0) / targets.weights.sum()
    means = excess / (mass + 10)
    direction = np.linalg.eigh(means.T @ (mass * means)).eigenvectors[:, -1]
    ranks = stats.rankdata(means @ direction, method="ordinal").astype(np.float64)
    return np.where(members.sum(axis=1) >= FEWEST_ROWS_OF_A_LEVEL, ranks, np.nan)


def _useful_columns(table: NDArray[np.float64], targets: Targets) -> NDArray[np.intp]:
    """The columns that vary or, of very many, those that go most with the targets."""
    varying = np.flatnonzero(~np.isnan(table).all(axis=0) & (table != table[0]).any(axis=0))
    most = int(np.clip(1000 // targets.outputs, 50, 300))
    if len(varying) <= most:
        return varying
    rows = slice(None, None, 1 + len(table) // 20_000)
    centred = pd.DataFrame(table[rows, varying]).rank(pct=True)
    centred = ((centred - centred.mean()) / centred.std()).fillna(0).to_numpy()
    strength = np.square(targets.take(rows).weighted_columns().T @ centred).sum(axis=0)
    return np.sort(varying[np.argsort(-strength, kind="stable")[:most]])


def _export(booster: Any, probe: NDArray[np.float64]) -> Trees:
    """The one place that reads a private attribute, so the copy is checked against public calls."""
    probe = np.vstack([probe, np.full(probe.shape[1], np.nan)])
    expected = getattr(booster, "decision_function", booster.predict)(probe).reshape(len(probe), -1)
    try:
        each = [tree.nodes for trees_of_round in booster._predictors for tree in trees_of_round]
        nodes, sizes = np.concatenate(each), [len(tree) for tree in each]
        roots = np.cumsum([0, *sizes[:-1]])
        leaf, root = nodes["is_leaf"].astype(bool), np.repeat(roots, sizes)
        trees = Trees(
            baseline=np.zeros(expected.shape[1]),
            ranks=np.zeros(0),
            roots=roots.astype(np.int32),
            column=np.where(leaf, -1, nodes["feature_idx"]).astype(np.int32),
            value=np.where(leaf, nodes["value"], nodes["num_threshold"]),
            missing_left=nodes["missing_go_to_left"].astype(bool),
            left=np.where(leaf, -1, root + nodes["left"]).astype(np.int32),
            right=np.where(leaf, -1, root + nodes["right"]).astype(np.int32),
        )
        baseline = expected - trees.walk(probe)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise ExportError(repr(error)) from error
    if not np.allclose(baseline, baseline[0], rtol=0, atol=1e-8):
        raise ExportError("the copied trees predict differently")
    return replace(trees, baseline=baseline[0])
