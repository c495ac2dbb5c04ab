"""What the members of the majority do in each probe, and so what is expected of any source."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.leniency import Leniency
from sourcevet._filter.probes import MISSES, RISK, ROWS, Probes
from sourcevet._filter.profile import Profile
from sourcevet._filter.reference import row_weights
from sourcevet._filter.tails import odds, robust_spread, shift_odds, surprise, surprise_among
from sourcevet._filter.tally import Tally

# How many rows of the majority the rule's own estimate of a risk is worth.
PRIOR_ROWS = 10
# In a region where the majority has no rows, the rule is believed as if it had this many.
PRIOR_PEERS = 30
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
    leniency: Leniency

    @classmethod
    def of_teachers(
        cls, probes: Probes, profile: Profile, tally: Tally, teachers: NDArray
    ) -> Baseline:
        inside, weights = _weighed(tally, teachers)
        leniency = Leniency(probes, profile, weights[teachers] @ inside.sums, _largest(inside))
        return cls(probes, profile, inside, weights, leniency)

    def with_members(self, tally: Tally, members: NDArray) -> Baseline:
        """Leniency stays as it is: it concerns the rows that the rule was learned from."""
        return Baseline(self.probes, self.profile, *_weighed(tally, members), self.leniency)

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

    @cached_property
    def skill(self) -> NDArray[np.float64]:
        """In each two-sided probe: the members' agreement beyond guessing, as a normal score."""
        probe, profile = self.probes.two_sided, self.profile
        rows = self.totals[ROWS, probe] * min(1, profile.items / self.totals[ROWS, 0])
        hits = (1 - self.rates[probe]) * rows
        return surprise(hits, rows, 1 - profile.chance[probe], profile.label_rows.sum())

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
        """By source and cell: the members' rate of strays or, lacking that, the rule's risk."""
        own, usual = tally.sums[:, :, self.probes.cells], self.bins[:, self.probes.cells]
        foreseen = (own[RISK] + 1e-9) / (own[ROWS] + 2e-9)
        return (usual[MISSES] + PRIOR_ROWS * foreseen) / (usual[ROWS] + PRIOR_ROWS)

    @cached_property
    def largest(self) -> Tally:
        return _largest(self.members)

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

    def forgive(self, rate: NDArray, probe: NDArray | slice, leniency: Any) -> NDArray:
        """The rate, moved that share of the way to guessing.

        On one side or in one region, guessing may do well by luck, so there half the labels count.
        """
        chance = self.profile.chance[probe]
        guessing = np.where(self.probes.ordering[probe], chance, np.maximum(chance, (1 + rate) / 2))
        return rate + leniency * np.maximum(0, guessing - rate)


def _weighed(tally: Tally, members: NDArray) -> tuple[Tally, NDArray[np.float64]]:
    inside, weights = tally.take(members), np.zeros(len(members))
    weights[members] = row_weights(inside.rows)
    return inside, weights


def _largest(members: Tally) -> Tally:
    """The members that say most about the spread."""
    return members.take(np.argsort(-members.rows, kind="stable")[:200])
