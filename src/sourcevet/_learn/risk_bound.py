"""The largest risk that the held-out errors of partly bad sources leave plausible.

Source i has m_i held-out rows and the model errs on e_i of them. For a good source, e_i is
binomial with the model's risk R_i there. We do not know which sources are good, only that k are.

- `risk_bound` takes all good sources to have one risk R. Then R is *plausible* if some k sources
  each fit R and their pooled count is not too low for R.
- `pooled_bound` lets them differ, and bounds R = sum m_i R_i / sum m_i over the good sources. Then
  R is plausible if the pooled count of some k or more sources is not too low for it.

Each bound is the largest plausible R. The proofs are in docs/certificate.md.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # which loads `stats` on first use: applying a saved model never needs it
from numpy.typing import NDArray

# The pooled test sets the bound, so it gets most of delta. The rest goes to the single sources.
POOLED_SHARE = 0.8
RESOLUTION = 2.0**-14
SLIGHT_DIFFERENCE = 0.1  # A good source whose risk is this near the others' is never set aside.


def risk_bound(
    errors: NDArray,
    sizes: NDArray,
    good: int,
    trusted: NDArray[np.bool_],
    delta: float,
    overlaps: NDArray | None = None,
) -> float | None:
    """The largest risk that `good` sources, the `trusted` among them, make plausible, if any.

    Where sources share items, `overlaps` adds up, over each source's rows, how many sources hold
    the row's item.
    """
    lowest, highest = _fitting_risks(errors, sizes, (1 - POOLED_SHARE) * delta / (2 * good))

    def may_hold(low: float, high: float) -> bool:
        """False only if no risk from `low` to `high` is plausible."""
        fits = (lowest <= high) & (highest >= low)
        if fits.sum() < good or not fits[trusted].all():
            return False
        pool = _Pool(errors[fits], sizes[fits], trusted[fits], good)
        if overlaps is None:
            return pool.may_pass(low, POOLED_SHARE * delta)
        return pool.may_pass_sharing(low, _variance(high) * overlaps[fits], POOLED_SHARE * delta)

    return _largest(may_hold)


def pooled_bound(
    errors: NDArray,
    sizes: NDArray,
    good: int,
    trusted: NDArray[np.bool_],
    delta: float,
    overlaps: NDArray | None = None,
    most_holders: int = 1,
) -> float:
    """The largest plausible risk on `good` or more sources together, the `trusted` among them.

    `overlaps` is as for `risk_bound`, and no item is held by more than `most_holders` sources.
    """
    pool, level = _Pool(errors, sizes, trusted, good, or_more=True), POOLED_SHARE * delta

    def may_hold(low: float, high: float) -> bool:
        if overlaps is None:
            return pool.may_pass(low, level)
        alone = _variance(high) * sizes
        ceilings = most_holders * alone, alone + (overlaps - sizes) / 4
        return all(pool.may_pass_sharing(low, each, level) for each in ceilings)

    return _largest(may_hold) or 1.0


def far_above(
    errors: NDArray, sizes: NDArray, good: int, trusted: NDArray[np.bool_], delta: float
) -> NDArray[np.bool_]:
    """The sources whose risk is surely more than slightly above that of some good source."""
    lowest, highest = _fitting_risks(errors, sizes, (1 - POOLED_SHARE) * delta / (2 * len(sizes)))
    return (lowest > np.sort(highest)[-good] + SLIGHT_DIFFERENCE) & ~trusted


def _variance(risk: float) -> float:
    """v(r), with which the lower tail of a Bernoulli(r) is sub-Gaussian."""
    return min(risk, 0.5) * (1 - min(risk, 0.5))


def _largest(may_hold: Callable[[float, float], bool]) -> float | None:
    # Plausible risks need not form an interval, so halve every range that may hold one, top first.
    ranges = [(0.0, 1.0)]
    while ranges:
        low, high = ranges.pop()
        if may_hold(low, high):
            if high - low <= RESOLUTION:
                return high
            ranges += [(low, (low + high) / 2), ((low + high) / 2, high)]
    return None


def _fitting_risks(errors: NDArray, sizes: NDArray, tail: float) -> tuple[NDArray, NDArray]:
    """Each source's Clopper-Pearson interval."""
    right = sizes - errors
    lowest = np.where(errors > 0, scipy.stats.beta.ppf(tail, np.maximum(errors, 1), right + 1), 0.0)
    highest = np.where(right > 0, scipy.stats.beta.isf(tail, errors + 1, np.maximum(right, 1)), 1.0)
    return lowest, highest


@dataclass(frozen=True)
class _Pool:
    """Every way to choose `chosen` of these sources, `or_more`, with all the `trusted` in it."""

    errors: NDArray
    sizes: NDArray
    trusted: NDArray[np.bool_]
    chosen: int
    or_more: bool = False

    def most(self, values: NDArray) -> float:
        """The largest sum of `values` over a choice."""
        others = values[~self.trusted]
        left_out = len(values) - self.chosen
        if left_out < len(others):
            others = np.partition(others, left_out)
        optional = others[:left_out].clip(min=0).sum() if self.or_more else 0
        return float(values[self.trusted].sum() + others[left_out:].sum() + optional)

    def may_pass(self, risk: float, level: float) -> bool:
        """False only if every choice has too few errors for `risk`, by a binomial test at `level`.

        With unequal sizes, the sources with the highest rates are not the choice likeliest to pass.
        But for any slope s >= 0, a choice of M rows has at most s M + most(errors - s sizes)
        errors. So test that ceiling at every M, in steps that are small against the noise. The
        ceiling rises with M, and the binomial distribution function falls with M and with the risk,
        so a step's last ceiling at its first M, and a range's lowest risk, favour passing.
        """
        fewest, most = -self.most(-self.sizes), self.most(self.sizes)
        if fewest == 0:
            return True
        steps = int(40 * (np.sqrt(most) - np.sqrt(fewest))) + 2
        edges = np.unique(np.round(np.linspace(np.sqrt(fewest), np.sqrt(most + 1), steps) ** 2))
        first, last = edges[:-1], edges[1:] - 1
        # Any slopes are sound. These follow the test's own threshold, which makes them tight.
        rows = np.unique(np.geomspace(fewest, most, 8))
        tangents = risk - scipy.stats.norm.isf(level) * np.sqrt(risk * (1 - risk) / rows) / 2
        slopes = np.unique(np.clip([0, *tangents, 1], 0, 1))
        lines = [s * last + self.most(self.errors - s * self.sizes) for s in slopes]
        ceiling = np.floor(np.min(lines, axis=0) + 1e-6)
        passes = scipy.stats.binom.cdf(ceiling, first, risk) > level
        # Unequal risks are less spread than a binomial only from 1 below the mean.
        return bool((passes | (self.or_more & (ceiling > first * risk - 1))).any())

    def may_pass_sharing(self, risk: float, variances: NDArray, level: float) -> bool:
        """The same where the sources' errors are not independent.

        A choice passes at r if E > r M - sqrt(2 W log(1 / level)), with W the sum of its
        `variances`. For any t > 0 that root is at most t W / 2 + log(1 / level) / t, which is a
        sum over the sources.
        """
        surprise, most = -np.log(level), max(RESOLUTION, self.most(variances))
        totals = np.geomspace(max(RESOLUTION, most * RESOLUTION, -self.most(-variances)), most, 16)
        return all(
            self.most(self.errors - risk * self.sizes + t * variances / 2) > -surprise / t
            for t in np.sqrt(2 * surprise / totals)
        )
