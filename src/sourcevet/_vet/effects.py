"""About what the rows that lost weight would have cost a model."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sourcevet._rule.linear import Linear
from sourcevet._table.encoding import Design
from sourcevet._tasks.task import Array
from sourcevet._vet.constants import MATTERS
from sourcevet._vet.judged import Judged
from sourcevet._vet.rounds import Rounds

MOST_ROWS, MOST_OUTPUTS = 5_000, 30


def effects(
    rounds: Rounds, sample: Judged, weights: Array, doubt: Array, sizes: NDArray
) -> Array | None:
    """By source, in points of accuracy or of explained variance. None where there is no estimate.

    A linear model is fitted with the weights and without, and both are scored by the rule. The gap
    is shared out by the weight that each source's rows lost, and by how doubtful they are.
    """
    task, rows = rounds.teacher.task, rounds.rows
    width = rows.features.dense.shape[1] + rows.features.sparse.shape[1]
    if not width or task.outputs > MOST_OUTPUTS or weights.min() == 1:
        return None
    stands_for = (sizes / np.maximum(rounds.repeats.sizes, 1))[rows.source]
    blame = np.bincount(rows.source, stands_for * (1 - weights) * (doubt + MATTERS), len(sizes))
    at = np.argsort(rows.item, kind="stable")[:MOST_ROWS]
    shown, plain, belief = (
        rows.take(at),
        stands_for[at] / stands_for[at].mean(),
        sample.ruling.belief[:, at],
    )
    matrix = Design.fit(rounds.encoder, shown.features).matrix(shown.features)

    def score(weight: Array) -> float:
        scores = Linear.fit(task, matrix, shown.target, weight)(matrix)
        predicted = task.opinion(
            task.link(scores, None, shown.target)(scores, None), shown.target
        ).expected
        return 100 * float(np.average(task.merit(belief, predicted), weights=weights[at] + 1e-9))

    return max(0, score(plain * weights[at]) - score(plain)) * blame / max(blame.sum(), 1e-9)
