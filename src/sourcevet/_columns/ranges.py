"""The usual range of a numeric column, which a faulty minority of the groups cannot widen."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sourcevet._columns.laws import Student
from sourcevet._columns.shares import FULL_VOTE, Groups, Mask, Values

# Margins around a range, as multiples of the distance from its middle to that end: the one that
# new rows of the same population stay within, and the one that other populations do.
NEAR, FAR = 0.25, 2.0
# A value is wild if it lies this many times further out than the next, which the largest value of
# even a heavy-tailed column seldom does.
WILD_GAP = 8.0
# A mile is 1.6 kilometres, and no two common units are nearer but for the yard and the metre.
LEAST_FACTOR = 1.5
# A group leaves a range if this share of its values does.
LEAVING = 0.1


class Span(NamedTuple):
    """The ends and the middle of some values. If all are `positive`, ratios count and not gaps."""

    low: float
    middle: float
    high: float
    positive: bool

    def limits(self, margin: float) -> tuple[float, float]:
        low, middle, high = np.log(self[:3]) if self.positive else self[:3]
        ends = low - margin * (middle - low), high + margin * (high - middle)
        return tuple(np.exp(np.minimum(ends, 700))) if self.positive else ends

    def beyond(self, cells: Values, margin: float) -> Mask:
        low, high = self.limits(margin)
        if not self.positive:
            return (cells < low) | (cells > high)
        below = cells < min(0, self.low - margin * (self.middle - self.low))
        return (cells > high) | ((cells > 0) & (cells < low)) | below


@dataclass(frozen=True)
class Range:
    """The sorted `values` of the rows that are `usual` in a column."""

    values: Values
    usual: Mask

    @classmethod
    def fit(cls, cells: Values, groups: Groups, tame: Values) -> Range:
        """From the peers, but for a minority whose values leave most peers' range or size."""
        known = ~np.isnan(cells) & (cells >= tame[0]) & (cells <= tame[1])
        negative = groups.count(cells < 0)
        positive = groups.median(negative, groups.sizes) == 0 and bool((cells > 0).any())
        sized = np.where(cells == 0, np.nan, cells) if positive else cells
        rows = groups.count(~np.isnan(sized))
        low, high = (groups.median(each, rows) for each in extremes(sized[:, None], groups)[..., 0])
        logs = groups.count(np.nan_to_num(log_sizes(cells))) / np.maximum(rows, 1)
        outlying = np.zeros(len(rows), bool)
        if low < high:
            middle = np.exp(groups.median(logs, rows)) if positive else (low + high) / 2
            span = Span(low, np.clip(middle, low, high), high, positive and low > 0)
            beyond = groups.count(span.beyond(cells, 2 * NEAR))
            outlying = beyond >= np.maximum(2, LEAVING * rows)
            outlying |= groups.lenient.exceeding(beyond, 0)[0]
            outlying |= groups.count(span.beyond(cells, 2 * FAR)) >= LEAVING * rows + 1e-9
        if positive and groups.median(zeros := groups.count(cells == 0), groups.sizes) == 0:
            # A group of nothing but zeros did not measure it, and has no cell that misleads.
            outlying |= (zeros >= np.maximum(2, LEAVING * groups.sizes)) & (rows > 0)
        gaps = np.abs(logs - groups.median(logs, rows))
        outlying |= (gaps > np.log(LEAST_FACTOR) + 2 * groups.median(gaps, rows)) & (rows > 2)
        usual = groups.without(outlying, rows)[groups.of_row] & known
        return cls(np.sort(cells[usual]), usual)

    @cached_property
    def span(self) -> Span:
        positive = self.values[0] >= 0 < self.values[-1]
        values = self.values[self.values > 0] if positive else self.values
        return Span(values[0], values[len(values) // 2], values[-1], positive)

    @cached_property
    def sizes(self) -> Values:
        """The logs of the absolute values that are not 0, of a few thousand at most."""
        sizes = log_sizes(self.values[:: 1 + len(self.values) // 2_000])
        return sizes[~np.isnan(sizes)]

    @cached_property
    def law(self) -> Student:
        """Of the `sizes`, with a long tail or a nearly normal one."""
        laws = (Student.fit(self.sizes, degrees) for degrees in (4, 12))
        return max(laws, key=lambda law: law(self.sizes).sum())

    def holds(self, cells: Values) -> Mask:
        """Which cells equal a usual value."""
        return self.values.take(np.searchsorted(self.values, cells), mode="clip") == cells


def log_sizes(cells: Values) -> Values:
    return np.log(np.abs(np.where(cells == 0, np.nan, cells)))


def normal_scores(cells: Values, ordered: Values) -> Values:
    """Each cell's rank among the `ordered` values, as a normal quantile. 0 where it is missing."""
    ranks = np.searchsorted(ordered, cells) + np.searchsorted(ordered, cells, "right")
    return np.where(np.isnan(cells), 0, ndtri((ranks + 1) / (2 * len(ordered) + 2)))


def open_scores(cells: Values, ordered: Values) -> Values:
    """Normal scores that go on in a straight line beyond 2, and so keep far cells in order."""
    far_low, low, high, far_high = np.quantile(ordered, ndtr([-2, -1, 1, 2]))
    scores, least = normal_scores(cells, ordered), ordered.std() / 4 + 1e-300
    inner = normal_scores(np.array([far_low, far_high]), ordered)
    scores = np.where(
        cells < far_low, inner[0] - (far_low - cells) / max(low - far_low, least), scores
    )
    return np.where(
        cells > far_high, inner[1] + (cells - far_high) / max(far_high - high, least), scores
    )


def extremes(numbers: Values, groups: Groups) -> Values:
    """The least and the greatest value, by group and column. NaN where a group has none."""
    found, filled = np.full((2, len(groups.peers), numbers.shape[1]), np.nan), groups.sizes > 0
    ordered, starts = numbers.T.take(groups.order, axis=1), groups.starts[:-1][filled]
    found[:, filled] = [end.reduceat(ordered, starts, axis=1).T for end in (np.fmin, np.fmax)]
    return found


def bulk_and_tame(numbers: Values, groups: Groups) -> tuple[Values, Values]:
    """By end and column: the range that most peers reach, and the limits of what is not wild.

    The first is infinite where too few peers are large enough to show it.
    """
    # Where most groups are small, the few large ones may by chance be the faulty ones.
    enough = np.quantile(groups.sizes[groups.peers & (groups.sizes > 0)], 0.25)
    large = groups.peers & (groups.sizes >= np.clip(enough, FULL_VOTE / 2, FULL_VOTE))
    ordered = np.sort(numbers.T)
    known = np.count_nonzero(~np.isnan(ordered), axis=1)
    places = (np.array([[0.01], [0.5], [0.99]]) * (known - 1).clip(min=0)).round().astype(int)
    low, middle, high = ordered[np.arange(len(ordered)), places]
    bulk, shown = np.array([low, high]), np.zeros(len(low), bool)
    if large.sum() >= 3:
        ends = np.sort(extremes(numbers, groups)[:, large], axis=1)
        holders = np.count_nonzero(~np.isnan(ends[0]), axis=0)
        shown = holders >= 3
        bulk = np.where(shown, ends[:, holders // 2, np.arange(len(low))], bulk)
    tame = [_tame(*each) for each in zip(ordered, middle.clip(*bulk), *bulk, strict=True)]
    shown &= bulk[1] > bulk[0]
    return np.where(shown, bulk, [[-np.inf], [np.inf]]), np.reshape(tame, (-1, 2)).T


def _tame(ordered: NDArray, middle: float, low: float, high: float) -> tuple[float, float]:
    """Walk outwards from the bulk, up to the first gap."""
    gaps = np.abs(ordered[(ordered < low) | (ordered > high)] - middle)
    reach = max(high - middle, middle - low) or (np.median(gaps) if len(gaps) else np.inf)
    reach = WILD_GAP * before_gap(gaps, reach, WILD_GAP)
    return middle - reach, middle + reach


def before_gap(distances: Values, start: float, gap: float) -> float:
    """From `start` outwards, the first distance after which the next is `gap` times as large."""
    steps = np.append(start, np.sort(distances[distances > start]))
    return float(steps[np.append(steps[1:] > gap * steps[:-1], True).argmax()])
