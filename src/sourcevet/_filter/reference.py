"""The majority's rule: learned from its rows, and never from the row or item that it judges."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._filter.answers import Voices, other_answers
from sourcevet._filter.boosting import Trees
from sourcevet._filter.reading import Coded, Reading
from sourcevet._filter.task import Learner, Opinion, Rule, Task
from sourcevet._table.encoding import Design
from sourcevet._table.hashing import mix, uniform
from sourcevet._table.table import Threads

MOST_TRAINING_ROWS = 24_000
# However many sources hold an item or a copy of a row, it teaches no more than this many rows do.
MOST_COPIES = 6


def row_weights(sizes: NDArray) -> NDArray[np.float64]:
    """What a row of each source weighs, so that no source counts for much more than most do."""
    return np.minimum(1, max(50, 2 * np.median(sizes[sizes > 0])) / np.maximum(sizes, 1))


@dataclass(frozen=True)
class _Learners:
    """For each fold of the items: a linear model and, where they can help, trees that mend it."""

    design: Design
    folds: list[tuple[Learner, Trees | None]]
    outputs: int

    @classmethod
    def fit(cls, reading: Reading, rows: Coded, weight: NDArray, threads: Threads) -> _Learners:
        task, design = reading.task, Design.fit(reading.encoder, rows.features)
        matrix, dense = design.matrix(rows.features), rows.features.dense
        # Half of many items teach nearly as much as all of them. Few items need every one.
        count = 2 if len(pd.unique(rows.item)) > 6_000 or task.outputs > 100 else 4
        with_trees = (
            len(rows) >= 100 * task.outputs and task.outputs <= 30 and 0 < dense.shape[1] <= 100
        )

        def fit_fold(index: int) -> tuple[Learner, Trees | None]:
            taught = np.flatnonzero(rows.item % count != index)
            X, target, scaled = matrix[taught], rows.target[taught], weight[taught] / weight.mean()
            linear = task.fit_linear(X, target, scaled)
            if not with_trees or not len(taught):
                return linear, None
            columns = np.ascontiguousarray(dense[taught].T)
            return linear, Trees.fit(
                columns, linear(X).T, task.slopes(target), scaled, reading.seed + index
            )

        with warnings.catch_warnings():
            # A rough fit is enough, and rare classes are no sign of a mistaken task.
            warnings.simplefilter("ignore", UserWarning)
            return cls(design, list(threads.map(fit_fold, range(count))), task.outputs)

    def scores(self, rows: Coded) -> list[NDArray]:
        """The linear model's scores and, if there are trees, the mended ones."""
        plain, mended = np.empty((2, self.outputs, len(rows)))
        fold_of = rows.item % len(self.folds)
        for index, (linear, trees) in enumerate(self.folds):
            if len(held_out := np.flatnonzero(fold_of == index)):
                features = rows.features.take(held_out)
                plain[:, held_out] = scores = linear(self.design.matrix(features)).T
                if trees is not None:
                    scores = trees.mend(np.ascontiguousarray(features.dense.T), scores)
                mended[:, held_out] = scores
        return [plain.T, mended.T] if any(trees for _, trees in self.folds) else [plain.T]


@dataclass(frozen=True)
class Reference:
    """`voices` weighs each source's answers on shared items, and is None where there are none."""

    task: Task
    learners: _Learners
    rule: Rule
    voices: Voices | None

    @classmethod
    def fit(
        cls,
        reading: Reading,
        sample: Coded,
        members: NDArray[np.bool_],
        voices: Voices | None,
        threads: Threads,
    ) -> Reference:
        task = reading.task
        weight = row_weights(np.bincount(sample.source))[sample.source]
        item = pd.factorize(sample.item)[0]
        weight = weight / np.maximum(1, np.bincount(item) / MOST_COPIES)[item]
        # Of too many rows, take each with a chance in proportion to its weight.
        draw = uniform(mix(sample.item + sample.identity)) / weight
        order = np.flatnonzero(members[sample.source])
        order = order[np.argsort(draw[order], kind="stable")]
        chosen = order[:MOST_TRAINING_ROWS]
        if len(chosen) < len(order):
            weight = np.maximum(weight, 1 / draw[chosen[-1]])
        learners = _Learners.fit(reading, sample.take(chosen), weight[chosen], threads)

        chosen = chosen[: min(10_000, 1_000_000 // task.outputs)]
        rows = sample.take(chosen)
        answers = None if voices is None else other_answers(task, sample, voices)[chosen].toarray()
        rule = task.fit_rule(learners.scores(rows), answers, rows.target, weight[chosen])
        return cls(task, learners, rule, voices)

    def _pieces(self, rows: Coded) -> Iterator[slice]:
        """Few enough rows at a time that many classes or columns need little memory."""
        width = max(self.task.outputs, rows.features.dense.shape[1])
        step = int(np.clip(1_000_000 // width, 100, 32_000))
        return (slice(start, start + step) for start in range(0, len(rows), step))

    def opinions(self, rows: Coded, *targets: NDArray) -> list[Opinion]:
        """The rule's opinion of the rows, with each of `targets` as their labels."""
        others = None if self.voices is None else other_answers(self.task, rows, self.voices)
        voice = np.zeros(len(rows)) if self.voices is None else self.voices.weight[rows.source]
        pieces = []
        for piece in self._pieces(rows):
            scores = self.learners.scores(rows.take(piece))
            answers = None if others is None else others[piece].toarray()
            pieces.append(
                [self.rule.opinion(scores, answers, y[piece], voice[piece]) for y in targets]
            )
        return [Opinion(*map(np.concatenate, zip(*each))) for each in zip(*pieces)]  # noqa: B905
