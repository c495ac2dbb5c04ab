"""Are the sources one population or two, in their log odds of a miss?"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from sourcevet._filter.tails import odds, shift_odds

_POINTS = 40
_WIDTHS = np.array([0, 0.1, 0.2, 0.35, 0.55, 0.8, 1.2, 2.0])


class Split(NamedTuple):
    """Two normal populations. `chances` has the chance that each source belongs to each."""

    gain: float  # in log likelihood, over a single population
    chances: NDArray[np.float64]
    centres: NDArray[np.float64]
    widths: NDArray[np.float64]


def split(misses: NDArray, rows: NDArray, rate: NDArray) -> Split:
    """Fit by expectation-maximisation on a grid, which keeps the binomial exact at small counts."""
    seen = np.log(odds((misses + rate) / (rows + 1)) / odds(rate))
    grid, step = np.linspace(seen.min() - 0.1, seen.max() + 0.1, _POINTS, retstep=True)
    rates = np.clip(shift_odds(rate[:, None], np.exp(grid)), 1e-9, 1 - 1e-9)
    fit = misses[:, None] * np.log(rates) + (rows - misses)[:, None] * np.log1p(-rates)
    centres, widths = (each.ravel() for each in np.meshgrid(grid, _WIDTHS))
    priors = np.exp(-(((grid[:, None] - centres) / np.hypot(widths, step / 2)) ** 2) / 2)
    # By source and by candidate population.
    fits = np.log(np.exp(fit - fit.max(axis=1, keepdims=True)) @ (priors / priors.sum(0)) + 1e-300)

    scores = (seen - np.median(seen)) * np.sqrt(rows + 1)
    high, low, far = scores.max(), scores.min(), np.abs(scores)
    seeds = np.array(
        [scores >= high, scores <= low, scores > 0, scores > high / 2, far > np.median(far)]
    )
    chances = np.stack([~seeds, seeds], axis=1).astype(float)  # by seed, population and source
    for _ in range(15):
        chosen = (chances.reshape(-1, len(rows)) @ fits).argmax(axis=1).reshape(-1, 2)
        joint = np.log(chances.mean(axis=2, keepdims=True) + 1e-300) + fits.T[chosen]
        likelihood = np.logaddexp(joint[:, :1], joint[:, 1:])
        chances = np.exp(joint - likelihood)
    best = int(likelihood.sum(axis=(1, 2)).argmax())
    gain = float(likelihood[best].sum() - fits.sum(axis=0).max())
    return Split(gain, chances[best], centres[chosen[best]], widths[chosen[best]])


def chance_of_more(chances: NDArray, rows: NDArray, misses: NDArray) -> tuple[float, float]:
    """The chances that the first population has more sources, and that the second has.

    The split is first sharpened on all the cells, whose `rows` and `misses` are by source.
    """
    for _ in range(5):
        # Each source is fitted to the others' rates, or it would confirm its own place.
        others, missed = (
            (chances @ each)[:, None] - chances[..., None] * each for each in (rows, misses)
        )
        pooled = (misses.sum(axis=0) + 0.5) / (rows.sum(axis=0) + 1)
        rates = (missed + 5 * pooled) / (others + 5)
        fits = (misses * np.log(rates) + (rows - misses) * np.log1p(-rates)).sum(axis=2)
        chances = softmax(fits + np.log(chances.mean(axis=1, keepdims=True) + 1e-300), axis=0)
    counts = np.ones(1)
    for pair in chances.T[:, ::-1]:
        counts = np.convolve(counts, pair)
    first = 2 * np.arange(len(counts)) - chances.shape[1]
    return float(counts[first > 0].sum()), float(counts[first < 0].sum())
