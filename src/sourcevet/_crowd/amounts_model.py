"""A model of answers that are amounts: one common factor, with wild answers.

Item i has a true amount t_i, and source s answers

    y = a_s + b_s t_i + sigma_s h(t_i) e,    e ~ N(0, 1),    h(t)^2 = 1 + (t / knee)^2,

or, with chance w_s, something wild (a Cauchy draw). An item's posterior is taken as a mixture: the
mode nearest its median answer, each answer outside that mode being right alone, and none right.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit

Floats: TypeAlias = NDArray[np.float64]

WILD = 3.0  # The scale of wild answers, in standard deviations of the amounts.
TINY = 1e-12  # The least variance, as a share of the amounts', for sources that agree exactly.


class Votes(NamedTuple):
    """Answers in standard units. A voice's answers to one item `share` one vote."""

    source: NDArray[np.intp]
    item: NDArray[np.intp]
    value: Floats
    share: Floats
    sources: int
    items: int

    def take(self, rows: NDArray[np.bool_]) -> Votes:
        columns = self.source[rows], self.item[rows], self.value[rows], self.share[rows]
        return Votes(*columns, self.sources, self.items)

    def by_item(self, values: NDArray | float = 1.0) -> NDArray:
        return np.bincount(self.item, self.share * values, self.items)

    def by_source(self, values: NDArray | float = 1.0) -> NDArray:
        return np.bincount(self.source, self.share * values, self.sources)


class Posterior(NamedTuple):
    # By item: the mode, h^2 there, and the chances of the mode and of no answer being right.
    mean: Floats
    variance: Floats
    growth: Floats
    chance: Floats
    lost: Floats
    # By answer: the chances that it is sound given the mode, and that it alone is right, and the
    # mean and variance of the amount in that case.
    sound: Floats
    alone: Floats
    reading: Floats
    noise: Floats


@dataclass(frozen=True)
class Factor:
    """a, b, sigma^2 and w by source. True amounts have a `mean` and a `spread`.

    `zero` is where the user's 0 lies in standard units, and `growth` is the mean of h^2.
    """

    intercept: Floats
    gain: Floats
    variance: Floats
    wild: Floats
    zero: float
    mean: float = 0.0
    spread: float = 1.0
    knee: float = np.inf
    growth: float = 1.0

    @property
    def offset(self) -> Floats:
        return self.intercept + (self.gain - 1) * self.mean

    def growth_at(self, amount: Floats) -> Floats:
        return 1 + ((amount - self.zero) / self.knee) ** 2

    def mapped(self, shift: float, factor: float) -> Factor:
        """The same model, for the amounts `shift + factor * t`."""
        gain = self.gain / factor
        moved = replace(self, mean=shift + factor * self.mean, spread=abs(factor) * self.spread)
        return replace(moved, intercept=self.intercept - gain * shift, gain=gain)

    def posterior(self, votes: Votes) -> Posterior:
        source, item = votes.source, votes.item
        gain, variance = self.gain[source], self.variance[source]
        value = votes.value - self.intercept[source]
        gap = value - gain * self.mean
        reach = np.sqrt((self.gain * self.spread) ** 2 + self.variance * self.growth)
        width = WILD * np.maximum(reach, self.spread)
        # An answer's log odds of being sound are this, plus its log density if it is.
        odds = (np.log(np.pi * width) - logit(self.wild))[source]
        odds += np.log1p((gap / width[source]) ** 2)
        unaided = odds + _log_student(gap, reach[source])

        reading = self.mean + gap * gain / (gain**2 + variance / self.spread**2)
        sharpness = np.abs(gain) / np.sqrt(variance)
        mean = medians(item, votes.items, reading, votes.share * sharpness * expit(unaided))
        growth = self.growth_at(mean)
        unsure = growth * np.minimum(votes.by_item() / (votes.by_item(sharpness) + TINY), 1) ** 2
        for _ in range(3):
            noise = variance * growth[item]
            miss = value - gain * mean[item]
            sound = expit(odds + _log_normal(miss, noise + gain**2 * unsure[item]))
            weight = sound * gain / noise
            # Student's t, as a normal that is wider for an item that lies far out.
            pool = 4 / (3 * self.spread**2 + (mean - self.mean) ** 2)
            unsure = 1 / (pool + votes.by_item(weight * gain))
            mean = unsure * (pool * self.mean + votes.by_item(weight * value))
            growth = self.growth_at(mean)

        # Each case's evidence, over that of no answer being right; the mode's is Laplace's.
        noise = variance * growth[item]
        unsound = log_expit(-odds - _log_normal(value - gain * mean[item], noise))
        mode = _log_student(mean - self.mean, self.spread) + np.log(2 * np.pi * unsure) / 2
        mode -= votes.by_item(unsound)
        chance, lost = np.exp(np.minimum(mode, 0)), np.exp(-np.maximum(mode, 0))
        alone = np.exp(unaided + unsound) * lost[item]
        total = chance + lost + votes.by_item(alone)
        chance, lost, alone = chance / total, lost / total, alone / total[item]
        noise = 1 / (gain**2 / noise + 1 / self.spread**2)
        return Posterior(mean, unsure, growth, chance, lost, sound, alone, reading, noise)


def medians(group: NDArray[np.intp], groups: int, values: Floats, weight: Floats) -> Floats:
    """Each group's weighted median, the lower one in a tie, or 0 if the group is empty."""
    weight = weight + TINY
    totals = np.bincount(group, weight, groups)
    order = np.argsort(values)
    order = order[np.argsort(group[order], kind="stable")]
    passed = np.cumsum((weight / totals[group])[order])
    filled, result = np.flatnonzero(totals), np.zeros(groups)
    result[filled] = values[order[np.searchsorted(passed, np.arange(len(filled)) + 0.499999)]]
    return result


def _log_normal(gap: Floats, variance: Floats) -> Floats:
    return -(gap**2 / variance + np.log(2 * np.pi * variance)) / 2


def _log_student(gap: Floats, scale: Floats | float) -> Floats:
    """With 3 degrees of freedom, since real amounts have long tails."""
    return np.log(2 / (np.pi * np.sqrt(3) * scale)) - 2 * np.log1p((gap / scale) ** 2 / 3)
