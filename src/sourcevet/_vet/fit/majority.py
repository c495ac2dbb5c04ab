"""A first majority, found without a model, which would learn the bad sources' faults.

This is the paper's vote with calibrated distances. A source is the regression of the features and
the items on its labels, which choosing rows by their label leaves as it is. It is in if most
sources lie close to it.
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

# Standard errors, of a skewed law, within which two sources are close, and beyond which camps lie.
CLOSE, SPLIT = 4, 12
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
    return panel[_closest(_distances(X, _scores(task, rows.target), source, sizes, shared))]


def larger_side(task: Task, encoder: Encoder, rows: Coded) -> NDArray[np.intp]:
    """Small sources lie close to both of two opposite camps, which then cancel out in one rule.

    Their side still shows in the leading eigenvector of the sources' products, if that is beyond
    what the law of Marchenko and Pastur gives for noise.
    """
    panel, source, sizes = np.unique(rows.source, return_inverse=True, return_counts=True)
    X, labels = Design.fit(encoder, rows.features).matrix(rows.features), _scores(task, rows.target)
    labels = _within(labels, source)
    largest = np.argsort(-sizes, kind="stable")[:MOST_COMPARED]
    products = np.zeros((len(largest), len(largest)))
    for column in labels.T:
        scaled = column / np.sqrt(np.bincount(source, column**2)[source] + 1e-9)
        sums = sparse.csr_array((scaled, (source, np.arange(len(source)))))[largest] @ X
        products += sums @ sums.T
    np.fill_diagonal(products, 0)
    chance = _chance_product(X) + 1e-12
    # Classes' answers sum to one, so they are no independent evidence.
    values, vectors = np.linalg.eigh(products / chance / labels.shape[1])
    sides = np.clip(values[-1] * vectors[:, -1] / CLOSE, -1, 1)
    sides *= np.sign(sides.sum())
    noise = 2 * np.sqrt(len(largest)) + len(largest) * chance / ((X * X).sum(axis=1).mean() + 1e-12)
    opposed = values[-1] > noise + CLOSE and sides.min() == -1
    return panel[largest[(sides > 0) & opposed]]


def _within(labels: NDArray, source: NDArray) -> NDArray:
    """Less their source's mean."""
    return labels - pd.DataFrame(labels).groupby(source).mean().to_numpy()[source]


def _chance_product(X: NDArray) -> float:
    """The root mean square of the product of two rows."""
    first, second = np.random.default_rng(0).integers(X.shape[0], size=(2, 4_000))
    return float(np.sqrt(np.mean((X[first] * X[second]).sum(axis=1)[first != second] ** 2)))


def _scores(task: Task, target: NDArray) -> NDArray[np.float64]:
    """Amounts count as they are: a source with an offset would answer every event alike."""
    return np.arcsinh(target)[:, None] if task.level == "interval" else answers_of(task, target)


def answers_of(task: Task, target: NDArray) -> NDArray[np.float64]:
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
    split = threshold > SPLIT and camp.sum() >= max(2, len(camp) / 4)
    return camp if split and core[camp].mean() >= 0.5 else _agreeing(core, distance, 2 * threshold)


def _agreeing(core: NDArray[np.bool_], distance: NDArray, limit: float) -> NDArray[np.bool_]:
    """Small sources lie close to everyone, and so can vote in two that lie far apart.

    Those with the most such conflicts go, the smaller first, as long as a majority is left.
    """
    compared, core = distance.argmin(axis=0)[::-1], core.copy()
    conflicts = (distance[compared, ::-1] > limit) & core[compared] & core[compared, None]
    counts = conflicts.sum(axis=1)
    while counts.max() > 0 and core.sum() > bare_majority(len(core)):
        worst = counts.argmax()
        core[compared[worst]], counts[worst] = False, 0
        counts -= conflicts[:, worst]
    return core


def _distances(
    X: NDArray, labels: NDArray, source: NDArray, sizes: NDArray, shared: bool
) -> NDArray:
    """How far apart two sources' slopes of `X` on the `labels` lie, in standard errors."""
    overall = labels.var(axis=0)
    labels = _within(labels, source)
    # Of very many sources, the largest stand for the rest, so that the work is not quadratic.
    anchors = np.argsort(-sizes, kind="stable")[: MOST_COMPARED // (3 if shared else 1)]
    squares, free = (X * X).sum(axis=1), np.maximum(sizes - 1.0, 1e-3)
    distance, used = np.zeros((len(sizes), len(anchors))), overall > 0
    for column, variance in zip(labels.T[used], overall[used], strict=True):
        sums = sparse.csc_array((column, source, np.arange(len(source) + 1))).tocsr() @ X
        if sparse.issparse(sums) and sums.nnz > 0.1 * sums.shape[0] * sums.shape[1]:
            sums = sums.toarray()
        # A source's labels tell as much as they vary. One row's worth keeps that above 0.
        mass = np.bincount(source, column**2) + variance
        products = sums @ sums[anchors].T / np.outer(mass, mass[anchors])
        products = products.toarray() if sparse.issparse(products) else products
        products[anchors, np.arange(len(anchors))] = 0
        # Without each row's product with itself, the squared distance has no bias.
        lengths = (sums * sums).sum(axis=1) - np.bincount(source, squares * column**2)
        lengths *= free / np.maximum(free - 1, 1) / mass**2
        if shared:  # a source answers each item once, so only its peers show its strength
            lengths = np.maximum(lengths, np.quantile(products, 0.75, axis=1))
        squared = lengths[:, None] + lengths[anchors] - 2 * products
        distance += squared / (1 / mass[:, None] + 1 / mass[anchors])
    distance /= _chance_product(X) * np.sqrt(2 * max(1, used.sum())) + 1e-12
    distance[anchors, np.arange(len(anchors))] = -np.inf
    return distance
