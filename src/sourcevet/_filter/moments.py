"""With quantities: does a source keep the rule's slope, and the majority's scatter and level?

Honest sites differ most in their level, so the other two tests do not depend on it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sourcevet._filter.baseline import MOST_SPREAD, Baseline
from sourcevet._filter.tails import robust_spread
from sourcevet._filter.tally import Tally

# The columns of `Tally.moments`: five for the line through the normal scores of the predictions and
# the labels, and then the standardised errors, clipped tightly for scatter and loosely for level.
LINE, R, LEVEL, RR, RRRR = slice(5), 5, 6, 7, 8
FEWEST_ROWS = 8
# The log of a ratio of scatters: what the majority's spread may excuse, and what leniency may.
MOST_SCATTER, FAR_SCATTER = np.log(1.5), np.log(3)


class _Trait(NamedTuple):
    """For each source: an estimate that is worse when higher, and its standard error."""

    value: NDArray[np.float64]
    error: NDArray[np.float64]

    def centre(self) -> float:
        weights = 1 / np.maximum(self.error, np.median(self.error)) ** 2
        return float(np.quantile(self.value, 0.5, weights=weights, method="inverted_cdf"))

    def excess(self, members: _Trait, forgiven: NDArray, most: float) -> NDArray[np.float64]:
        """How far each value lies above the members', as a normal score."""
        centre, information = members.centre(), 1 / members.error**2
        scores = (members.value - centre) / members.error
        spread = robust_spread(scores[:, None], information[:, None])[0]
        excess = np.maximum(0, self.value - centre - forgiven)
        error = np.hypot(self.error, 1.25 / np.sqrt(information.sum()))
        excused = np.minimum(most, excess * spread**2 / (spread**2 + error**2))
        return np.hypot((excess - excused) / error, excused / max(spread, 1e-9))


@dataclass(frozen=True)
class Moments:
    baseline: Baseline

    def scores(self, tally: Tally) -> list[NDArray[np.float64]]:
        """Normal scores for a loss of slope, a gain in scatter, a higher level and a lower one."""
        traits = zip(self._traits(tally), self._usual, self._reaches(), strict=True)
        most = (MOST_SPREAD * self._slope, MOST_SCATTER, np.inf, np.inf)
        leniency = self.baseline.leniency(tally)
        scores = [
            own.excess(usual, leniency * reach, cap) * (tally.rows >= FEWEST_ROWS)
            for (own, usual, reach), cap in zip(traits, most, strict=True)
        ]
        scores[0] *= _line(tally)[0] < (1 - MOST_SPREAD) * self._slope
        return scores

    def as_counts(self, tally: Tally) -> tuple[NDArray, NDArray, NDArray]:
        """Slope, scatter and level as misses, rows and rates, in which blocs can be sought.

        Each becomes the log odds of a binomial that has the trait's own standard error.
        """
        leniency, misses, rows = self.baseline.leniency(tally), [], []
        traits = zip(self._traits(tally), self._usual, self._reaches(), strict=True)
        for (own, usual, reach), unit in zip(traits, (2, 2, 0.5), strict=False):
            share = expit(np.clip(unit * (own.value - usual.centre()), -5, 5))
            variance = unit**2 * (own.error**2 + (leniency * reach) ** 2)
            rows.append((tally.rows >= FEWEST_ROWS) / (variance * share * (1 - share)))
            misses.append(share * rows[-1])
        return np.transpose(misses), np.transpose(rows), np.full((len(leniency), 3), 0.5)

    def level_shifts(self, tally: Tally) -> NDArray[np.float64]:
        """How far each source's level lies from the members', in the rule's standard errors."""
        return np.abs(_level(tally) - self._usual[2].centre())

    @cached_property
    def _members(self) -> Tally:
        largest = self.baseline.largest
        return largest.take(np.flatnonzero(largest.rows >= min(FEWEST_ROWS, largest.rows.max())))

    @cached_property
    def _usual(self) -> list[_Trait]:
        return self._traits(self._members)

    @cached_property
    def _noise(self) -> float:
        return float(np.median(_line(self._members)[1]))

    @property
    def _slope(self) -> float:
        return max(0, -self._usual[0].centre())

    def _reaches(self) -> list[float]:
        """What full leniency forgives. On unlike rows, a level may be off by the labels' spread."""
        return [self._slope, FAR_SCATTER, *[1 / np.sqrt(self._noise)] * 2]

    def _traits(self, tally: Tally) -> list[_Trait]:
        second, fourth = self._members.moments[:, [RR, RRRR]].sum(axis=0) / self._members.rows.sum()
        kurtosis, free = max(3, fourth / (second**2 + 1e-12)), np.maximum(tally.rows - 1, 1)
        slope, noise, width = _line(tally)
        variance = np.maximum(_variance(tally), np.median(_variance(self._members)))
        return [
            _Trait(-slope, np.sqrt(np.maximum((noise + self._noise) / 2, self._noise) / width)),
            _Trait(np.log(_variance(tally)) / 2, np.sqrt((kurtosis - 1) / free) / 2),
            *(_Trait(sign * _level(tally), np.sqrt(variance / (free + 1))) for sign in (1, -1)),
        ]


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
