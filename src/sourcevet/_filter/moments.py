"""With quantities: does a source follow the rule's slope, and keep the majority's scatter and level?

Honest sites differ most in their level, so the other two tests do not depend on it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.baseline import MOST_SPREAD, Baseline, robust_spread
from sourcevet._filter.tally import Tally

# The columns of `Tally.moments`: five for the line through the normal scores of the predictions and
# the labels, and then the standardised errors, clipped tightly for scatter and loosely for level.
LINE, R, LEVEL, RR, RRRR = slice(5), 5, 6, 7, 8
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


def moment_scores(baseline: Baseline, tally: Tally) -> list[NDArray[np.float64]]:
    """Normal scores for a loss of slope, a gain in scatter, a higher level and a lower one."""
    members = baseline.largest.take(np.flatnonzero(baseline.largest.rows >= FEWEST_ROWS))
    if not len(members.rows):
        return [np.zeros(len(tally.rows))] * 4
    leniency, enough = baseline.leniency(tally), tally.rows >= FEWEST_ROWS
    second, fourth = members.moments[:, [RR, RRRR]].sum(axis=0) / members.rows.sum()
    kurtosis = max(3, fourth / (second**2 + 1e-12))
    noise = float(np.median(_line(members)[1]))

    def flatness(sources: Tally) -> _Trait:
        slope, own_noise, width = _line(sources)
        return _Trait(-slope, np.sqrt(np.maximum((own_noise + noise) / 2, noise) / width))

    def scatter(sources: Tally) -> _Trait:
        error = np.sqrt((kurtosis - 1) / np.maximum(sources.rows - 1, 1)) / 2
        return _Trait(np.log(_variance(sources)) / 2, error)

    def level(sources: Tally, sign: int) -> _Trait:
        variance = np.maximum(_variance(sources), np.median(_variance(members)))
        return _Trait(sign * _level(sources), np.sqrt(variance / np.maximum(sources.rows, 1)))

    slope, own = max(0, -flatness(members).centre()), flatness(tally)
    flat = own.excess(flatness(members), leniency * slope, MOST_SPREAD * slope)
    scores = [
        flat * (-own.value < (1 - MOST_SPREAD) * slope),
        scatter(tally).excess(scatter(members), leniency * FAR_SCATTER, MOST_SCATTER),
    ]
    # On rows unlike those it learned, the rule may be off by as much as the labels vary.
    far = leniency / np.sqrt(noise)
    scores += [level(tally, sign).excess(level(members, sign), far, np.inf) for sign in (1, -1)]
    return [score * enough for score in scores]


def level_shifts(baseline: Baseline, tally: Tally) -> NDArray[np.float64]:
    """How far each source's level lies from the members', in the rule's standard errors."""
    return np.abs(_level(tally) - np.median(_level(baseline.largest)))


def _level(tally: Tally) -> NDArray[np.float64]:
    return tally.moments[:, LEVEL] / np.maximum(tally.rows, 1)


def _variance(tally: Tally) -> NDArray[np.float64]:
    free = np.maximum(tally.rows - 1, 1)
    return np.maximum(tally.moments[:, RR] - tally.moments[:, R] ** 2 / (free + 1), 0) / free + 0.01


def _line(tally: Tally) -> tuple[NDArray, NDArray, NDArray]:
    """The slope of labels on predictions, the variance around it, and the predictions' squares."""
    rows = np.maximum(tally.rows, 3)
    x, xx, y, yy, xy = tally.moments[:, LINE].T
    width, product = np.maximum(xx - x * x / rows, 0) + 1e-6, xy - x * y / rows
    noise = (yy - y * y / rows - product**2 / width) / (rows - 2)
    return product / width, np.maximum(noise, 1e-4), width
