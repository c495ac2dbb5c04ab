"""With two groups of labels: does a source order its rows as the majority does, at any base rate?

Counting misses can fail here, since a high base rate removes as many on one side as it adds on
the other. So fit log odds = offset + slope * the majority's log odds. An honest slope is near 1,
that of shuffled labels 0, and that of inverted ones -1.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sourcevet._filter.baseline import MOST_SPREAD, Baseline
from sourcevet._filter.tails import odds, robust_spread
from sourcevet._filter.tally import Tally
from sourcevet._filter.task import LEVELS

_LEANS_TO_FIRST = np.arange(2 * LEVELS) < LEVELS
_SLOPES = np.array([0.8, 0.6, 0.45, 0.3, 0.15, 0, -0.3, -1])


class Order(NamedTuple):
    """A normal score for the loss of slope, and the strays expected at the source's base rate."""

    score: NDArray[np.float64]
    strays: NDArray[np.float64]
    lost: NDArray[np.bool_]  # most of the slope is gone, which matters even where a class is rare


class _Cells(NamedTuple):
    """By source and cell: rows, those with the second label, and the majority's log odds of it."""

    rows: NDArray[np.float64]
    second: NDArray[np.float64]
    usual: NDArray[np.float64]

    @classmethod
    def of(cls, baseline: Baseline, tally: Tally) -> _Cells:
        rows, strays, _ = tally.sums[:, :, baseline.probes.cells]
        usual = np.log(odds(baseline.stray_rates(tally))) * np.where(_LEANS_TO_FIRST, 1, -1)
        usual -= np.log(odds(baseline.label_shares[1]))
        return cls(
            rows, np.where(_LEANS_TO_FIRST, strays, rows - strays), np.clip(usual, -3.5, 3.5)
        )

    def chances(self, slope: NDArray | float) -> NDArray[np.float64]:
        """The chance of the second label, under the offset that fits best at this slope."""
        logits, total = np.reshape(slope, (-1, 1)) * self.usual, self.second.sum(axis=1)
        offset = np.zeros((len(logits), 1))
        for _ in range(8):
            chances = expit(logits + offset)
            weight = (self.rows * chances * (1 - chances)).sum(axis=1) + 0.01
            offset += np.clip((total - (self.rows * chances).sum(axis=1)) / weight, -1.5, 1.5)[
                :, None
            ]
        return np.clip(expit(logits + offset), 1e-9, 1 - 1e-9)

    def deviance(self, slope: NDArray | float) -> NDArray[np.float64]:
        chances = self.chances(slope)
        fit = self.second * np.log(chances) + (self.rows - self.second) * np.log1p(-chances)
        return -2 * fit.sum(axis=1)

    def score_test(self, chances: NDArray) -> tuple[NDArray, NDArray]:
        """A normal score for a lower slope than that of `chances`, and its information."""
        weight = self.rows * chances * (1 - chances) + 1e-12
        centred = self.usual - np.average(self.usual, axis=1, weights=weight)[:, None]
        information = (weight * centred**2).sum(axis=1) + 1e-9
        slope = (centred * (self.second - self.rows * chances)).sum(axis=1)
        return -slope / np.sqrt(information), information


def order_of(baseline: Baseline, tally: Tally) -> Order:
    members, cells = _Cells.of(baseline, baseline.largest), _Cells.of(baseline, tally)
    scores, information = members.score_test(members.chances(1.0))
    spread = robust_spread(scores[:, None], information[:, None])[0]
    # The majority's own slope is measured too, and no source can be judged more finely than that.
    unsure = 1 / np.sqrt(information.sum())
    width = np.hypot(spread, unsure)

    honest = 1 - baseline.leniency(tally)
    chances = cells.chances(honest)
    strays = (cells.rows * np.where(_LEANS_TO_FIRST, chances, 1 - chances)).sum(axis=1)
    score, lost = np.zeros(len(honest)), np.zeros(len(honest), dtype=bool)
    if len(low := np.flatnonzero(cells.score_test(chances)[0] > 2.5)):
        cells, honest = _Cells(*(each[low] for each in cells)), honest[low]
        losses = np.linspace(0, min(4 * width, max(MOST_SPREAD, 4 * unsure)), 4)
        fair = np.min([cells.deviance(honest - x) + (x / width) ** 2 for x in losses], axis=0)
        fits = np.array([cells.deviance(np.minimum(x, honest)) for x in _SLOPES])
        score[low] = np.sqrt(np.maximum(fair - fits.min(axis=0), 0))
        lost[low] = _SLOPES[fits.argmin(axis=0)] < honest - 0.65
    return Order(score, strays, lost)
