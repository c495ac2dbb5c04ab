"""A unit mistake or a stand-in for missing leaves the labels right. Would it still hurt a model?"""

from __future__ import annotations

import warnings
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.reading import Coded, Reading
from sourcevet._table.encoding import Design, Encoded

# In accuracy, or for quantities in explained variance.
HARMFUL_LOSS = 0.03
MOST_ROWS = 10_000
MOST_GROUPS = 5


def harmful(
    reading: Reading, sample: Coded, faults: Mapping[int, list[int]], kept: NDArray, sizes: NDArray
) -> dict[int, float]:
    """What a linear model loses to the faulty columns, for the sources where that is too much.

    `faults` lists each source's faulty columns, worst first. Sources with the same fault are tried
    together. The comparison is with those cells left blank, so that only the fault is weighed.
    """
    groups: dict[int, list[int]] = {}
    for source, columns in faults.items():
        groups.setdefault(min(columns), []).append(source)
    sound = kept & ~np.isin(np.arange(len(kept)), list(faults))
    losses: dict[int, float] = {}
    for group in sorted(groups.values(), key=lambda each: -sizes[each].sum())[:MOST_GROUPS]:
        chosen = np.flatnonzero(sound[sample.source] | np.isin(sample.source, group))
        rows = sample.take(chosen[:: 1 + len(chosen) // MOST_ROWS])
        blanked = rows.features.dense.copy()
        for source in group:
            blanked[np.ix_(rows.source == source, faults[source])] = np.nan
        weight = sizes[rows.source] / np.bincount(rows.source)[rows.source]
        versions = (rows.features, rows.features._replace(dense=blanked))
        given, mended = (
            _losses(reading, each, rows.target, weight, sound[rows.source]) for each in versions
        )
        extra = given - mended
        if len(extra) > 30 and extra.mean() > max(
            HARMFUL_LOSS, 3 * extra.std() / np.sqrt(len(extra))
        ):
            losses |= dict.fromkeys(group, float(extra.mean()))
    return losses


def _losses(
    reading: Reading, features: Encoded, target: NDArray, weight: NDArray, tested: NDArray
) -> NDArray:
    if not tested.any():
        return np.empty(0)
    matrix = Design.fit(reading.encoder, features, reach=1e9).matrix(features)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        learner = reading.task.fit_linear(matrix, target, weight / weight.mean())
    return reading.task.losses(learner(matrix[np.flatnonzero(tested)]), target[tested])
