"""A logistic model of a source's answers to the task's events, fitted from a table of counts.

Where the rule gives an event the log odds l, and its base rate has the log odds l0, a source with
the slope t and the offset b says yes with the log odds

    t * (l - l0) + l0 + b.

A slope of 1 follows the rule, 0 ignores it, and -1 inverts it. Each channel has its own offset.
A channel is one event or, where those are many, several of like frequency.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from sourcevet._chance import DECISIVE
from sourcevet._tasks.task import Array

STEP, REACH, MOST_CHANNELS = 0.5, 8.0, 50
# Sources times bins. It bounds the sums, and so the memory, whatever the table.
MOST_SUMS = 6_000_000
# A wide prior on slopes and offsets, which only keeps them finite.
PRECISION = 1 / 3**2
LOGISTIC_VARIANCE = np.pi**2 / 3


@dataclass(frozen=True)
class Events:
    """Each event's `channel`, the `levels` to which log odds are rounded, and each channel's l0.

    One label answers all of its events, so their log likelihood overstates by the `dispersion`.
    `prior` is the precision of the prior on offsets.
    """

    channel: NDArray[np.intp]
    levels: Array
    base: Array
    dispersion: float
    prior: float
    # The variance of an offset that is known to the nearest step.
    resolution = STEP**2 / 12

    @classmethod
    def fit(
        cls,
        odds: Array,
        held: NDArray[np.bool_],
        count: Array,
        sources: int,
        exact: bool,
        spread: float = 0.0,
    ) -> Events:
        """Unless the task's law is `exact`, the answers may also vary more than it says.

        The prior stays wide beside the `spread` of the sources' offsets. Otherwise a site that is
        far enough out to give one label only would be likelier to ignore the rule.
        """
        events, chances = len(odds), expit(odds)
        levels = np.arange(-REACH - STEP * (np.log(events) // STEP), REACH + STEP, STEP)
        channels = int(np.clip(MOST_SUMS // (2 * len(levels) * sources), 1, MOST_CHANNELS))
        channel = np.arange(events) * min(channels, events) // events
        rates = (chances @ count + 0.5) / (count.sum() + 1)
        base = logit(np.bincount(channel, rates) / np.bincount(channel))
        centred = np.clip(odds, levels[0], REACH) - base[channel, None]
        along = (held - chances) * centred
        apart = (along**2).sum(axis=0) @ count
        said = apart if exact else (chances * (1 - chances) * centred**2).sum(axis=0) @ count
        dispersion = (along.sum(axis=0) ** 2 @ count) / (min(apart, said) + 1e-9)
        levels, base = levels.astype(np.float32), base.astype(np.float32)
        return cls(channel, levels, base, max(1, dispersion), PRECISION / max(1, spread) ** 2)

    def overstated(self, odds: Array, held: NDArray) -> Array:
        """By row, the log likelihood beyond what one slip shows, where events are cuts of a scale.

        A label far off is on the wrong side of every cut, and would count as several mistakes.
        """
        against = np.where(held, -odds, odds).clip(0, REACH).sum(axis=0) / self.dispersion
        return np.maximum(0, against - DECISIVE)

    def table(
        self, odds: Array, held: NDArray, source: NDArray, count: Array, sources: int
    ) -> Array:
        """Counts by answer, source, channel and level."""
        shape = (2, sources, len(self.base), len(self.levels))
        level = (np.clip(odds, self.levels[0], REACH) - self.levels[0]) / STEP + 0.5
        cell = level.astype(np.intp)
        cell += source * (shape[2] * shape[3])
        cell += self.channel[:, None] * shape[3]
        np.add(cell, np.prod(shape[1:]), out=cell, where=held)
        weights = None if (count == 1).all() else np.tile(count.astype(float), len(odds))
        counts = np.bincount(cell.ravel(), weights, np.prod(shape))
        return counts.reshape(shape).astype(np.float32)

    @cached_property
    def centred(self) -> Array:
        return self.levels - self.base[:, None]

    def odds(self, slope: Array, offset: Array) -> Array:
        scaled = slope.astype(np.float32)[:, None, None] * self.centred
        return scaled + (self.base + offset.astype(np.float32))[:, :, None]

    def shift(self, slope: Array, offset: Array) -> Array:
        """By event and source: the log odds at which the rule's are 0."""
        return (offset + (1 - slope[:, None]) * self.base).T[self.channel]

    def log_likelihood(self, table: Array, slope: Array, offset: Array) -> Array:
        """By source, with the prior."""
        odds = self.odds(slope, offset)
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        fit = (table[1] * (odds - softplus) - table[0] * softplus).sum(axis=(1, 2), dtype=float)
        penalty = PRECISION * (slope - 1) ** 2 + self.prior * (offset**2).sum(axis=1)
        return fit / self.dispersion - penalty / 2

    def fit_responses(self, table: Array, slope: Array | None = None) -> tuple[Array, Array, Array]:
        """The slope unless it is given, the offsets, and their precisions."""
        free, shape, held = slope is None, table.shape[1:3], table.sum(axis=(0, 2, 3)) > 0
        found = np.ones(len(held)) if slope is None else slope.astype(float)
        offsets, precisions = np.zeros(shape), np.full(shape, self.prior)
        if held.any():  # a sample may have rows of few of the sources
            fit = self._newton(table[:, held], found[held] * (not free), free)
            found[held], offsets[held], precisions[held] = fit
        return found, offsets, precisions

    def slope(self, odds: Array, held: NDArray, count: Array) -> float:
        """Of these rows as one source."""
        table = self.table(odds, held, np.zeros(len(count), np.intp), count, 1)
        return float(self.fit_responses(table)[0][0])

    def _newton(self, table: Array, slope: Array, free: bool) -> tuple[Array, Array, Array]:
        yes, rows = table[1] / self.dispersion, table.sum(axis=0) / self.dispersion
        offset = np.zeros(rows.shape[:2])
        for _ in range(10):
            chance = 0.5 + 0.5 * np.tanh(0.5 * self.odds(slope, offset))
            missed, mass = yes - rows * chance, rows * chance * (1 - chance)
            pull = missed.sum(axis=2) - self.prior * offset
            precision = mass.sum(axis=2) + self.prior
            step = np.zeros(len(rows))
            if free:
                link, information = self._curvature(mass)
                along = np.einsum("scl,cl->s", missed, self.centred) - PRECISION * (slope - 1)
                step = np.clip((along - (link * pull / precision).sum(axis=1)) / information, -1, 1)
                slope, pull = slope + step, pull - link * step[:, None]
            move = pull / precision
            offset += move / np.sqrt(1 + (move / 2) ** 2)  # a full step can overshoot
            if max(np.abs(move).max(), np.abs(step).max()) < 0.01:
                break
        return slope, offset, precision

    def information(self, table: Array, slope: Array, offset: Array) -> Array:
        """Fisher's information on the slope, where the offsets are unknown too."""
        chance = expit(self.odds(slope, offset))
        return self._curvature(table.sum(axis=0) * chance * (1 - chance) / self.dispersion)[1]

    def _curvature(self, mass: Array) -> tuple[Array, Array]:
        link = np.einsum("scl,cl->sc", mass, self.centred)
        shared = (link**2 / (mass.sum(axis=2) + self.prior)).sum(axis=1)
        return link, np.maximum(
            np.einsum("scl,cl->s", mass, self.centred**2) - shared, 0
        ) + PRECISION

    def selection(self, rows: Array, usual: Array) -> tuple[Array, Array]:
        """The least and the greatest offset that choosing rows by their label could explain.

        Keeping e^b times more yeses gives the offset b, but also tilts the rows' own levels from
        the `usual` ones by p e^b + 1 - p. So the levels alone, without the labels, bound b.
        """
        offsets = np.arange(-REACH, REACH + STEP, STEP, dtype=np.float32)
        tilt = 1 + expit(self.levels)[:, None] * np.expm1(offsets)
        usual = usual + 1e-6
        total = np.log(usual @ tilt / usual.sum(axis=1, keepdims=True))
        fit = rows @ np.log(tilt) - rows.sum(axis=2, keepdims=True) * total
        plausible = fit >= fit.max(axis=2, keepdims=True) - 2
        return offsets[plausible.argmax(axis=2)], -offsets[plausible[..., ::-1].argmax(axis=2)]

    def implied_offset(self, rows: Array, usual: Array) -> Array:
        """By source, if a normal amount is behind the events and rows are chosen by it.

        That moves the scores and the errors in proportion to their variances.
        """
        middle = len(self.base) // 2
        rows, usual = rows[:, middle], usual[middle] + 1e-6
        gaps = self.levels - np.average(self.levels, weights=usual)
        moved = rows @ gaps / (rows.sum(axis=1) + 1e-9)
        return moved * LOGISTIC_VARIANCE / np.average(gaps**2, weights=usual)
