"""The second sums: likelihood ratios against each source's fair response to the rule.

With p the chance of a label under that response, and q that of a wrong label, the product of
(p + q) / 2p over some rows is the likelihood ratio of "half of these are wrong".
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sourcevet._tasks.task import SITE_ODDS, Array
from sourcevet._vet.noise import LEAST_NOISE, NoiseLaw, log_likelihoods, odds_of_wrong
from sourcevet._vet.reference import Reference
from sourcevet._vet.summarise.rows import Evaluated
from sourcevet._vet.summarise.sums import Sums, by_bin, by_confusion

# The shares of wrong labels that a bad period is tried with.
LAPSE_SHARES = (0.1, 0.25, 0.5, 0.95)


class Response(NamedTuple):
    """A `slope` by source, and an `offset` by source and channel. See `events`."""

    slope: Array
    offset: Array

    def belief(self, reference: Reference, source: Array, belief: Array) -> Array:
        """The rule's `belief` in some rows, as it is for sources that respond so."""
        levels, slope = reference.levels.within(self.offset), self.slope.astype(np.float32)
        shift = reference.events.shift(self.slope, self.offset - levels.offset).astype(np.float32)
        if reference.class_odds:
            shift += slope * reference.class_odds.missed_by(self.offset.T[reference.events.channel])
        belief = reference.rule.task.adjusted(belief, slope[source], shift.take(source, 1))
        if levels.amount.any():
            belief[0] += levels.amount[source]
        return belief


@dataclass(frozen=True)
class Ratios(Sums):
    """Log likelihood ratios: by bin, by confusion, and of each share of `noise` in all rows.

    `squares` sums the members' squared ratios in each bin. `residuals` sums the residuals by bin,
    `moment` their products with the score, and `variance` their variances.
    """

    bins: Array
    squares: Array
    confusions: sparse.csr_array
    noise: Array
    residuals: Array
    moment: Array
    variance: Array

    @classmethod
    def of(
        cls, reference: Reference, fair: Response, clean: Response, law: NoiseLaw, rows: Evaluated
    ) -> Ratios:
        task, grid, sources = reference.rule.task, reference.grid, len(fair.slope)
        source, target = rows.source, rows.target
        # Only its offset can show that a class which no peer has was made up.
        count = rows.count * ~np.isin(target, reference.lacking)
        belief = rows.belief
        if len(reference.lacking) and task.outputs > 1:  # the other rows are known not to be of it
            ruled_out = np.isin(np.arange(task.outputs), reference.lacking)[:, None]
            belief = task.adjusted(belief, 1, np.float32(-30) * ruled_out)
        ratio, right = odds_of_wrong(task, fair.belief(reference, source, belief), target)
        honest = 1 - law.allowed(task) + law.allowed(task) * ratio
        evidence = np.log((1 + ratio) / honest / 2)
        squared = count * evidence**2 * reference.members[source]
        confusions = sparse.csr_array((sources, len(task.groups) ** 2))
        plain = task.outcome(belief, target)
        if task.discrete:
            # Here q is 1 for one label, and each row that points to the class pays log 2 later.
            gain = count * np.log((np.exp(-right.clip(min=-30)) + 1) / honest)
            confusions = by_confusion(task, rows, plain.expected, gain, sources)
        shifted = clean.belief(reference, source, belief)
        outcome = task.outcome(shifted, target)
        residual = outcome.residual * count
        both = by_bin(grid, rows.bins, source, count * evidence + 1j * residual, sources)
        return cls(
            both.real,
            by_bin(grid, rows.bins, source & 15, squared, 16).sum(axis=0),  # quicker than one sum
            confusions,
            log_likelihoods(law.odds(task, shifted, target), source, count, sources),
            both.imag,
            np.bincount(source, residual * plain.score, sources),
            np.bincount(source, outcome.variance * count, sources),
        )


@dataclass(frozen=True)
class SlotSums(Sums):
    """By source and slot of time, and then by state: log likelihood ratios against the plain rule.

    `labels` is for each way of being wrong. `moved` is for the source's own base rate, a higher
    and a lower one. `steady` is for its own response, by source alone. `spoiled` counts rows with
    a spoiled cell, `credit` sums as in `Counts`, and `scores` sums scores and their squares.
    """

    rows: Array
    credit: Array
    scores: Array
    spoiled: Array
    labels: Array
    moved: Array
    steady: Array

    @classmethod
    def of(cls, reference: Reference, fair: Response, own: Response, rows: Evaluated) -> SlotSums:
        assert reference.calendar is not None
        task, (sources, slots) = reference.rule.task, reference.calendar.cut.shape
        cell, count, target = rows.source * slots + rows.slot, rows.in_slot, rows.target

        def total(*values: Array) -> Array:
            sums = [np.bincount(cell, each, sources * slots) for each in values]
            return np.stack(sums, axis=1, dtype=np.float32).reshape(sources, slots, -1)[:, :-1]

        def under(slope: Array, offset: Array) -> Array:
            return Response(slope, offset).belief(reference, rows.source, rows.belief)

        plain = under(fair.slope, 0 * fair.offset)
        ratio, right = odds_of_wrong(task, plain, target)
        honest = np.log(1 - LEAST_NOISE + LEAST_NOISE * ratio)

        def gain(other: Array) -> Array:
            odds, chance = odds_of_wrong(task, other, target)
            return chance + np.log(1 - LEAST_NOISE + LEAST_NOISE * odds) - right - honest

        wrong = [np.log(1 - share + share * ratio) - honest for share in LAPSE_SHARES]
        wrong += [gain(under(0 * fair.slope, fair.offset))]
        for side in (2 * SITE_ODDS, -2 * SITE_ODDS):
            pushed = gain(task.adjusted(plain, 1, side))
            wrong += [pushed, np.logaddexp(np.log(2 / 3), np.log(1 / 3) + pushed)]
        good = under(*fair)
        moved = (gain(task.adjusted(good, 1, side * task.leeway / 2)) for side in (0, 1, -1))
        # Labels in another unit show a bad period as any wrong labels do.
        in_label = rows.marks.rows(reference.faults.in_label, len(count))
        inference, sound = rows.prediction.inference, count * (in_label | ~rows.unjudged)
        outcome = task.outcome(rows.belief, target)
        credit = ~outcome.miss if inference is None else 1 - inference.doubt
        return cls(
            total(count)[:, :, 0],
            total(count * credit)[:, :, 0],
            total(sound * outcome.score, sound * outcome.score**2),
            total(count * (rows.spoiled & ~in_label))[:, :, 0],
            total(*(sound * each for each in wrong)),
            total(*(sound * each for each in moved)),
            total(sound * gain(under(own.slope.clip(min=0), own.offset))).sum(axis=(1, 2)),
        )
