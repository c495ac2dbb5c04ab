"""Periods in which a source is bad, by a hidden Markov model over its slots of time.

In each slot a source is good, or has one of a few bad habits: wrong labels, labels pushed one way,
odd cells, or a stuck column. The likelihood summed over all paths with a bad period is set against
the best account that has none: one habit throughout, or a base rate that moves. For an honest
source that ratio has a mean of at most 1, so its inverse is a p-value that covers the whole search.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from sourcevet._tasks.task import Array, Task
from sourcevet._vet.constants import CLEAR, LEAST_NOISE
from sourcevet._vet.events import Events
from sourcevet._vet.habits import Habits
from sourcevet._vet.judged import Judged
from sourcevet._vet.noise import odds_of_wrong
from sourcevet._vet.sums import Sums

SHARES = (0.1, 0.25, 0.5, 0.95)
# The share of rows that are marked in a good slot, and in a bad one: as odd, and as stuck.
MARKED = np.array([[0.03, 0.7], [0.3, 0.99]])


@dataclass(frozen=True)
class SlotSums(Sums):
    """By source and slot, and then by habit: log likelihood ratios against the plain rule.

    `moved` is for its own base rate, a higher and a lower one. `steady` is for its own habits, by
    source alone. `marks` counts odd and stuck rows, and `credit` sums as in a `Tally`.
    `scores` sums the rule's scores and their squares.
    """

    rows: Array
    credit: Array
    scores: Array
    marks: Array
    labels: Array
    moved: Array
    steady: Array

    @classmethod
    def of(cls, task: Task, events: Events, habits: Habits, slots: int, judged: Judged) -> SlotSums:
        assert judged.timing is not None
        slot, marks, _, count = judged.timing
        source, target, sources = judged.source, judged.target, len(habits.slope)
        cell, belief = source * (slots + 1) + slot, judged.ruling.belief

        def total(*values: Array) -> Array:
            sums = [np.bincount(cell, each, sources * (slots + 1)) for each in values]
            return np.stack(sums, axis=1, dtype=np.float32).reshape(sources, slots + 1, -1)[:, :-1]

        def through(slope: Array, offset: Array) -> Array:
            shift = events.shift(slope, offset).astype(np.float32)
            return task.seen(belief, slope.astype(np.float32)[source], shift[:, source])

        # A lapse in a column makes a source look foreign, so that excuses only half as much.
        slope = (habits.asked + habits.usual) / 2
        plain = through(slope, 0 * habits.offset)
        ratio, right = odds_of_wrong(task, plain, target)
        honest = np.log(1 - LEAST_NOISE + LEAST_NOISE * ratio)

        def gain(other: Array) -> Array:
            odds, chance = odds_of_wrong(task, other, target)
            return chance + np.log(1 - LEAST_NOISE + LEAST_NOISE * odds) - right - honest

        wrong = [np.log(1 - share + share * ratio) - honest for share in SHARES]
        wrong += [gain(through(0 * slope, habits.fair_offset))]
        for side in (2 * Task.leeway, -2 * Task.leeway):
            pushed = gain(task.seen(plain, 1, side))
            wrong += [pushed, np.logaddexp(np.log(2 / 3), np.log(1 / 3) + pushed)]
        good = through(slope, habits.fair_offset)
        moved = (gain(task.seen(good, 1, side * task.leeway / 2)) for side in (0, 1, -1))
        steady = gain(through(habits.slope.clip(min=0), habits.offset))
        inference, sound = judged.ruling.inference, count * ~judged.faulty
        opinion = task.opinion(belief, target)
        credit = ~opinion.miss if inference is None else 1 - inference.doubt
        return cls(
            total(count)[:, :, 0],
            total(count * credit)[:, :, 0],
            total(sound * opinion.score, sound * opinion.score**2),
            total(*(count * marks)),
            total(*(sound * each for each in wrong)),
            total(*(sound * each for each in moved)),
            total(sound * steady).sum(axis=(1, 2)),
        )

    @cached_property
    def bad(self) -> Array:
        good, bad = MARKED.T
        plain = self.rows[:, :, None] - self.marks
        cells = self.marks * np.log(bad / good) + plain * np.log((1 - bad) / (1 - good))
        return np.concatenate([self.labels, cells], axis=2, dtype=np.float32)


class Lapses(NamedTuple):
    """By source and slot: whether it is `cut` out, and the `chance` that it is bad."""

    sums: SlotSums
    cut: NDArray[np.bool_]
    chance: Array

    @classmethod
    def find(cls, sums: SlotSums, level: float, eligible: NDArray[np.bool_]) -> Lapses:
        bad, rows = sums.bad, sums.rows.sum(axis=1)[:, None] + 1e-9
        marked = sums.marks.sum(axis=1) / rows
        evenly = rel_entr(marked, MARKED[:, 0]) + rel_entr(
            np.maximum(0, 1 - marked), 1 - MARKED[:, 0]
        )
        # A base rate moves with the rule's scores or alone. Against them, a column has drifted.
        mean, square = (sums.scores.sum(axis=1) / rows).T[:, :, None]
        risen = (sums.scores[:, :, 0] - mean * sums.rows) / np.sqrt(np.abs(square - mean**2) + 1e-6)
        own, moved = sums.moved[:, :, :1], sums.moved[:, :, 1:] + risen[:, :, None] * [0.25, -0.25]
        moving = own.sum(axis=(1, 2)) + _paths(moved - own)[0]
        labels = np.column_stack([sums.steady, sums.labels.sum(axis=1), moving])
        honest = labels.max(axis=1).clip(min=0) + (rows * evenly * (marked > MARKED[:, 0])).sum(1)

        # No path gains more than the best habit of each slot, which spares most sources the search.
        most = np.maximum(bad.max(axis=2), own[:, :, 0]).clip(min=0).sum(axis=1)
        tried = np.flatnonzero(eligible & (most > honest - np.log(level)))
        # A lapse may have tilted the source's own offsets, so being good is tried without them too.
        plain, offset = _paths(bad[tried]), _paths(bad[tried] - own[tried])
        fits = np.array([plain[0], offset[0] + own[tried].sum(axis=(1, 2))])
        shown = fits.max(axis=0) - np.log(2) - honest[tried] > -np.log(level)
        chance = np.zeros(sums.rows.shape, np.float32)
        chance[tried[shown]] = np.where(fits.argmax(axis=0)[:, None], offset[1], plain[1])[shown]
        # A wrong row costs more than a right one, so doubtful ends are cut too.
        cut = np.zeros((len(rows), len(chance.T) + 1), np.bool_)
        for source in tried[shown]:
            periods = runs(chance[source] > 1 / (1 + CLEAR))
            gains = [bad[source, period].sum(axis=0).max() for period in periods]
            for period, gain in zip(periods, gains, strict=True):
                cut[source, period] = gain >= min(
                    max(gains), -np.log(level) + np.log(len(chance.T))
                )
        # What is bad throughout is no lapse.
        cut[(sums.rows * ~cut[:, :-1]).sum(axis=1) < CLEAR] = False
        return cls(sums, cut, chance)

    @property
    def sources(self) -> NDArray[np.bool_]:
        return np.asarray(self.cut.any(axis=1))

    def shares(self, source: NDArray[np.intp]) -> Array:
        """For lapsed rows, the likeliest share of wrong labels in their source's lapses."""
        lapsed = np.flatnonzero(self.sources)
        fits = np.einsum(
            "sb,sbh->sh", self.cut[lapsed, :-1], self.sums.labels[lapsed, :, : len(SHARES)]
        )
        best = np.where(fits.max(axis=1) > 0, np.take(SHARES, fits.argmax(axis=1)), LEAST_NOISE)
        return best[np.searchsorted(lapsed, source)]


def runs(marks: NDArray[np.bool_]) -> list[slice]:
    ends = np.flatnonzero(np.diff(marks, prepend=False, append=False)).tolist()
    return list(map(slice, ends[::2], ends[1::2]))


def _paths(gains: Array) -> tuple[Array, Array]:
    """The forward and backward sums over one good state and some others, from their log ratios.

    It gives each source's log likelihood ratio, and each slot's chance of not being good. About
    one change is expected in all.
    """
    sources, slots, habits = gains.shape
    gains = np.concatenate([np.zeros((sources, slots, 1), np.float32), gains], axis=2)
    best = gains.max(axis=2, keepdims=True)
    seen = np.exp(np.maximum(gains - best, -60), dtype=np.float64).transpose(1, 0, 2)
    step = np.eye(1 + habits) * (1 - 1 / slots)
    step[0, 1:], step[1:, 0] = 1 / slots / habits, 1 / slots
    state, fit = np.append(0.75, np.full(habits, 0.25 / habits)), best.sum(axis=(1, 2), dtype=float)
    forward = np.empty_like(seen)
    for slot in range(slots):
        state = (state @ step if slot else state) * seen[slot]
        total = state.sum(axis=1, keepdims=True)
        forward[slot] = state = state / total
        fit += np.log(total[:, 0])
    rest, chance = np.ones((sources, 1 + habits)), np.empty((sources, slots))
    for slot in reversed(range(slots)):
        both = forward[slot] * rest
        chance[:, slot] = 1 - both[:, 0] / both.sum(axis=1)
        rest = (rest * seen[slot]) @ step.T
        rest /= rest.sum(axis=1, keepdims=True)
    return fit, chance
