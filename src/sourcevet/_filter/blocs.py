"""Split off groups of sources that move together, before they can shift or widen the baseline.

In the probes that vary most, one population of sources is compared with a mixture of two. Honest
sites scatter like the first. Sources that push one way make the second.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.mixture import Split, split
from sourcevet._filter.probes import MISSES, ROWS
from sourcevet._filter.tails import shift_odds, surprise, surprise_among
from sourcevet._filter.tally import Tally

PROBES_TRIED = 4
MOST_SPLITS = 5
FEWEST_IN_BLOC = 3
SEPARATION = 2.5
# Populations whose rates of misses lie this far apart are camps, and not shades of one majority.
CAMP_GAP = 0.4


class Bloc(NamedTuple):
    """Sources with more misses than the majority, all in one probe."""

    probe: int
    sources: NDArray[np.intp]


def split_off(
    baseline: Baseline, tally: Tally, candidates: NDArray[np.bool_], trusted: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], list[Bloc]]:
    """The candidates that form one majority, and the blocs that do not belong to it."""
    sums = baseline.probes.of(tally.sums)
    rows, rate = sums[ROWS], baseline.expect(sums, slice(None), 0.0).rate
    # Where the rule may fail a source for its features, its misses say little of its population.
    telling = (1 - baseline.leniency(tally)[:, None]) ** 2
    forgiven = baseline.forgive(rate, slice(None), 1 - np.sqrt(telling))
    misses = sums[MISSES] - np.clip(sums[MISSES] - rate * rows, 0, (forgiven - rate) * rows)
    misses, rows = misses * telling, rows * telling
    members, blocs = candidates.copy(), []
    for _ in range(MOST_SPLITS):
        inside = np.flatnonzero(members)
        best = _best_split(misses[inside], rows[inside], rate[inside])
        if best is None:
            break
        probe, parts = best
        kept = _majority_part(parts, baseline, sums[:, inside], trusted[inside])
        rates = shift_odds(rate[inside, probe], np.exp(parts.centres)[:, None])
        missed, seen, width = misses[inside, probe], rows[inside, probe], parts.widths[kept]
        above = surprise_among(missed, seen, rates[kept], np.inf, width)
        below = surprise_among(seen - missed, seen, 1 - rates[kept], np.inf, width)
        strange = np.maximum(above, below) * (parts.chances[kept] < 0.5) * ~trusted[inside]
        camps = trusted.any() or np.ptp(rates.mean(axis=1)) > CAMP_GAP
        budget = max(0, len(inside) - (1 if camps else (len(members) + 1) // 2))
        leaving = np.argsort(-strange, kind="stable")[: min(budget, (strange > 1.5).sum())]
        if not len(leaving):
            break
        members[inside[leaving]] = False
        if len(worse := leaving[above[leaving] > 0]) >= FEWEST_IN_BLOC:
            blocs.append(Bloc(probe, inside[worse]))
    return members, blocs


def _best_split(misses: NDArray, rows: NDArray, rate: NDArray) -> tuple[int, Split] | None:
    if len(rows) < 3:
        return None
    # The score test for a spread, on the arcsine scale, where a share has the variance 1 / 4 rows.
    angles = _angle(misses, rows) - _angle(rate * rows, rows)
    weight = rows / (1 + rows / (10 + 4 * np.median(rows[:, 0])))
    angles -= (weight * angles).sum(axis=0) / (weight.sum(axis=0) + 1e-9)
    uneven = (weight * (4 * rows * angles**2 - 1)).sum(axis=0)
    uneven /= np.sqrt(2 * (weight**2).sum(axis=0)) + 1e-9
    tried = [int(p) for p in np.argsort(-uneven, kind="stable")[:PROBES_TRIED] if uneven[p] > 3]
    splits = [(p, split(misses[:, p], rows[:, p], rate[:, p])) for p in tried]
    # Without a valley between them, two populations are just one with a long tail.
    splits = [(p, s) for p, s in splits if np.ptp(s.centres) > SEPARATION * s.widths.sum()]
    best = max(splits, key=lambda each: each[1].gain, default=None)
    return best if best and best[1].gain > 2 * np.log(len(rows)) - 0.7 else None


def _angle(misses: NDArray, rows: NDArray) -> NDArray[np.float64]:
    return np.arcsin(np.sqrt((misses + 0.375) / (rows + 0.75)))


def _majority_part(parts: Split, baseline: Baseline, sums: NDArray, trusted: NDArray) -> int:
    sizes = parts.chances.sum(axis=1) + 1e-9
    if trusted.any():
        return int(np.log(parts.chances[:, trusted] / sizes[:, None] + 1e-300).sum(axis=1).argmax())
    # Sources that all do no better than guessing share no rule, however many they are.
    larger, probe = int(sizes.argmax()), baseline.probes.order_probe
    rows, misses, _ = sums[:, :, probe] @ parts.chances.T
    guessing = min(0.999, 1.02 - baseline.profile.chance[probe])
    skill = surprise(rows - misses, rows, guessing, baseline.profile.label_rows.sum())
    return 1 - larger if skill[larger] < 2 and skill[1 - larger] > 6 else larger
