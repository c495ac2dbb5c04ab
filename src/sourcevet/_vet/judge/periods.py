"""Periods in which a source is bad, by a hidden Markov model over its slots of time.

In each slot a source is good, or in one of a few bad states: wrong labels, labels pushed one way,
or spoiled cells. The likelihood summed over all paths with a bad period is set against the best
account that has none: one state throughout, or a base rate that moves. For an honest
source that ratio has a mean of at most 1, so its inverse is a p-value that covers the whole search.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from sourcevet._result import Period
from sourcevet._table.times import Slots
from sourcevet._tasks.task import Array
from sourcevet._vet.noise import LEAST_NOISE
from sourcevet._vet.summarise.ratios import LAPSE_SHARES, SlotSums

# The share of rows that have a spoiled cell in a good slot, and in a bad one.
SPOILED = 0.03, 0.8
# A wrong row costs a model more than a right one gains it, so a slot is cut from this chance on.
CUT_FROM = 0.25
MOST_PEERS = 200


class Lapses(NamedTuple):
    """By source and slot: whether it is `cut` out, and the `chance` that it is bad.

    `common` holds the periods that would be lapses if most sources did not share them.
    """

    sums: SlotSums
    cut: NDArray[np.bool_]
    chance: Array
    common: tuple[Period, ...] = ()

    @classmethod
    def find(cls, sums: SlotSums, level: float, eligible: NDArray[np.bool_]) -> Lapses:
        bad, rows = _bad_states(sums), sums.rows.sum(axis=1)[:, None] + 1e-9
        marked = np.maximum(sums.spoiled.sum(axis=1) / rows[:, 0], SPOILED[0])
        evenly = rel_entr(marked, SPOILED[0]) + rel_entr((1 - marked).clip(min=0), 1 - SPOILED[0])
        # A base rate moves with the rule's scores or alone. Against them, a column has drifted.
        mean, square = (sums.scores.sum(axis=1) / rows).T[:, :, None]
        risen = (sums.scores[:, :, 0] - mean * sums.rows) / np.sqrt(np.abs(square - mean**2) + 1e-6)
        own, moved = sums.moved[:, :, :1], sums.moved[:, :, 1:] + risen[:, :, None] * [0.25, -0.25]
        moving = own.sum(axis=(1, 2)) + _paths(moved - own)[0]
        labels = np.column_stack([sums.steady, sums.labels.sum(axis=1), moving])
        honest = labels.max(axis=1).clip(min=0) + rows[:, 0] * evenly

        # No path gains more than the best state of each slot, which spares most sources the search.
        most = np.maximum(bad.max(axis=2), own[:, :, 0]).clip(min=0).sum(axis=1)
        tried = np.flatnonzero(eligible & (most > honest - np.log(level)))
        # A lapse may have tilted the source's own offsets, so being good is tried without them too.
        plain, offset = _paths(bad[tried]), _paths(bad[tried] - own[tried])
        fits = np.array([plain[0], offset[0] + own[tried].sum(axis=(1, 2))])
        shown = fits.max(axis=0) - np.log(2) - honest[tried] > -np.log(level)
        chance = np.zeros(sums.rows.shape, np.float32)
        chance[tried[shown]] = np.where(fits.argmax(axis=0)[:, None], offset[1], plain[1])[shown]
        cut = np.zeros((len(rows), len(chance.T) + 1), np.bool_)
        for source in tried[shown]:
            periods = runs(chance[source] > CUT_FROM)
            gains = [bad[source, period].sum(axis=0).max() for period in periods]
            for period, gain in zip(periods, gains, strict=True):
                cut[source, period] = gain >= min(
                    max(gains), -np.log(level) + np.log(len(chance.T))
                )
        # What is bad throughout is no lapse.
        cut[(sums.rows * ~cut[:, :-1]).sum(axis=1) < 3] = False
        return cls(sums, cut, chance)

    @property
    def sources(self) -> NDArray[np.bool_]:
        return np.asarray(self.cut.any(axis=1))

    def without_common(self, slots: Slots) -> Lapses:
        """A lapse that half of the sources at work then share is a change in the world."""
        cut, common, bad = self.cut.copy(), [], _bad_states(self.sums)
        peers = np.arange(len(cut))[:: 1 + len(cut) // MOST_PEERS]
        middles, rows = (slots.first + slots.last)[peers] / 2, self.sums.rows[peers]
        for source in np.flatnonzero(self.sources).tolist():
            for span in runs(cut[source, :-1]):
                start, end = slots.first[source, span.start], slots.last[source, span.stop - 1]
                then = (middles >= start) & (middles <= end) & (peers != source)[:, None]
                state = bad[source, span].sum(axis=0).argmax()
                gains, held = bad[peers, :, state], (rows * then).sum(axis=1)
                # The rule learns a part of a common change, so peers need only be nearer to this
                # source than to how all sources are at other times.
                own = bad[source, span, state].sum() / self.sums.rows[source, span].sum()
                usual = np.median((gains * ~then).sum(axis=1) / (rows.sum(axis=1) - held + 1))
                lead = (gains * then).sum(axis=1) - held * min(0, (own + usual) / 2)
                if (lead > 1).any() and 1 + (lead > 1).sum() >= (lead < -1).sum():
                    cut[source, span] = False
                    common.append(self.period(slots, source, span))
        return self._replace(cut=cut, common=tuple(common))

    def period(self, slots: Slots, source: int, span: slice) -> Period:
        """A run of a source's slots, with the range in which each end lies at 95%."""
        chance, filled = self.chance[source], np.flatnonzero(self.sums.rows[source])
        outer = next(r for r in runs(chance > 0.025) if r.start <= span.start < r.stop)
        sure = span.start + np.flatnonzero(chance[span] >= min(0.975, chance[span].max()))
        start, *starts = slots.shown(slots.first[source, [span.start, outer.start, sure[0]]])
        end, *ends = slots.shown(slots.last[source, [span.stop - 1, sure[-1], outer.stop - 1]])
        reach = bool(span.start <= filled[0]), bool(span.stop > filled[-1])
        return Period(start, end, tuple(starts), tuple(ends), *reach)

    def shares(self, source: NDArray[np.intp]) -> Array:
        """For lapsed rows, the likeliest share of wrong labels in their source's lapses."""
        lapsed = np.flatnonzero(self.sources)
        fits = np.einsum(
            "sb,sbh->sh", self.cut[lapsed, :-1], self.sums.labels[lapsed, :, : len(LAPSE_SHARES)]
        )
        best = np.where(
            fits.max(axis=1) > 0, np.take(LAPSE_SHARES, fits.argmax(axis=1)), LEAST_NOISE
        )
        return best[np.searchsorted(lapsed, source)]


def runs(marks: NDArray[np.bool_]) -> list[slice]:
    ends = np.flatnonzero(np.diff(marks, prepend=False, append=False)).tolist()
    return list(map(slice, ends[::2], ends[1::2]))


def _bad_states(sums: SlotSums) -> Array:
    """By source, slot and bad state, the log likelihood ratio against being good."""
    good, bad = SPOILED
    cells = sums.spoiled * np.log(bad / good) + (sums.rows - sums.spoiled) * np.log(
        (1 - bad) / (1 - good)
    )
    return np.concatenate([sums.labels, cells[:, :, None]], axis=2, dtype=np.float32)


def _paths(gains: Array) -> tuple[Array, Array]:
    """The forward and backward sums over one good state and some others, from their log ratios.

    It gives each source's log likelihood ratio, and each slot's chance of not being good. About
    one change is expected in all.
    """
    sources, slots, states = gains.shape
    gains = np.concatenate([np.zeros((sources, slots, 1), np.float32), gains], axis=2)
    best = gains.max(axis=2, keepdims=True)
    seen = np.exp(np.maximum(gains - best, -60), dtype=np.float64).transpose(1, 0, 2)
    step = np.eye(1 + states) * (1 - 1 / slots)
    step[0, 1:], step[1:, 0] = 1 / slots / states, 1 / slots
    state, fit = np.append(0.75, np.full(states, 0.25 / states)), best.sum(axis=(1, 2), dtype=float)
    forward = np.empty_like(seen)
    for slot in range(slots):
        state = (state @ step if slot else state) * seen[slot]
        total = state.sum(axis=1, keepdims=True)
        forward[slot] = state = state / total
        fit += np.log(total[:, 0])
    rest, chance = np.ones((sources, 1 + states)), np.empty((sources, slots))
    for slot in reversed(range(slots)):
        both = forward[slot] * rest
        chance[:, slot] = 1 - both[:, 0] / both.sum(axis=1)
        rest = (rest * seen[slot]) @ step.T
        rest /= rest.sum(axis=1, keepdims=True)
    return fit, chance
