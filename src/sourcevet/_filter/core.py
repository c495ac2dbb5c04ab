"""A first majority, found without a model, which would learn whatever the bad sources teach it.

This is the paper's vote with calibrated distances: a source is in if most sources lie close to it.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._filter.reading import Coded, Reading
from sourcevet._majority import bare_majority, has_majority
from sourcevet._table.encoding import Design

CLOSE = 4.0  # standard errors
SPIKE = 5.0
MOST_COMPARED = 1_000


def find_core(reading: Reading, rows: Coded, bins: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Of the sources in `rows`, a majority whose data look alike or, failing that, a camp."""
    panel, source, sizes = np.unique(rows.source, return_inverse=True, return_counts=True)
    inside, fewest = np.ones(len(panel), dtype=bool), bare_majority(len(panel))
    if len(panel) > 2:
        inside = _closest(_rule_distances(reading, rows, source, sizes), sizes, fewest)
        # Whoever is left out here is readmitted by the vote, so doubt may cut below a majority.
        labels, cells = _cell_counts(reading, rows, bins, source)
        inside = _without_spikes(labels, sizes, inside, max(min(3, fewest), len(panel) // 4))
        inside = _without_spikes(cells, sizes, inside, min(fewest, max(3, len(panel) // 3)))
    core = np.zeros(len(reading.sources), dtype=bool)
    core[panel[inside]] = True
    return core


def _closest(distance: NDArray, sizes: NDArray, fewest: int) -> NDArray[np.bool_]:
    """The paper's vote, at the smallest threshold, from CLOSE up, that a majority passes."""
    needed = bare_majority(distance.shape[1]) - 1
    reach = np.partition(distance, needed, axis=1)[:, needed]
    threshold, neighbours = max(CLOSE, np.sort(reach)[fewest - 1]), distance <= CLOSE
    camp = neighbours[:, neighbours.sum(axis=0).argmax()]
    # A rule learned from two camps at once would fit both equally, and show no split.
    core = has_majority(distance <= threshold)
    if threshold > 3 * CLOSE and camp.sum() >= max(3, len(sizes) / 4) and core[camp].mean() > 0.5:
        return camp
    return core


def _rule_distances(reading: Reading, rows: Coded, source: NDArray, sizes: NDArray) -> NDArray:
    """How far apart two sources' covariances of label and features lie, in standard errors."""
    X = Design.fit(reading.encoder, rows.features).matrix(rows.features)
    if reading.shared:
        item = pd.factorize(rows.item)[0]
        answered = sparse.csr_array((np.ones(len(item)), item, np.arange(len(item) + 1)))
        X = sparse.hstack([sparse.csr_array(X), answered], format="csr")
    labels = reading.task.contrasts(rows.target)
    labels = labels - pd.DataFrame(labels).groupby(source).mean().to_numpy()[source]
    # Of very many sources, the largest stand for the rest, so that the work is not quadratic.
    anchors = np.argsort(-sizes, kind="stable")[:MOST_COMPARED]
    products, lengths = np.zeros((len(sizes), len(anchors))), np.zeros(len(sizes))
    for column in labels.T:
        sums = sparse.csc_array((column, source, np.arange(len(source) + 1))) @ X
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
    if reading.shared:  # a source answers each item once, so only its peers show its strength
        lengths = np.maximum(lengths, np.quantile(products, 0.75, axis=1))
    squared = lengths[:, None] + lengths[anchors] - 2 * products
    first, second = np.random.default_rng(reading.seed).integers(len(source), size=(2, 4_000))
    pairs = (X[first] * X[second]).sum(axis=1) * (labels[first] * labels[second]).sum(axis=1)
    noise = np.sqrt(2 * np.mean(pairs[first != second] ** 2)) + 1e-12
    distance = squared / (noise * (1 / free[:, None] + 1 / free[anchors]))
    distance[anchors, np.arange(len(anchors))] = -np.inf
    return distance


def _cell_counts(
    reading: Reading, rows: Coded, bins: NDArray, source: NDArray
) -> tuple[NDArray, NDArray]:
    """For each source, its rows in each group of labels, and in each pairing of one with a bin."""
    groups = min(len(reading.task.groups), 12)
    start = source * groups + reading.task.group_of(rows.target) % groups
    sources = source.max() + 1
    counts = [
        np.bincount(start * column.size + cells, minlength=sources * groups * column.size)
        for column, cells in zip(reading.regions.columns, bins.T, strict=True)
    ]
    labels = np.bincount(start, minlength=sources * groups).reshape(sources, -1)
    return labels, np.hstack([labels, *(each.reshape(sources, -1) for each in counts)])


def _without_spikes(counts: NDArray, sizes: NDArray, inside: NDArray, fewest: int) -> NDArray:
    """Drop the sources that pile rows into one cell, as a backdoor does, within the budget."""
    usual = np.median((counts / sizes[:, None])[inside & (sizes >= np.median(sizes[inside]))], 0)
    angles = np.arcsin(np.sqrt((counts + 0.375) / (sizes[:, None] + 0.75)))
    centre = np.arcsin(np.sqrt((usual * sizes[:, None] + 0.375) / (sizes[:, None] + 0.75)))
    excess = (angles - centre) * np.sqrt(4 * sizes + 2)[:, None]
    excess /= np.maximum(1, np.median(np.abs(excess[inside]), axis=0) / 1.5)
    inside = inside.copy()
    while (budget := inside.sum() - fewest) > 0 and excess[inside].max() > SPIKE:
        # Its companions go with the worst source: a few left behind would teach the trigger.
        cell = np.where(inside, excess[:, excess[inside].max(axis=0).argmax()], 0)
        worst = np.argsort(-cell, kind="stable")[:budget]
        inside[worst[cell[worst] > SPIKE / 2]] = False
    return inside
