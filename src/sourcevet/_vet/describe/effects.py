"""What each finding would cost a linear model, by fitting one with its rows left in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from sourcevet._linear import Linear
from sourcevet._result import Finding
from sourcevet._table.encoding import Design
from sourcevet._tasks.amounts import SquaredError
from sourcevet._tasks.task import Array
from sourcevet._vet.describe import row_sets
from sourcevet._vet.describe.weights import weights_and_doubts
from sourcevet._vet.fit.sample import Sample
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.summarise.rows import Evaluated

MOST_ROWS, MOST_OUTPUTS, MOST_REFITS = 6_000, 30, 6
TABLE = -1

Key = tuple[int, int]


def effects(
    found: Judgement,
    scopes: row_sets.Scopes,
    sample: Sample,
    rows: Evaluated,
    faults: Mapping[Key, Finding],
    doubtful: Mapping[int, float],
) -> dict[Key, float]:
    """By source and cause, in points of accuracy or of explained variance.

    Findings of one kind are left in together, and share their effect by their rows. Only the
    largest few kinds are refitted, and the rest have no entry. `TABLE` has the doubtful rows'.
    """
    features, weights = sample.rows.features, weights_and_doubts(found, rows)[0]
    width = features.dense.shape[1] + features.sparse.shape[1]
    skilled = found.responses.informative and (sample.roles.peers == sample.roles.tested).all()
    if (
        not (width and skilled and weights.any())
        or found.reference.rule.task.outputs > MOST_OUTPUTS
    ):
        return {}
    kinds: dict[object, dict[Key, float]] = defaultdict(dict)
    for key, fault in faults.items():
        if fault.action != "none":
            kind = "noisy" if fault.kind == "guessing" else fault.kind
            kinds[kind, fault.columns, fault.classes][key] = fault.rows
    if doubtful:
        kinds["doubtful"][TABLE, row_sets.DOUBTFUL] = sum(doubtful.values())
    if not kinds:
        return {}
    parts = [np.broadcast_arrays(*each[:2]) for each in row_sets.members(found, scopes, rows)]
    cause, at = map(np.concatenate, zip(*parts, strict=True))
    score, estimates = _scorer(found, sample, rows, weights), dict[Key, float]()
    best = score(weights)
    for sizes in sorted(kinds.values(), key=lambda each: -sum(each.values()))[:MOST_REFITS]:
        left_in = np.zeros(len(weights), bool)
        for each in {cause for _, cause in sizes}:
            owned = np.isin(rows.source, [source for source, its in sizes if its == each])
            if each == row_sets.DOUBTFUL:
                left_in |= (found.source_weights > 0.5)[rows.source] & (weights > 0)
            elif each == row_sets.LABELS:  # the source's right labels come with its wrong ones
                left_in |= owned & ~rows.spoiled
            else:
                left_in[at[(cause == each) & owned[at]]] = True
        if (weights[left_in] < 1).any():
            lost = max(0.0, best - score(np.where(left_in, 1, weights)))
            estimates |= {key: round(lost * n / sum(sizes.values()), 3) for key, n in sizes.items()}
    return estimates


def _scorer(
    found: Judgement, sample: Sample, rows: Evaluated, weights: Array
) -> Callable[[Array], float]:
    """From training weights to the score of a linear model, on the rows that kept their weight."""
    task, encoder = found.reference.rule.task, sample.coder.encoder
    at = np.argsort(sample.rows.case, kind="stable")[:MOST_ROWS]
    shown, belief = sample.rows.take(at), rows.belief[:, at]
    stands_for = (found.counts.size / np.maximum(sample.sizes, 1))[shown.source]
    stands_for, amounts = stands_for / stands_for.mean(), task.level == "interval"
    kept, target = weights[at] * stands_for + 1e-12, shown.target
    if amounts:  # as users fit them: by least squares, on their own scale
        values = task.decode(target).clip(-1e100, 1e100) * (kept > 1e-12)
        centre = np.average(values, weights=kept)
        spread = np.sqrt(np.average((values - centre) ** 2, weights=kept)) + 1e-300
        target = ((task.decode(target) - centre) / spread).clip(-1e9, 1e9)

    def score(weight: NDArray) -> float:
        weight = weight[at] * stands_for
        used = shown.features.take(np.flatnonzero(weight))
        # Nothing is clipped, as a spoiled cell does its harm by its leverage.
        matrix = Design.fit(encoder, used, reach=1e9).matrix(shown.features)
        scores = Linear.fit(SquaredError() if amounts else task, matrix, target, weight)(matrix)
        if amounts:
            errors = np.where(kept > 1e-12, target - scores[0], 0)
            return -100 * float(np.average(errors**2, weights=kept))
        predicted = task.outcome(task.link(scores, None, target)(scores, None), target).expected
        return 100 * float(np.average(np.exp(task.log_chances(belief, predicted)[0]), weights=kept))

    return score
