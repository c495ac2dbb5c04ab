"""Are the sources one population or two, in their log odds of a miss?"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.tails import odds, shift_odds

POINTS = 40
# In log likelihood. Few misses leave a population's width open, and then it is taken to have none.
WIDTH_COST = 1.0
_WIDTHS = np.array([0, 0.1, 0.2, 0.35, 0.55, 0.8, 1.2, 2.0])


class Split(NamedTuple):
    """Two normal populations. The first two arrays are by population and source."""

    gain: float  # in log likelihood, over a single population
    chances: NDArray[np.float64]
    misfits: NDArray[np.float64]  # about a normal score
    centres: NDArray[np.float64]
    widths: NDArray[np.float64]


def split(misses: NDArray, rows: NDArray, rate: NDArray) -> Split:
    """By the counts in one probe."""
    seen = np.log(odds((misses + rate) / (rows + 1)) / odds(rate))
    grid = np.linspace(seen.min() - 0.1, seen.max() + 0.1, POINTS)
    rates = np.clip(shift_odds(rate[:, None], np.exp(grid)), 1e-9, 1 - 1e-9)
    fit = misses[:, None] * np.log(rates) + (rows - misses)[:, None] * np.log1p(-rates)
    return split_on_grid(grid, fit, (seen - np.median(seen)) * np.sqrt(rows + 1))


def split_on_grid(grid: NDArray, fit: NDArray, scores: NDArray) -> Split:
    """By each source's log likelihood at each point, which stays exact at small counts.

    Expectation-maximisation starts from several cuts through the sources' `scores`.
    """
    step = grid[1] - grid[0]
    centres, widths = (each.ravel() for each in np.meshgrid(grid, _WIDTHS))
    priors = np.exp(-(((grid[:, None] - centres) / np.hypot(widths, step / 2)) ** 2) / 2)
    # By source and by candidate population.
    fits = np.log(np.exp(fit - fit.max(axis=1, keepdims=True)) @ (priors / priors.sum(0)) + 1e-300)

    high, low, far = scores.max(), scores.min(), np.abs(scores)
    seeds = np.array(
        [scores >= high, scores <= low, scores > 0, scores > high / 2, far > np.median(far)]
    )
    chances = np.stack([~seeds, seeds], axis=1).astype(float)  # by seed, population and source
    for _ in range(15):
        chosen = (chances @ fits - WIDTH_COST * (widths > 0)).argmax(axis=2)
        joint = np.log(chances.mean(axis=2, keepdims=True) + 1e-300) + fits.T[chosen]
        likelihood = np.logaddexp(joint[:, :1], joint[:, 1:])
        chances = np.exp(joint - likelihood)
    best = int(likelihood.sum(axis=(1, 2)).argmax())
    gain = float(likelihood[best].sum() - fits.sum(axis=0).max())
    pair = chosen[best]
    misfits = np.sqrt(np.maximum(-2 * fits.T[pair], 0))
    return Split(gain, chances[best], misfits, centres[pair], widths[pair])


def chance_of_more(chances: NDArray) -> tuple[float, float]:
    """The chances that the first population has more sources, and that the second has."""
    counts = np.ones(1)
    for pair in chances.T[:, ::-1]:
        counts = np.convolve(counts, pair)
    first = 2 * np.arange(len(counts)) - chances.shape[1]
    return float(counts[first > 0].sum()), float(counts[first < 0].sum())
