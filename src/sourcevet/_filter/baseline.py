"""What the members of the majority do in each probe, and so what is expected of any source."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.probes import MISSES, RISK, ROWS, Probes
from sourcevet._filter.profile import Profile
from sourcevet._filter.reference import row_weights
from sourcevet._filter.tails import odds, shift_odds, surprise_among
from sourcevet._filter.tally import Tally
from sourcevet._filter.task import LEVELS

# How many rows of the majority the rule's own estimate of a risk is worth.
PRIOR_ROWS = 10
# In a region where the majority has no rows, the rule is believed as if it had this many.
PRIOR_PEERS = 30
# At this distance in the features, the rule may be no better than guessing on an honest source.
FAR = 0.25
# However much the majority varies, it excuses only this share of the way to guessing.
MOST_SPREAD = 0.3


class Expectation(NamedTuple):
    rate: NDArray[np.float64]
    peers: NDArray[np.float64]


@dataclass(frozen=True)
class Baseline:
    """`weights` has what a row of each source counts for, which is 0 outside the majority."""

    probes: Probes
    profile: Profile
    members: Tally
    weights: NDArray[np.float64]

    @classmethod
    def fit(cls, probes: Probes, profile: Profile, tally: Tally, members: NDArray) -> Baseline:
        inside = tally.take(members)
        weights = np.zeros(len(members))
        weights[members] = row_weights(inside.rows)
        return cls(probes, profile, inside, weights)

    @cached_property
    def own_weights(self) -> NDArray[np.float64]:
        return self.weights[self.weights > 0]

    @cached_property
    def bins(self) -> NDArray[np.float64]:
        """The members' weighted sums, by bin."""
        return self.own_weights @ self.members.sums

    @cached_property
    def totals(self) -> NDArray[np.float64]:
        """The same by probe."""
        return self.probes.of(self.bins)

    @cached_property
    def _squares(self) -> NDArray[np.float64]:
        return self.probes.of(self.own_weights**2 @ self.members.sums[ROWS])

    @cached_property
    def label_shares(self) -> NDArray[np.float64]:
        counts = self.own_weights @ self.members.labels + 0.5
        return counts / counts.sum()

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        return (self.totals[MISSES] + 0.5) / (self.totals[ROWS] + 1)

    def expect(self, sums: NDArray, probe: NDArray | slice, own: NDArray | float) -> Expectation:
        """The rate of misses on such rows: the rule's risk, corrected by the other members' record.

        `own` is the source's weight, which is taken out so that it never vouches for itself.
        """
        risk = np.clip(sums[RISK] / np.maximum(sums[ROWS], 1e-9), 0.002, 0.998)
        rows, misses, risks = (
            np.maximum(self.totals[each, probe] - own * sums[each], 0) for each in range(3)
        )
        squares = np.maximum(self._squares[probe] - own**2 * sums[ROWS], 1e-9)
        seen = (misses + PRIOR_ROWS * risk + 0.25) / (rows + PRIOR_ROWS + 0.5)
        foreseen = (risks + PRIOR_ROWS * risk) / (rows + PRIOR_ROWS)
        rate = shift_odds(risk, odds(seen) / odds(foreseen))
        return Expectation(rate, np.minimum(rows**2 / squares, 1e9) + PRIOR_PEERS)

    def stray_rates(self, tally: Tally) -> NDArray[np.float64]:
        """By source and cell: the members' rate of strays, or the rule's risk where they have few."""
        own, usual = tally.sums[:, :, self.probes.cells], self.bins[:, self.probes.cells]
        foreseen = (own[RISK] + 1e-9) / (own[ROWS] + 2e-9)
        return (usual[MISSES] + PRIOR_ROWS * foreseen) / (usual[ROWS] + PRIOR_ROWS)

    @cached_property
    def largest(self) -> Tally:
        """The members that say most about the spread."""
        return self.members.take(np.argsort(-self.members.rows, kind="stable")[:200])

    @cached_property
    def spread(self) -> NDArray[np.float64]:
        """For each probe, the standard deviation of honest sources' log odds of a miss."""
        sums = self.probes.of(self.largest.sums)
        rate, rows = self.expect(sums, slice(None), 0.0).rate, sums[ROWS]
        information = rows * rate * (1 - rate) + 1e-12
        return robust_spread((sums[MISSES] - rate * rows) / np.sqrt(information), information)

    def score(self, misses: Any, rows: Any, rate: Any, peers: Any, probe: Any) -> NDArray:
        """How surprising the misses are for an honest source, as a normal score."""
        # Only the level and scale of a quantity may vary as much as the majority's do.
        most = np.where(self.probes.ordering[probe], MOST_SPREAD, 2 * MOST_SPREAD)
        ceiling = np.where(self.probes.counts_classes[probe], self.forgive(rate, probe, most), 1)
        return surprise_among(misses, rows, rate, peers, self.spread[probe], ceiling)

    def shares(self, rows_by_bin: NDArray) -> list[NDArray[np.float64]]:
        """Counts by bin, split into one array for each column and a last for the rule's levels."""
        starts = self.probes.column_starts
        columns = [rows_by_bin[..., a:b] for a, b in pairwise(starts)]
        cells = rows_by_bin[..., self.probes.cells]
        if len(self.probes.task.groups) > 12:
            cells = cells.reshape(*cells.shape[:-1], len(self.probes.task.groups), LEVELS).sum(
                axis=-2
            )
        return [*columns, cells]

    def distances(self, tally: Tally) -> NDArray[np.float64]:
        """Each source's distance from the majority in each of `shares`, less what chance gives."""
        pairs = zip(self.shares(tally.sums[ROWS]), self.shares(self.bins[ROWS]), strict=True)
        peers = self.totals[ROWS, 0]
        return np.column_stack([distance(own, usual / peers, peers) for own, usual in pairs])

    def leniency(self, tally: Tally) -> NDArray[np.float64]:
        """How much the rule may fail on each source, whose rows may be unlike those it learned.

        Other sources' answers to the same item hold whatever its features are.
        """
        distances = self.distances(tally)
        unlike = (distances[:, :-1] @ self.profile.relevance + distances[:, -1]) / 2
        # One column that is far out, as under a stand-in for missing, takes its part of the rule.
        weight = self.profile.relevance / max(1e-9, self.profile.relevance.max(initial=0))
        lost = (np.clip(distances[:, :-1] - 0.25, 0, 0.25) * 2 * weight).max(axis=1, initial=0)
        return (
            np.minimum(1, np.maximum((unlike / FAR) ** 2, lost) + self._hardness(tally))
            * tally.alone
        )

    @cached_property
    def _extra_risk(self) -> NDArray[np.float64]:
        """By bin: how much more the median member misses than the rule foresees, as a factor less 1.

        A median, or a bad source could make its own bins look hard.
        """
        sums = self.largest.sums[:, :, : self.probes.column_starts[-1]]
        usual = self.totals[MISSES, 0] / max(self.totals[RISK, 0], 1e-9)
        return np.median((sums[MISSES] + usual) / (sums[RISK] + 1), axis=0) - usual

    def _hardness(self, tally: Tally) -> NDArray[np.float64]:
        """The leniency for lying in bins where the members too miss more than the rule foresees."""
        starts = self.probes.column_starts
        if len(starts) < 2:
            return np.zeros(len(tally.rows))
        extra = tally.sums[RISK, :, : starts[-1]] * self._extra_risk
        most = np.add.reduceat(extra, starts[:-1], axis=1).max(axis=1) / np.maximum(tally.rows, 1)
        room = self.forgive(self.rates[:1], np.zeros(1, dtype=int), 1)[0] - self.rates[0]
        return np.maximum(0, 3 * most / max(0.1, room) - 0.1)

    def forgive(self, rate: NDArray, probe: NDArray | slice, leniency: Any) -> NDArray:
        """The rate, moved that share of the way to guessing.

        On one side or in one region, guessing may do well by luck, so there half the labels count.
        """
        chance = self.profile.chance[probe]
        guessing = np.where(self.probes.ordering[probe], chance, np.maximum(chance, (1 + rate) / 2))
        return rate + leniency * np.maximum(0, guessing - rate)


def robust_spread(scores: NDArray, information: NDArray) -> NDArray[np.float64]:
    """For each column, the spread between sources that their normal scores show beyond chance."""
    # The worst source is left out, or it would set the tolerance that it is judged by.
    information = information * (scores < scores.max(axis=0))
    root = np.sqrt(information)
    scores = scores - root * (root * scores).sum(axis=0) / np.maximum(information.sum(axis=0), 1e-9)
    squares, variance = scores**2, np.zeros(scores.shape[1])
    for _ in range(10):
        inflation = 1 + information * variance
        weight = information / inflation**2
        # Clipped at two standard deviations, a normal score keeps 92% of its mean square.
        excess = (weight * (np.minimum(squares, 4 * inflation) / 0.92 - 1)).sum(axis=0)
        variance = np.maximum(0, excess / np.maximum((weight * information).sum(axis=0), 1e-9))
    # Less one standard error, so that sources that are alike are seen to be. A spread measured
    # on few sources is then widened, as Student's t would.
    by_chance = np.sqrt(2 / np.maximum((information**2).sum(axis=0), 1e-9))
    return np.sqrt(np.maximum(0, variance - by_chance)) * (1 + 4 / len(scores))


def distance(counts: NDArray, shares: NDArray, peers: float) -> NDArray[np.float64]:
    """The total variation between each row of counts and `shares`, less what chance gives."""
    rows = np.maximum(counts.sum(axis=1), 1)
    by_chance = 0.4 * np.sqrt(shares * np.abs(1 - shares)).sum() * np.sqrt(1 / rows + 1 / peers)
    return np.maximum(0, np.abs(counts / rows[:, None] - shares).sum(axis=1) / 2 - by_chance)
