"""With quantities: does a source follow the rule's slope, and scatter no more than the majority?

Neither depends on the source's level, in which honest sites differ most.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.baseline import MOST_SPREAD, Baseline, robust_spread
from sourcevet._filter.tally import Tally

FEWEST_ROWS = 8
# The log of a ratio of scatters: what the majority's spread may excuse, and what leniency may.
MOST_SCATTER, FAR_SCATTER = np.log(1.5), np.log(3)


class _Trait(NamedTuple):
    """An estimate for each source, and its standard error."""

    value: NDArray[np.float64]
    error: NDArray[np.float64]

    def centre(self) -> float:
        weights = 1 / np.maximum(self.error, np.median(self.error)) ** 2
        return float(np.quantile(self.value, 0.5, weights=weights, method="inverted_cdf"))

    def excess(self, members: _Trait, forgiven: NDArray, most: float) -> NDArray[np.float64]:
        """How far each value lies above the members', as a normal score."""
        centre, information = members.centre(), 1 / members.error**2
        spread = robust_spread(
            ((members.value - centre) / members.error)[:, None], information[:, None]
        )[0]
        excess = np.maximum(0, self.value - centre - forgiven)
        error = np.hypot(self.error, 1.25 / np.sqrt(information.sum()))
        excused = np.minimum(most, excess * spread**2 / (spread**2 + error**2))
        return np.hypot((excess - excused) / error, excused / max(spread, 1e-9))


def moment_scores(baseline: Baseline, tally: Tally) -> tuple[NDArray, NDArray]:
    """Normal scores for a loss of slope, and for a gain in scatter."""
    members = baseline.largest.take(np.flatnonzero(baseline.largest.rows >= FEWEST_ROWS))
    if not len(members.rows):
        return np.zeros(len(tally.rows)), np.zeros(len(tally.rows))
    leniency, enough = baseline.leniency(tally), tally.rows >= FEWEST_ROWS
    *_, second, fourth = members.moments.sum(axis=0) / members.rows.sum()
    kurtosis = max(3, fourth / (second**2 + 1e-12))
    noise = float(np.median(_line(members)[1]))

    def flatness(sources: Tally) -> _Trait:
        slope, own_noise, width = _line(sources)
        return _Trait(-slope, np.sqrt(np.maximum(own_noise, noise) / width))

    def scatter(sources: Tally) -> _Trait:
        free = np.maximum(sources.rows - 1, 1)
        variance = (sources.moments[:, 6] - sources.moments[:, 5] ** 2 / (free + 1)) / free
        return _Trait(
            np.log(np.maximum(variance, 0) + 0.01) / 2, np.sqrt((kurtosis - 1) / free) / 2
        )

    slope, own = max(0, -flatness(members).centre()), flatness(tally)
    flat = own.excess(flatness(members), leniency * slope, MOST_SPREAD * slope)
    wide = scatter(tally).excess(scatter(members), leniency * FAR_SCATTER, MOST_SCATTER)
    return flat * (enough & (-own.value < (1 - MOST_SPREAD) * slope)), wide * enough


def _line(tally: Tally) -> tuple[NDArray, NDArray, NDArray]:
    """The slope of labels on predictions, the variance around it, and the predictions' squares."""
    rows = np.maximum(tally.rows, 3)
    x, xx, y, yy, xy = tally.moments[:, :5].T
    width, product = np.maximum(xx - x * x / rows, 0) + 1e-6, xy - x * y / rows
    noise = (yy - y * y / rows - product**2 / width) / (rows - 2)
    return product / width, np.maximum(noise, 1e-4), width
