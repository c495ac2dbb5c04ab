"""A source's quality: its agreement with the majority's rule, on rows of the usual difficulty."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.probes import MISSES, ROWS
from sourcevet._filter.tally import Tally

# A source starts with this many rows of typical quality, so that one row does not decide.
PRIOR_ROWS = 2


class Quality(NamedTuple):
    estimate: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def typical_quality(baseline: Baseline) -> float:
    return float(1 - baseline.rates[0])


def quality_of(baseline: Baseline, tally: Tally, delta: float) -> Quality:
    """With Wilson's interval at confidence 1 - delta."""
    sums = tally.sums[:, :, 0]
    rows, typical = np.maximum(sums[ROWS], 1), typical_quality(baseline)
    expected = 1 - baseline.expect(sums, np.zeros(len(rows), dtype=int), 0.0).rate
    agreement, z = 1 - sums[MISSES] / rows, ndtri(1 - delta / 2)
    centre = (agreement * rows + z**2 / 2) / (rows + z**2)
    half = z * np.sqrt(rows * agreement * (1 - agreement) + z**2 / 4) / (rows + z**2)
    estimate = (agreement * rows + PRIOR_ROWS * expected) / (rows + PRIOR_ROWS)
    low, high = np.minimum(centre - half, estimate), np.maximum(centre + half, estimate)

    def adjusted(share: NDArray) -> NDArray:
        """Moves the expected agreement to the typical one, and leaves 0 and 1 where they are."""
        below = share * typical / expected
        above = 1 - (1 - share) * (1 - typical) / (1 - expected)
        return np.clip(np.where(share < expected, below, above), 0, 1)

    return Quality(adjusted(estimate), adjusted(low), adjusted(high))
