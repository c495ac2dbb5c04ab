"""What the test of the slope can and cannot see at a given size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from sourcevet._tasks.task import Array
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.judge.planning import LEAST_LOSS, SLOPE_BUDGET

SHARES = np.round(np.arange(LEAST_LOSS / 2, 1.001, 0.01), 2)


@dataclass(frozen=True)
class Power:
    """For each of SHARES of wrong labels: the `slope`, and its `variance` times the rows."""

    slope: Array
    variance: Array
    spread: float
    needed: float

    @classmethod
    def of(cls, found: Judgement) -> Power:
        """By fitting the counts that the members' rows would be expected to give."""
        reference, responses, size = found.reference, found.responses, 10_000
        events, usual = reference.events, np.full(len(SHARES), responses.usual)
        rows = found.counts.events[:, reference.members].sum(axis=(0, 1))
        rows *= size / max(1, found.counts.rows[reference.members].sum())
        chance = expit(events.odds(usual, np.zeros((1, len(rows)))))
        wrong = reference.rule.task.wrong_chances(chance, expit(events.base)[:, None])
        chance += SHARES[:, None, None] * (wrong - chance)
        table = np.array([rows * (1 - chance), rows * chance], np.float32)
        own, asked = (events.fit_responses(table, slope)[:2] for slope in (None, usual))
        gain = events.log_likelihood(table, *own) - events.log_likelihood(table, *asked)
        variance = size * (own[0] - usual) ** 2 / (2 * np.maximum(gain, 1e-9))
        needed = (
            -ndtri(reference.level * SLOPE_BUDGET)
            if responses.informative and reference.can_blame
            else np.inf
        )
        return cls(own[0], variance, responses.spread, needed)

    def least(self, rows: Array, asked: Array) -> Array:
        """The share of wrong labels at which half of such sources are rejected, or NaN."""
        least = np.full(len(rows), np.nan)
        for share, slope, variance in zip(SHARES, self.slope, self.variance, strict=True):
            error = np.sqrt(variance / np.maximum(rows, 1e-9) + self.spread**2)
            least[np.isnan(least) & (asked - slope >= self.needed * error)] = share
        return least

    def detectable(self, found: Judgement) -> Array:
        least = self.least(found.counts.rows, found.responses.asked)
        return np.where(found.reference.roles.exempt, np.nan, least)
