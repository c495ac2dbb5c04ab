"""Each source's line on the true amounts, and its scatter about that line."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from sourcevet._crowd.answers import Codes

TINY = 1e-12  # The least variance, as a share of the amounts', for sources that agree exactly.
SHRINK = 8.0  # A source's own scatter counts for half after this many answers.
APART = 3.5  # A source this many standard deviations from the rest is not one of them.
MAD = 1.4826  # A normal's standard deviation, over its median absolute deviation.
FAR = 10.0  # In standard deviations of the amounts, an item that must not outweigh the rest.


class Readings(NamedTuple):
    """Answers with a `weight`, where the true amount is `t`, give or take the variance `unsure`."""

    source: Codes
    value: NDArray
    weight: NDArray
    t: NDArray
    sources: int
    unsure: NDArray | float = 0.0

    def total(self, values: NDArray | float = 1.0) -> NDArray:
        return np.bincount(self.source, self.weight * values, self.sources)


@dataclass(frozen=True)
class Lines:
    """a, b, sigma^2 and w by source, which are measured where it is `seen`.

    Most sources have the `usual` b, and no variance is below the `floor`. True amounts have a
    `mean` and a `spread`, and lie within `extent` spreads of it. All of them may be off together,
    with the variance `shared`.
    """

    intercept: NDArray
    gain: NDArray
    variance: NDArray
    wild: NDArray
    seen: NDArray[np.bool_]
    floor: float
    mean: float
    spread: float
    usual: float = 1.0
    shared: float = 0.0
    extent: float = 0.0

    @classmethod
    def first(cls, seen: Readings, own: float, step: float) -> Lines:
        """Robust lines through guesses at t, by reweighted least squares."""
        mean, source, miss = float(np.median(seen.t)), seen.source, seen.value - seen.t
        gaps, seen = np.abs(seen.t - mean), seen._replace(weight=seen.weight.astype(float) + 1e-200)
        spread = MAD * float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        # Answers may pile up on a few values, such as 0. A normal would shrink onto the pile and
        # call the rest wild, so a value that is given often stands for a wide stretch of the scale.
        shares = np.bincount(np.unique(seen.value, return_inverse=True)[1], seen.weight)
        piled = np.sum((shares / shares.sum()) ** 3)
        near, off = (each.clip(-5 * spread, 5 * spread) for each in (seen.value - mean, miss))
        floor = 3 * piled * min(near.var(), 4 * np.average(off**2, weights=seen.weight)) + TINY
        floor, ones = max(floor, step**2 / 12), np.ones(seen.sources)
        lines = cls(0 * ones, ones, ones, ones / 100, seen.total() > 0.5, floor, mean, spread)
        for _ in range(5):
            # The guesses are made of these very answers, so a share `own` of misses is none at all.
            low = np.quantile(
                abs(miss), 0.4 + 0.6 * own, weights=seen.weight, method="inverted_cdf"
            )
            least = 2 * min(low, spread) + TINY**0.5
            size = np.maximum(MAD * medians(source, seen.sources, np.abs(miss), seen.weight), least)
            # A guess far out may itself be a wild answer.
            far = (1 + (miss / (APART * size[source])) ** 2) * (1 + (gaps / FAR / spread) ** 2)
            lines, miss, _ = lines._through(seen._replace(weight=seen.weight / far**2))
        variance = np.where(seen.total() > SHRINK, size, least) ** 2
        return replace(lines, variance=np.maximum(variance, floor))

    def refit(self, seen: Readings, answered: NDArray) -> Lines:
        """`seen` counts the sound ones of the `answered`."""
        # Sources may agree on a code such as 999999, which would then decide every line.
        usable = np.abs(seen.t - self.mean) < FAR**3 * self.spread
        seen = seen._replace(weight=seen.weight * usable + 1e-200)
        (lines, miss, doubt), count = self._through(seen), seen.total()
        squares = seen.total(miss**2 + lines.gain[seen.source] ** 2 * seen.unsure) + count * doubt
        own = np.maximum(squares / count.clip(TINY), self.floor)
        typical = np.exp(count @ np.log(own) / count.sum())
        variance = ((count * np.sqrt(own) + SHRINK * np.sqrt(typical)) / (count + SHRINK)) ** 2
        answered = np.bincount(seen.source, answered * usable, seen.sources)
        # Before the data, one answer in a hundred is wild.
        share = (answered.sum() - count.sum() + 0.5) / (answered.sum() + 50)
        wild = ((answered - count + 3 * SHRINK * share) / (answered + 3 * SHRINK)).clip(1e-6, 0.99)
        return replace(lines, variance=variance, wild=wild)

    def read(self, source: Codes, value: NDArray) -> tuple[NDArray, NDArray]:
        """The amount that each answer points to, and its standard error."""
        gain, variance = self.gain[source], self.variance[source]
        precision = gain**2 + variance / (FAR * self.spread) ** 2
        gap = value - self.intercept[source] - gain * self.mean
        return self.mean + gap * gain / precision, np.sqrt(variance / precision)

    def typical(self, members: NDArray[np.bool_]) -> tuple[NDArray, ...]:
        """a and b of the median member, and a member's mean square error about that line."""
        among = members & self.seen if (members & self.seen).any() else slice(None)
        gain, levels = np.quantile(self.gain[among], 0.5, method="higher"), self.levels[among]
        squares = self.variance[among] + (levels - np.median(levels)) ** 2
        # If most members are noise, twice the error of the best quarter is the bound.
        square = min(np.quantile(squares, [0.5, 0.25], method="lower") * [1, 4])
        return tuple(map(np.array, (np.median(levels) - gain * self.mean, gain, square)))

    def anchored(self, members: NDArray[np.bool_], trusted: NDArray[np.bool_]) -> Lines:
        """On the scale of the typical trusted source, or else of the typical member."""
        signal = (self.gain * self.spread) ** 2
        explained = signal / (signal + self.variance)
        usable = self.seen & (self.gain > 0) & members
        usable &= trusted | ~(usable & trusted).any()
        if not usable.any():
            return self
        # Careless answers flatten a line, so those who explain little do not set the scale.
        usable &= explained >= np.quantile(explained[usable], 0.9) / 2
        gain, levels = float(np.median(self.gain[usable])), self.levels[usable]
        gaps = np.abs(levels - np.median(levels))
        levels = levels[gaps <= APART * MAD * np.median(gaps)]
        # The offsets of a few sources do not average out.
        anchored = replace(self, shared=float(levels.var() / max(len(levels) - 3, 1)))
        return anchored._mapped(levels.mean() - gain * self.mean, gain)

    def calibrated(self, t: NDArray, gold: NDArray) -> Lines:
        """On the scale of gold, as far as it shows beyond chance that `t` is on another."""
        if len(t) < 3:
            return self
        weight = 1 / (1 + ((t - self.mean) / FAR / self.spread) ** 2) ** 2
        middle, shift = np.average(t, weights=weight), np.average(gold - t, weights=weight)
        miss, t = gold - t - shift, t - middle
        squares = weight @ t**2 + TINY
        tilt = float(weight @ (t * miss) / squares)
        noise = weight @ (miss - tilt * t) ** 2 / (len(t) - 2)
        known = replace(self, shared=min(self.shared, noise / weight.sum()))
        # Shrunk as by James and Stein, so that a change which Student's t test doubts is none.
        noise *= stdtrit(len(t) - 2, 0.998) ** 2
        shift *= max(1 - noise / (weight.sum() * shift**2 + TINY), 0)
        tilt *= max(1 - noise / (squares * tilt**2 + TINY), 0)
        return known._mapped(shift - tilt * middle, 1 + tilt) if abs(1 + tilt) > 1e-6 else self

    def _through(self, seen: Readings) -> tuple[Lines, NDArray, NDArray]:
        """By least squares, with each answer's residual and the variance of each offset.

        A source has a slope of its own only if that halves its squared errors, as where it is
        reversed or in another unit. Lesser differences are seldom real, and blur the scale.
        """
        count = seen.total() + TINY
        t_mean, y_mean = (seen.total(each) / count for each in (seen.t, seen.value))
        t, y = seen.t - t_mean[seen.source], seen.value - y_mean[seen.source]
        squares = seen.total(t**2 + seen.unsure) + TINY
        slope = seen.total(t * y) / squares
        left = np.maximum(seen.total(y**2) - slope**2 * squares, count * self.floor)
        gained = (slope - self.usual) ** 2 * squares
        own = (count > 4) & (gained > left * np.maximum(1, APART**3 / count.clip(1)))
        gain, noise = np.where(own, slope, self.usual), (left + gained * ~own) / count.clip(1)
        offset, doubt = y_mean - gain * t_mean, 0 * count
        if (measured := ~own & (count > 2)).any():
            # Empirical Bayes, which spares the clear exceptions.
            gap = offset - np.median(offset[measured])
            error = np.maximum(noise, np.median(noise[measured])) / count + TINY
            between = max(MAD**2 * np.median(gap[measured] ** 2) - np.median(error[measured]), 0)
            ordinary = ~own & (gap**2 < APART**2 * (between + error))
            offset -= gap * ordinary * error / (between + error)
            # What the usual noise adds to a small source's `error` is no part of a large one's.
            doubt = np.where(count > SHRINK, noise / count, error) * between / (between + error)
        else:
            offset *= own
        miss = seen.value - offset[seen.source] - gain[seen.source] * seen.t
        return replace(self, intercept=offset, gain=gain), miss, doubt

    @property
    def levels(self) -> NDArray:
        """What each source gives for the mean amount."""
        return self.intercept + self.gain * self.mean

    def _mapped(self, shift: float, factor: float) -> Lines:
        """The same lines, on the amounts `shift + factor * t`."""
        gain, mean = self.gain / factor, shift + factor * self.mean
        moved = replace(
            self, mean=mean, spread=abs(factor) * self.spread, usual=self.usual / factor
        )
        return replace(moved, intercept=self.intercept - gain * shift, gain=gain)


def medians(group: Codes, groups: int, values: NDArray, weight: NDArray) -> NDArray:
    """Each group's weighted median, the lower one in a tie, or 0 if the group is empty."""
    weight = weight + TINY
    totals = np.bincount(group, weight, groups)
    order = np.argsort(values)
    order = order[np.argsort(group[order], kind="stable")]
    passed = np.cumsum((weight / totals[group])[order])
    filled, result = np.flatnonzero(totals), np.zeros(groups)
    result[filled] = values[order[np.searchsorted(passed, np.arange(len(filled)) + 0.499999)]]
    return result
