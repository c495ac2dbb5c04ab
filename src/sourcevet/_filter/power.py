"""What the filter can and cannot see at a given size."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.probes import BUDGET, ROWS
from sourcevet._filter.quality import typical_quality
from sourcevet._filter.tails import TRIVIAL_SHARE, matters, surprise

_SHARES = np.linspace(0.01, 1, 100)


def _caught(
    baseline: Baseline, probe: NDArray, rates: NDArray, sizes: NDArray, level: float
) -> NDArray:
    """By size and by row of `rates`: whether a source with those rates is rejected."""
    peers = baseline.totals[ROWS, probe]
    rows = sizes[:, None, None] * peers / baseline.totals[ROWS, 0]
    usual = baseline.rates[probe]
    needed = -ndtri(level * baseline.probes.shares[probe])
    significant = baseline.score(rates * rows, rows, usual, peers + 1, probe) >= needed
    return np.max(significant & matters(rates * rows, rows, usual, sizes[:, None, None]), axis=2)


def _grid(sizes: NDArray) -> NDArray[np.int64]:
    return np.unique(np.geomspace(1, max(2, 1.5 * sizes.max()), 80).round().astype(np.int64))


def detectable_shares(
    baseline: Baseline, sizes: NDArray, leniency: NDArray, level: float
) -> NDArray:
    """The share of wrong labels at which half of such sources are rejected; NaN if there is none.

    `level` is each source's part of delta.
    """
    probes, grid = baseline.probes, _grid(sizes)
    probe = probes.two_sided
    usual, chance = baseline.rates[probe], baseline.profile.chance[probe]
    # A wrong label agrees with the rule only where the rule is wrong too, and picks that label.
    wrong = 1 - usual / max(1, probes.task.outputs - 1)
    informative = baseline.skill > 3
    rates = usual + _SHARES[:, None] * np.maximum(0, wrong - usual) * informative
    caught = _caught(baseline, probe, rates, grid, level)
    least = np.where(caught.any(axis=1), _SHARES[caught.argmax(axis=1)], np.nan)
    forgiven = max(0, (chance - usual)[-1]) / max((wrong - usual)[-1], 1e-9)
    shares = least[np.searchsorted(grid, sizes, side="right") - 1]
    return np.minimum(1, shares + leniency * forgiven * (1 - shares)).round(2)


def quality_limits(
    baseline: Baseline, sizes: NDArray, level: float
) -> tuple[tuple[int, float], ...]:
    """At each size, the quality below which overall agreement alone rejects a typical source."""
    grid, rates = _grid(sizes), np.linspace(0, 1, 501)
    caught = _caught(baseline, np.zeros(1, dtype=int), rates[:, None], grid, level)
    scale = typical_quality(baseline) / (1 - baseline.rates[0])
    limits, seen = scale * (1 - rates[caught.argmax(axis=1)]), caught.max(axis=1)
    return tuple(zip(grid[seen].tolist(), limits[seen].round(3).tolist(), strict=True))


def rows_needed(
    wrong_share: float, sources: int, error_rate: float, classes: int = 2, delta: float = 0.05
) -> int | None:
    """About how many rows a source needs for four in five such sources to be rejected.

    It counts overall agreement only, with honest sources alike and the rule's `error_rate` on them,
    so it errs on the high side. None where the share is too small to matter at any size.
    """
    usual = max(error_rate, 1e-4)
    rate = usual + wrong_share * (1 - usual / (classes - 1) - usual)
    if rate <= usual or wrong_share < TRIVIAL_SHARE:
        return None
    needed = -ndtri(delta / sources * BUDGET["overall"])

    def enough(rows: int) -> bool:
        unlucky = rate * rows - ndtri(0.8) * np.sqrt(rows * rate * (1 - rate))
        return bool(surprise(unlucky, rows, usual, rows * max(1, sources // 2)) >= needed)

    return 1 + bisect_left(range(1, 10**12), True, key=enough)
