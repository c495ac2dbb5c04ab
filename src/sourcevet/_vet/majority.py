"""A first majority, found without a model, which would learn whatever the bad sources teach it.

This is the paper's vote with calibrated distances. A source is the covariance of its labels with
the features and the items, and is in if most sources lie close to it.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._majority import bare_majority, has_majority
from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Design, Encoder
from sourcevet._tasks import Task
from sourcevet._vet.constants import CLEAR

CLOSE = CLEAR + 1  # the distances are skewed
MOST_COMPARED, MOST_EVENTS = 1_000, 12


def first_majority(task: Task, encoder: Encoder, rows: Coded, shared: bool) -> NDArray[np.intp]:
    """Of the sources in `rows`, a majority whose data look alike or, failing that, a camp."""
    panel, source, sizes = np.unique(rows.source, return_inverse=True, return_counts=True)
    if len(panel) <= 2:
        return panel
    X = Design.fit(encoder, rows.features).matrix(rows.features)
    if shared:
        answered = (np.ones(len(rows)), rows.items[0], np.arange(len(rows) + 1))
        X = sparse.hstack([sparse.csr_array(X), sparse.csr_array(answered)], format="csr")
    return panel[_closest(_distances(X, _answers(task, rows.target), source, sizes, shared))]


def lopsided(task: Task, rows: Coded, sources: int) -> NDArray[np.bool_]:
    """A minority that gives some class at odds beyond any honest offset from the median source's.

    Rightly or not, it would tilt the rule, which can learn that class from the others.
    """
    if not task.discrete:  # the ends of a scale cannot be learned from its middle
        return np.zeros(sources, bool)
    labels = min(len(task.groups), MOST_EVENTS)
    cell = rows.source * labels + task.group_of(rows.target) % labels
    counts = np.bincount(cell, minlength=sources * labels).reshape(sources, labels)
    sizes = counts.sum(axis=1, keepdims=True)
    odds = np.log((counts + 0.5) / (sizes - counts + 0.5))
    error = np.sqrt(1 / (counts + 0.5) + 1 / (sizes - counts + 0.5))
    larger = sizes[:, 0] >= np.median(sizes[sizes > 0])
    known = np.median(counts[larger], axis=0) > 0
    beyond = odds - np.median(odds[larger], axis=0) - error > Task.leeway
    return (known & beyond).any(axis=1) & (2 * beyond.any(axis=1).sum() < np.count_nonzero(sizes))


def _answers(task: Task, target: NDArray) -> NDArray[np.float64]:
    """By row, the answers to the task's events. Of many, several share a column."""
    _, first, label = np.unique(task.group_of(target), return_index=True, return_inverse=True)
    shown = target if task.level == "sets" else target[first]
    scores = np.zeros((task.outputs, len(shown)))
    held = task.events(task.link(scores, None, shown)(scores, None), shown)[1]
    columns = np.array([held[at::MOST_EVENTS].sum(axis=0) for at in range(MOST_EVENTS)], float)
    return columns[: len(held)].T[slice(None) if task.level == "sets" else label]


def _closest(distance: NDArray) -> NDArray[np.bool_]:
    """The paper's vote, at the smallest threshold, from CLOSE up, that a majority passes."""
    needed = bare_majority(distance.shape[1]) - 1
    reach = np.partition(distance, needed, axis=1)[:, needed]
    threshold = max(CLOSE, np.sort(reach)[bare_majority(len(distance)) - 1])
    neighbours = distance <= CLOSE
    camp = neighbours[:, neighbours.sum(axis=0).argmax()]
    core = has_majority(distance <= threshold)
    # A rule learned from two camps at once would fit both equally, and show no split.
    split = threshold > CLEAR * CLOSE and camp.sum() >= max(2, len(camp) / 4)
    return camp if split and core[camp].mean() > 0.5 else core


def _distances(
    X: NDArray, labels: NDArray, source: NDArray, sizes: NDArray, shared: bool
) -> NDArray:
    """How far apart two sources' covariances of `labels` and `X` lie, in standard errors."""
    labels = labels - pd.DataFrame(labels).groupby(source).mean().to_numpy()[source]
    # Of very many sources, the largest stand for the rest, so that the work is not quadratic.
    anchors = np.argsort(-sizes, kind="stable")[:MOST_COMPARED]
    products, lengths = np.zeros((len(sizes), len(anchors))), np.zeros(len(sizes))
    for column in labels.T:
        sums = sparse.csc_array((column, source, np.arange(len(source) + 1))).tocsr() @ X
        if sparse.issparse(sums) and sums.nnz > 0.1 * sums.shape[0] * sums.shape[1]:
            sums = sums.toarray()
        products += sums @ sums[anchors].T
        lengths += (sums * sums).sum(axis=1)
    # Without each row's product with itself, the squared distance has no bias.
    own = (X * X).sum(axis=1) * (labels**2).sum(axis=1)
    free = np.maximum(sizes - 1.0, 1e-3)
    lengths = (lengths - np.bincount(source, own)) / np.maximum(free * (free - 1), 1)
    products /= np.outer(free, free[anchors])
    products[anchors, np.arange(len(anchors))] = 0
    if shared:  # a source answers each item once, so only its peers show its strength
        lengths = np.maximum(lengths, np.quantile(products, 0.75, axis=1))
    squared = lengths[:, None] + lengths[anchors] - 2 * products
    first, second = np.random.default_rng(0).integers(len(source), size=(2, 4_000))
    pairs = (X[first] * X[second]).sum(axis=1) * (labels[first] * labels[second]).sum(axis=1)
    noise = np.sqrt(2 * np.mean(pairs[first != second] ** 2)) + 1e-12
    distance = squared / (noise * (1 / free[:, None] + 1 / free[anchors]))
    distance[anchors, np.arange(len(anchors))] = -np.inf
    return distance
