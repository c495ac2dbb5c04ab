"""What the test of the slope can and cannot see at a given size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from sourcevet._tasks.task import Array
from sourcevet._vet.assess import Assessment
from sourcevet._vet.constants import MATTERS, SLOPE_BUDGET

SHARES = np.round(np.arange(MATTERS / 2, 1.001, 0.01), 2)


@dataclass(frozen=True)
class Power:
    """For each of SHARES of wrong labels: the `slope`, and its `variance` times the rows."""

    slope: Array
    variance: Array
    spread: float
    needed: float

    @classmethod
    def of(cls, found: Assessment) -> Power:
        """By fitting the counts that the members' rows would be expected to give."""
        lens, habits, size = found.lens, found.habits, 10_000
        events, usual = lens.events, np.full(len(SHARES), habits.usual)
        rows = found.tally.events[:, lens.members].sum(axis=(0, 1))
        rows *= size / max(1, found.tally.rows[lens.members].sum())
        chance = expit(events.odds(usual, np.zeros((1, len(rows)))))
        wrong = lens.rule.task.wrong_chances(chance, expit(events.base)[:, None])
        chance += SHARES[:, None, None] * (wrong - chance)
        table = np.array([rows * (1 - chance), rows * chance], np.float32)
        own, asked = (events.habits(table, slope)[:2] for slope in (None, usual))
        gain = events.log_likelihood(table, *own) - events.log_likelihood(table, *asked)
        variance = size * (own[0] - usual) ** 2 / (2 * np.maximum(gain, 1e-9))
        needed = (
            -ndtri(lens.level * SLOPE_BUDGET) if habits.informative and lens.can_blame else np.inf
        )
        return cls(own[0], variance, habits.spread, needed)

    def least(self, rows: Array, asked: Array) -> Array:
        """The share of wrong labels at which half of such sources are rejected, or NaN."""
        least = np.full(len(rows), np.nan)
        for share, slope, variance in zip(SHARES, self.slope, self.variance, strict=True):
            error = np.sqrt(variance / np.maximum(rows, 1e-9) + self.spread**2)
            least[np.isnan(least) & (asked - slope >= self.needed * error)] = share
        return least

    def detectable(self, found: Assessment) -> Array:
        return self.least(found.tally.rows, found.habits.asked)
