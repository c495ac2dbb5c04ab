"""Split off groups of sources that move together, before they can shift or widen the baseline.

In each probe that varies more than chance allows, one normal spread of sources is compared with a
mixture of two. Honest sites scatter like the first. Sources that push one way make the second.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.probes import MISSES, ROWS
from sourcevet._filter.tails import surprise
from sourcevet._filter.tally import Tally

PROBES_TRIED = 6
MOST_SPLITS = 5
FEWEST_IN_BLOC = 3
# Groups this far apart, in radians on the arcsine scale, are camps and not shades of one majority.
CAMP_GAP = 0.45


class Bloc(NamedTuple):
    """Sources with more misses than the majority, all in one probe."""

    probe: int
    sources: NDArray[np.intp]


class _Split(NamedTuple):
    gain: float
    chances: NDArray[np.float64]  # by part and source
    scores: NDArray[np.float64]  # by part and source
    centres: NDArray[np.float64]


def split_off(
    baseline: Baseline, tally: Tally, candidates: NDArray[np.bool_], trusted: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], list[Bloc]]:
    """The candidates that form one majority, and the blocs that do not belong to it."""
    sums = baseline.probes.of(tally.sums)
    rate, rows = baseline.expect(sums, slice(None), 0.0).rate, sums[ROWS]
    forgiven = baseline.forgive(rate, slice(None), baseline.leniency(tally)[:, None])
    centre = _angle(rate * rows, rows)
    values = _angle(sums[MISSES], rows) - centre
    noise = 1 / (4 * rows + 1e-6) + (_angle(forgiven * rows, rows) - centre) ** 2 / 4
    members, blocs = candidates.copy(), []
    for _ in range(MOST_SPLITS):
        inside = np.flatnonzero(members)
        best = _best_split(values[inside], noise[inside]) if len(inside) >= 3 else None
        if best is None:
            break
        probe, split = best
        kept = _majority_part(split, baseline, sums[:, inside], trusted[inside])
        strange = np.abs(split.scores[kept])
        leaving = np.flatnonzero((split.chances[kept] < 0.5) & (strange > 2) & ~trusted[inside])
        camps = trusted.any() or np.ptp(split.centres) > CAMP_GAP
        budget = len(inside) - (1 if camps else (len(members) + 1) // 2)
        leaving = leaving[np.argsort(-strange[leaving], kind="stable")[: max(0, budget)]]
        if not len(leaving):
            break
        members[inside[leaving]] = False
        if len(worse := leaving[split.scores[kept, leaving] > 0]) >= FEWEST_IN_BLOC:
            blocs.append(Bloc(probe, inside[worse]))
    return members, blocs


def _angle(misses: NDArray, rows: NDArray) -> NDArray[np.float64]:
    """The arcsine scale, on which a binomial share has the variance 1 / 4 rows."""
    return np.arcsin(np.sqrt((misses + 0.375) / (rows + 0.75)))


def _majority_part(split: _Split, baseline: Baseline, sums: NDArray, trusted: NDArray) -> int:
    if trusted.any():
        return int(
            np.log(split.chances[:, trusted] / split.chances.mean(axis=1)[:, None] + 1e-300)
            .sum(axis=1)
            .argmax()
        )
    larger = int(split.chances.sum(axis=1).argmax())
    # Sources that all do no better than guessing share no rule, however many they are.
    parts = split.chances @ sums[:, :, baseline.probes.order_probe].T
    hits, chance = (
        parts[:, ROWS] - parts[:, MISSES],
        baseline.profile.chance[baseline.probes.order_probe],
    )
    skill = surprise(
        hits, parts[:, ROWS], np.clip(1.02 - chance, 0.02, 0.999), baseline.profile.label_rows.sum()
    )
    return 1 - larger if skill[larger] < 2 and skill[1 - larger] > 6 else larger


def _best_split(values: NDArray, noise: NDArray) -> tuple[int, _Split] | None:
    count = len(values)
    squares = (values - (values / noise).sum(axis=0) / (1 / noise).sum(axis=0)) ** 2 / noise
    excess = (squares.sum(axis=0) - count) / np.sqrt(2 * count)
    tried = [p for p in np.argsort(-excess, kind="stable")[:PROBES_TRIED] if excess[p] > 3]
    splits = [(int(probe), _split(values[:, probe], noise[:, probe])) for probe in tried]
    best = max(splits, key=lambda each: each[1].gain, default=None)
    return best if best and best[1].gain > 1.3 * np.log(count) else None


def _split(values: NDArray, noise: NDArray) -> _Split:
    """The best of several fits of two parts, and its gain in log likelihood over one part."""
    scores = (values - np.median(values)) / np.sqrt(noise)
    high, low = scores.max(), scores.min()
    starts = np.array(
        [
            np.zeros(len(values), dtype=bool),  # a single part
            scores >= high,
            scores <= low,
            scores > 0,
            scores > (high + low) / 2,
            np.abs(scores) > np.median(np.abs(scores)),
        ]
    )
    chances = np.stack([~starts, starts], axis=1).astype(float)  # by start, part and source
    variances = np.zeros((len(starts), 2, 1))
    for _ in range(25):
        for _ in range(2):
            weight = chances / (noise + variances) + 1e-300
            centres = (weight * values).sum(axis=2, keepdims=True) / weight.sum(2, keepdims=True)
            weight /= noise + variances
            excess = (weight * ((values - centres) ** 2 - noise)).sum(axis=2, keepdims=True)
            variances = np.maximum(0, excess / (weight.sum(axis=2, keepdims=True) + 1e-300))
        deviations = (values - centres) / np.sqrt(noise + variances)
        shares = np.log(chances.mean(axis=2, keepdims=True) + 1e-300)
        joint = shares - (deviations**2 + np.log(noise + variances)) / 2
        likelihood = np.logaddexp(joint[:, :1], joint[:, 1:])
        chances = np.exp(joint - likelihood)
        chances[0] = [[1], [0]]
    totals = likelihood.sum(axis=(1, 2))
    best = 1 + int(totals[1:].argmax())
    return _Split(totals[best] - totals[0], chances[best], deviations[best], centres[best, :, 0])
