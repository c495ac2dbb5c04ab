"""The majority's rule: learned from its rows, and never from the row or item that it judges."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._data.encoding import Design, Encoded
from sourcevet._data.hashing import mix, uniform
from sourcevet._data.table import Threads
from sourcevet._filter.reading import Coded, Reading
from sourcevet._filter.task import Learner, Opinion, Rule, Task

MOST_TRAINING_ROWS = 24_000
TREE_OPTIONS = {
    "max_iter": 30,
    "learning_rate": 0.3,
    "max_leaf_nodes": 16,
    "max_bins": 63,
    "l2_regularization": 5.0,
    "early_stopping": False,
}


def row_weights(sizes: NDArray) -> NDArray[np.float64]:
    """What a row of each source weighs, so that no source counts for much more than most do."""
    return np.minimum(1, max(50, 2 * np.median(sizes[sizes > 0])) / np.maximum(sizes, 1))


@dataclass(frozen=True)
class _Fold:
    linear: Learner
    trees: Learner | None
    tree_columns: NDArray[np.intp]


@dataclass(frozen=True)
class _Learners:
    """A linear model, and boosted trees where they can help, for each fold of the items."""

    design: Design
    folds: list[_Fold]
    outputs: int

    def scores(self, rows: Coded) -> list[NDArray]:
        count = 1 if self.folds[0].trees is None else 2
        scores = [np.empty((len(rows), self.outputs), order="F") for _ in range(count)]
        fold_of = rows.item % len(self.folds)
        for index, fold in enumerate(self.folds):
            if len(held_out := np.flatnonzero(fold_of == index)):
                features = rows.features.take(held_out)
                scores[0][held_out] = fold.linear(self.design.matrix(features))
                if fold.trees is not None:
                    scores[1][held_out] = fold.trees(_tree_input(features, fold.tree_columns))
        return scores


def _tree_input(features: Encoded, columns: NDArray[np.intp]) -> NDArray[np.float64]:
    """Category codes go in as numbers: they come commonest first, and trees can isolate any."""
    return features.dense if len(columns) == features.dense.shape[1] else features.dense[:, columns]


def _fit_learners(reading: Reading, rows: Coded, weight: NDArray, threads: Threads) -> _Learners:
    task, design = reading.task, Design.fit(reading.encoder, rows.features)
    matrix, width = design.matrix(rows.features), rows.features.dense.shape[1]
    count = 2 if len(rows) * task.outputs > 30_000 else 4
    with_trees = len(rows) >= 150 * task.outputs and task.outputs <= 12 and 0 < width <= 100

    def fit(index: int) -> _Fold:
        taught = np.flatnonzero(rows.item % count != index)
        features, target = rows.features.take(taught), rows.target[taught]
        scaled = weight[taught] / weight.mean()
        linear = task.fit_linear(matrix[taught], target, scaled)
        columns = np.flatnonzero(~np.isnan(features.dense).all(axis=0))
        if not with_trees:
            return _Fold(linear, None, columns)
        X = _tree_input(features, columns)
        trees = task.fit_trees(X, target, scaled, random_state=reading.seed, **TREE_OPTIONS)
        return _Fold(linear, trees, columns)

    with warnings.catch_warnings():
        # A rough fit is enough, and rare classes are no sign of a mistaken task.
        warnings.simplefilter("ignore", UserWarning)
        folds = list(threads.map(fit, range(count)))
    return _Learners(design, folds, task.outputs)


@dataclass(frozen=True)
class Reference:
    """`voices` weighs each source's answers on shared items, and is None where there are none."""

    task: Task
    learners: _Learners
    rule: Rule
    voices: NDArray[np.float64] | None

    @classmethod
    def fit(
        cls,
        reading: Reading,
        sample: Coded,
        members: NDArray[np.bool_],
        voices: NDArray[np.float64] | None,
        threads: Threads,
    ) -> Reference:
        task = reading.task
        weight = row_weights(np.bincount(sample.source))[sample.source]
        # Of too many rows, take each with a chance in proportion to its weight.
        draw = uniform(mix(sample.item + sample.identity)) / weight
        order = np.flatnonzero(members[sample.source])
        order = order[np.argsort(draw[order], kind="stable")]
        chosen = order[:MOST_TRAINING_ROWS]
        if len(chosen) < len(order):
            weight = np.maximum(weight, 1 / draw[chosen[-1]])
        learners = _fit_learners(reading, sample.take(chosen), weight[chosen], threads)

        chosen = chosen[: min(10_000, 1_000_000 // task.outputs)]
        rows = sample.take(chosen)
        answers = None if voices is None else _others(task, sample, voices)[chosen].toarray()
        rule = task.fit_rule(learners.scores(rows), answers, rows.target, weight[chosen])
        return cls(task, learners, rule, voices)

    def _pieces(self, rows: Coded) -> Iterator[slice]:
        """Few enough rows at a time that many classes or columns need little memory."""
        width = max(self.task.outputs, rows.features.dense.shape[1])
        step = int(np.clip(1_000_000 // width, 100, 32_000))
        return (slice(start, start + step) for start in range(0, len(rows), step))

    def opinions(self, rows: Coded, *targets: NDArray) -> list[Opinion]:
        """The rule's opinion of the rows, with each of `targets` as their labels."""
        others = None if self.voices is None else _others(self.task, rows, self.voices)
        pieces = []
        for piece in self._pieces(rows):
            scores = self.learners.scores(rows.take(piece))
            answers = None if others is None else others[piece].toarray()
            pieces.append([self.rule.opinion(scores, answers, each[piece]) for each in targets])
        return [Opinion(*map(np.concatenate, zip(*each))) for each in zip(*pieces)]  # noqa: B905

    def consensus(self, rows: Coded, voices: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """For each item: its first row, its label and the confidence in that label."""
        _, first, item = np.unique(rows.item, return_index=True, return_inverse=True)
        answers = _sum_by(item, _answers(self.task, rows, voices))
        items = rows.take(first)
        found = [
            self.rule.consensus(self.learners.scores(items.take(piece)), answers[piece].toarray())
            for piece in self._pieces(items)
        ]
        return first, *map(np.concatenate, zip(*found, strict=True))  # type: ignore[return-value]


def _sum_by(codes: NDArray, values: sparse.csr_array) -> sparse.csr_array:
    return (
        sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))).tocsr() @ values
    )


def _answers(task: Task, rows: Coded, voices: NDArray) -> sparse.csr_array:
    """Each row's weighted answer. A source that answers an item twice still has one voice."""
    own = pd.factorize(rows.item + mix(rows.source))[0]
    weight = voices[rows.source] / np.bincount(own)[own]
    return sparse.csr_array(sparse.diags_array(weight) @ task.answers(rows.target))


def _others(task: Task, rows: Coded, voices: NDArray) -> sparse.csr_array:
    """For each row, the weighted answers that other sources gave to its item."""
    answers = _answers(task, rows, voices)
    item, own = pd.factorize(rows.item)[0], pd.factorize(rows.item + mix(rows.source))[0]
    return _sum_by(item, answers)[item] - _sum_by(own, answers)[own]
