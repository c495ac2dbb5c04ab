"""A source's quality: the share of its labels that look right, on rows of the usual difficulty."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.probes import ROWS
from sourcevet._filter.tally import Tally

# A source starts with this many rows of typical quality, so that one row is not the last word.
PRIOR_ROWS = 0.5


class Quality(NamedTuple):
    estimate: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def typical_quality(baseline: Baseline) -> float:
    return float(
        np.clip(
            baseline.own_weights @ baseline.members.credit / baseline.totals[ROWS, 0], 1e-3, 0.999
        )
    )


def expected_agreement(baseline: Baseline, tally: Tally) -> NDArray[np.float64]:
    """How often a member of the majority would agree with the rule on each source's rows."""
    return 1 - baseline.expect(tally.sums[:, :, 0], np.zeros(1, dtype=int), 0.0).rate


def quality_of(baseline: Baseline, tally: Tally, delta: float) -> Quality:
    """With Wilson's interval at confidence 1 - delta."""
    rows, typical = np.maximum(tally.rows, 1), typical_quality(baseline)
    # Other sources' answers already allow for how hard an item is.
    shared = baseline.members.answered.any()
    expected = np.full(len(rows), typical) if shared else expected_agreement(baseline, tally)
    agreement, z = np.minimum(tally.credit / rows, 1), ndtri(1 - delta / 2)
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
