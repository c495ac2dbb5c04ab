"""One normal population of sources, or two: each source's estimate is its true value plus noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax, stdtrit

from sourcevet._chance import CLEAR
from sourcevet._tasks.task import Array

# The median gap of a normal value from its mean, in standard deviations.
MEDIAN_GAP = 0.6745
# So many sources show the form of their population well enough, and bound the memory.
MOST_SOURCES = 2000
# However small the median source, a larger one may count for this many rows.
LEAST_CAP = 50


class Split(NamedTuple):
    """The log likelihood of two populations over one, and each source's chance of the larger.

    The two lie `apart` by so many spreads of the larger. A source's `distance` is from the larger
    towards the smaller, in its own standard deviations.
    """

    gain: float
    inside: Array
    apart: float
    distance: Array


class _Mixture(NamedTuple):
    fit: float
    chances: Array
    centres: Array
    spreads: Array


class Estimates(NamedTuple):
    """One `value` a source, with its sampling `variance`."""

    value: Array
    variance: Array

    def split(self, least: float, apart: float) -> Split | None:
        """None unless two, of the `least` spread, fit better and lie `apart` by spreads."""
        ordered = np.sort(self.value)
        if len(ordered) < 3:
            return None
        cuts = ordered[(len(ordered) - 1) // 2], ordered[np.diff(ordered).argmax()]
        one = self._mixture(least, np.ones((1, len(ordered))))
        starts = (1.0 * np.array([self.value <= cut, self.value > cut]) for cut in cuts)
        two = max((self._mixture(least, start) for start in starts), key=lambda each: each.fit)
        price, larger = _price(len(ordered)), two.chances.sum(axis=1).argmax()
        between, spread = np.ptp(two.centres), two.spreads[larger]
        if two.fit - one.fit < price or between <= max(apart * spread, CLEAR * two.spreads.max()):
            return None
        gap = (self.value - two.centres[larger]) * np.sign(
            two.centres[1 - larger] - two.centres[larger]
        )
        distance = gap / np.sqrt(self.variance + spread**2)
        return Split(two.fit - one.fit, two.chances[larger], between / spread, distance)

    def population(self, inside: Array) -> tuple[float, float]:
        """The centre and the spread of the sources that are `inside`, each by some chance."""
        found = self._mixture(0, inside[None], fixed=True)
        return float(found.centres[0]), float(found.spreads[0])

    def _mixture(self, least: float, chances: Array, fixed: bool = False) -> _Mixture:
        """By expectation and maximisation."""
        spreads, before = np.full((len(chances), 1), least), -np.inf
        for _ in range(40):
            precision = 1 / (self.variance + spreads**2)
            weight = (chances + 1e-12) * precision
            centres = (weight @ self.value / weight.sum(axis=1))[:, None]
            gaps, weight = (self.value - centres) ** 2, weight * precision
            excess = (weight * (gaps - self.variance)).sum(axis=1) / weight.sum(axis=1)
            spreads = np.sqrt(np.maximum(least**2, excess))[:, None]
            variance = self.variance + spreads**2
            fits = np.log(chances.mean(axis=1, keepdims=True) + 1e-12)
            fits = fits - (gaps / variance + np.log(variance)) / 2
            total = np.logaddexp.reduce(fits)
            chances = chances if fixed else np.exp(fits - total)
            if abs(total.sum() - before) < 1e-3:
                break
            before = total.sum()
        return _Mixture(float(total.sum()), chances, centres[:, 0], spreads[:, 0])


def one_population(fits: Array, values: Array, inside: Array) -> float:
    """The spread of one population, or 0 if those `inside` and the others are clearly two.

    `fits` are log likelihoods by source, at evenly spaced `values`, so no estimate need be normal.
    """
    fits, inside = (each[:: 1 + len(each) // MOST_SOURCES] for each in (fits, inside))
    widths = np.geomspace(np.diff(values[:2])[0] / 2, np.ptp(values) / 3, 14)
    centres, spreads = (each.ravel() for each in np.meshgrid(values, widths))
    laws = softmax(-(((values[:, None] - centres) / spreads) ** 2) / 2, axis=0)
    each = np.log(softmax(fits.astype(float), axis=1) @ laws + 1e-300)
    one, sides = each.sum(axis=0), np.array([inside, 1 - inside])
    two = each[:, (sides @ each).argmax(axis=1)] + np.log(sides.mean(axis=1) + 1e-12)
    gain = np.logaddexp(*two.T).sum() - one.max()
    return float(spreads[one.argmax()] * (gain < _price(len(fits))))


def _price(sources: int) -> float:
    """By Schwarz, of the three more numbers that a second population takes."""
    return 1.5 * np.log(max(3, sources - 2))


def spread_of(gaps: Array, variance: Array, axis: int | None = None) -> Array:
    """The spread that, beside the sampling `variance`, makes the median gap a normal one."""
    return np.sqrt(np.maximum(0, np.median((gaps / MEDIAN_GAP) ** 2 - variance, axis)))


def sure_spread(gaps: Array, variance: Array) -> float:
    """A lower bound on that spread: the median is taken two of its standard errors lower."""
    rank = int(len(gaps) / 2 - np.sqrt(len(gaps))) - 1
    excess = np.sort((gaps / MEDIAN_GAP) ** 2 - variance)[rank] if rank >= 0 else 0
    return float(np.sqrt(max(0, excess)))


def capped_shares(sizes: Array, among: Array, times: float = 2) -> Array:
    """The share of each source's rows that counts, if none counts for over `times` the median."""
    return np.minimum(1, max(LEAST_CAP, times * np.median(sizes[among])) / np.maximum(sizes, 1))


def clear_of(members: float) -> float:
    """How many of their own spreads lie clearly beyond so many members, by Student's law."""
    return float(stdtrit(max(members - 1, 1), ndtr(CLEAR)) * np.sqrt(1 + 1 / max(members, 1)))
