"""How far the rule may fail on an honest source, whose rows can be unlike those that it learned."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.probes import MISSES, RISK, ROWS, Probes
from sourcevet._filter.profile import Profile
from sourcevet._filter.tally import Tally

# At this distance in the features, the rule may be no better than guessing.
FAR = 0.25


@dataclass(frozen=True)
class Leniency:
    """`usual` holds the teachers' weighted sums by bin, and `largest` some teachers' own."""

    probes: Probes
    profile: Profile
    usual: NDArray[np.float64]
    largest: Tally

    def __call__(self, tally: Tally) -> NDArray[np.float64]:
        """For each source, the share of the way to guessing that is forgiven."""
        peers, split = self.usual[ROWS, 0], self.probes.by_column
        pairs = zip(split(tally.sums[ROWS]), split(self.usual[ROWS]), strict=True)
        *columns, cases = (distance(own, usual / peers, peers) for own, usual in pairs)
        unlike = cases / 2
        if columns:
            relevance, distances = self.profile.relevance, np.transpose(columns)
            unlike += distances @ relevance / 2
            # A single column far out, as under a stand-in for missing, takes its part of the rule.
            lost = 2 * np.clip(distances - FAR, 0, FAR) * relevance / max(1e-9, relevance.max())
            share = np.maximum((unlike / FAR) ** 2, lost.max(axis=1)) + self._hardness(tally)
        else:
            share = (unlike / FAR) ** 2
        # Other sources' answers to the same item hold whatever its features are.
        return np.minimum(1, share) * tally.alone

    @cached_property
    def _extra_risk(self) -> NDArray[np.float64]:
        """By bin: the median member's misses over those that the rule foresees, less the usual.

        A median, or a bad source could make its own bins look hard.
        """
        sums = self.largest.sums[:, :, : self.probes.column_starts[-1]]
        usual = self.usual[MISSES, 0] / max(self.usual[RISK, 0], 1e-9)
        return np.median((sums[MISSES] + usual) / (sums[RISK] + 1), axis=0) - usual

    def _hardness(self, tally: Tally) -> NDArray[np.float64]:
        """The leniency for lying in bins where the members too miss more than the rule foresees."""
        starts = self.probes.column_starts
        usual = self.usual[RISK, : starts[-1]] / self.usual[RISK, 0]
        surplus = tally.sums[RISK, :, : starts[-1]] - tally.sums[RISK, :, :1] * usual
        extra = np.add.reduceat(surplus * self._extra_risk, starts[:-1], axis=1)
        noise = np.sqrt(np.add.reduceat(usual * self._extra_risk**2, starts[:-1]) / 2)
        extra -= 2 * noise * np.sqrt(tally.sums[RISK, :, :1])
        most = extra.max(axis=1) / np.maximum(tally.rows, 1)
        room = max(self.profile.chance[0], 0.5) - self.usual[MISSES, 0] / self.usual[ROWS, 0]
        # Generous, since a source can lie further out than its bin does.
        return np.maximum(0, 3 * most / max(0.1, room) - 0.05)


def distance(counts: NDArray, shares: NDArray, peers: float) -> NDArray[np.float64]:
    """The total variation between each row of counts and `shares`, less what chance gives."""
    rows = np.maximum(counts @ np.ones(len(shares)), 1)
    by_chance = 0.4 * np.sqrt(shares * np.abs(1 - shares)).sum() * np.sqrt(1 / rows + 1 / peers)
    variation = np.abs(counts / rows[:, None] - shares) @ np.full(len(shares), 0.5)
    return np.maximum(0, variation - by_chance)
