"""A bloc's signature: how its log odds of a stray differ from the others', cell by cell.

A probe counts its rows alike. Weighed by the signature, they make the most powerful test of whether
a source is one of the bloc. Each source's weights come from the other sources, or it would confirm
its own place.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, softmax

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.leniency import distance
from sourcevet._filter.mixture import POINTS, Split, split_on_grid
from sourcevet._filter.tails import robust_spread
from sourcevet._filter.tally import Tally
from sourcevet._filter.task import LEVELS

PRIOR_ROWS = 5
# The share of its rows that must lie in other cells for a group to have another mix of cases.
OTHER_CASES = 0.05


class Cells(NamedTuple):
    """By source and by the rule's lean and level."""

    rows: NDArray[np.float64]
    strays: NDArray[np.float64]

    @classmethod
    def of(cls, baseline: Baseline, tally: Tally) -> Cells:
        """Less the strays that may come of the rule failing a source for its features."""
        rows, strays, _ = tally.sums[:, :, baseline.probes.cells]
        usual = baseline.stray_rates(tally) * rows
        forgiven = baseline.leniency(tally)[:, None] * (rows - usual) / 2
        return cls(rows, strays - np.clip(strays - usual, 0, forgiven))

    def take(self, sources: NDArray) -> Cells:
        return Cells(self.rows[sources], self.strays[sources])

    @property
    def pooled(self) -> NDArray[np.float64]:
        return (self.strays.sum(axis=0) + 0.5) / (self.rows.sum(axis=0) + 1)

    @property
    def information(self) -> NDArray[np.float64]:
        return self.rows * self.pooled * (1 - self.pooled)

    def rates_of_others(self, weights: NDArray) -> NDArray[np.float64]:
        """For each source, the rates of the others in the group that has these `weights`."""
        rows, strays = (weights @ each - weights[:, None] * each for each in self)
        return (strays + PRIOR_ROWS * self.pooled) / (rows + PRIOR_ROWS)

    def fit(self, rates: NDArray) -> NDArray[np.float64]:
        """Each source's log likelihood."""
        return (self.strays * logit(rates) + self.rows * np.log1p(-rates)).sum(axis=1)

    def alike(self, first: NDArray, second: NDArray) -> bool:
        """Whether the groups with these weights have one mix of cases.

        Honest sites of two kinds have a signature too, but then their rows differ as well.
        """
        counts, others = first @ self.rows, second @ self.rows + 1e-9
        return bool(distance(counts[None], others / others.sum(), others.sum())[0] < OTHER_CASES)

    def sharpened(self, chances: NDArray) -> NDArray[np.float64]:
        """Better `chances` that each source is of each of two populations.

        Neither is taken to be the larger, as that would soon confirm itself too.
        """
        for _ in range(10):
            fits = np.array([self.fit(self.rates_of_others(each)) for each in chances])
            chances = softmax(fits, axis=0)
        return chances


class Signature(NamedTuple):
    """At a tilt of t, a source's log odds of a stray are those of `rates` plus t `weights`."""

    cells: Cells
    rates: NDArray[np.float64]
    weights: NDArray[np.float64]

    def take(self, sources: NDArray) -> Signature:
        return Signature(self.cells.take(sources), self.rates[sources], self.weights[sources])

    def fits(self, tilts: NDArray) -> NDArray[np.float64]:
        """Each source's log likelihood at each tilt, over that at none."""
        (rows, strays), rates, weights = self
        total = (weights * strays).sum(axis=1)
        return np.column_stack(
            [t * total - (rows * np.log1p(rates * np.expm1(t * weights))).sum(1) for t in tilts]
        )

    @property
    def information(self) -> NDArray[np.float64]:
        return (self.cells.rows * self.rates * (1 - self.rates) * self.weights**2).sum(1) + 1e-12

    @property
    def residuals(self) -> NDArray[np.float64]:
        """In standard errors."""
        excess = self.cells.strays - self.rates * self.cells.rows
        return (self.weights * excess).sum(axis=1) / np.sqrt(self.information)

    def spread(self, among: NDArray) -> float:
        """The standard deviation of these sources' tilts, beyond chance."""
        return float(robust_spread(self.residuals[among, None], self.information[among, None])[0])

    def scores(self, spread: float) -> NDArray[np.float64]:
        """How far each source tilts towards the bloc, at a tilt of 1, as a normal score."""
        tilts = np.linspace(0, 3, POINTS)
        fits = self.fits(tilts)
        honest = fits - (tilts / max(spread, 1e-9)) ** 2 / 2
        return np.sqrt(2 * (fits.max(axis=1) - honest.max(axis=1)))


def splits_by_signature(cells: Cells, teachers: NDArray[np.bool_]) -> Iterator[Split]:
    """Starting from the direction in which the sources vary most, and from the last round."""
    sides = [_leading_side(cells)]
    if 0.1 < teachers.mean() < 0.9:
        sides.append(teachers)
    # Sources that are alike still vary most in some direction, and gain this once in 20 times.
    by_chance = 1.5 + len(teachers) / 200
    for side in sides:
        chances = cells.sharpened(np.array([~side, side], dtype=float))
        if cells.alike(*chances) and (parts := _split(cells, chances)).gain > by_chance:
            yield parts


def _leading_side(cells: Cells) -> NDArray[np.bool_]:
    """Summing the levels from the surest on favours smooth directions over noise."""
    excess, variance = (
        each.reshape(len(each), -1, LEVELS).cumsum(axis=2).reshape(each.shape)
        for each in (cells.strays - cells.pooled * cells.rows, cells.information)
    )
    residuals = np.clip(excess / np.sqrt(variance + 0.1), -3, 3)
    leading = np.linalg.svd(residuals, full_matrices=False)[0][:, 0]
    leading *= np.sign(leading @ residuals.sum(axis=1))
    return leading > np.median(leading)


def _split(cells: Cells, chances: NDArray) -> Split:
    first, second = (logit(cells.rates_of_others(each)) for each in chances)
    # In log odds, and positive towards more strays, as a probe's populations are.
    weights = (second - first) * np.sign((cells.information * (second - first)).sum())
    weights /= np.sqrt(np.average(weights**2, weights=cells.information + 1e-9)) + 1e-9
    signature = Signature(cells, np.broadcast_to(cells.pooled, weights.shape), weights)
    tilts = np.linspace(-2.5, 2.5, 2 * POINTS)
    return split_on_grid(tilts, signature.fits(tilts), signature.residuals)
