"""Could a different base rate alone explain a source's misses? There are two ways that it can."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.baseline import PRIOR_PEERS, Baseline
from sourcevet._filter.probes import ROWS
from sourcevet._filter.tails import odds, shift_odds
from sourcevet._filter.tally import Tally
from sourcevet._filter.task import LEVELS

# Without a limit, a source that gives one label to everything would just have a high base rate.
MOST_LOG_ODDS = 2.5
_PRIOR_VARIANCE = 2.0


def by_selection(baseline: Baseline, tally: Tally) -> tuple[NDArray, NDArray]:
    """If the source picked its rows by their label: the share of them that miss in each probe.

    Also how many of the majority's rows that share rests on.
    """
    shares = tally.labels / np.maximum(tally.rows, 1)[:, None]
    peers = 1 / (shares**2 / (baseline.profile.label_rows + PRIOR_PEERS)).sum(axis=1)
    # Rows of a class that the majority lacks may miss anywhere, if they look new as well.
    unknown = shares @ np.exp(-baseline.profile.label_rows / 5)
    novel = np.clip(3 * np.sqrt(baseline.leniency(tally)) - 0.5, 0, unknown)[:, None]
    return np.clip(shares @ baseline.profile.landing + novel, 1e-9, 1 - 1e-9), peers


class Tendency(NamedTuple):
    """By source: the factor on the odds of a miss in each probe, and each cell's rate of strays."""

    factors: NDArray[np.float64]
    strays: NDArray[np.float64]


def by_tendency(baseline: Baseline, tally: Tally) -> Tendency:
    """If each class is just likelier or rarer at the source, whatever the row."""
    probes, before = baseline.probes, baseline.stray_rates(tally)
    own = tally.sums[:, :, probes.cells]
    shape = (*tally.labels.shape, LEVELS)
    # On an item that others label differently, a tendency is the labeller's and not the rows'.
    limit = MOST_LOG_ODDS / 2 * tally.alone[:, None]
    after, offsets = _fit_offsets(
        own[ROWS].reshape(shape), before.reshape(shape), tally.labels, baseline.label_shares, limit
    )
    bins = np.zeros_like(tally.sums)
    bins[:, :, probes.cells] = own[ROWS] * [
        np.ones_like(before),
        before,
        after.reshape(before.shape),
    ]
    rows, plain, shifted = probes.of(bins) + 1e-9
    factors = odds(shifted / rows) / odds(plain / rows)
    # The sums do not say which classes a region holds. Of two, it may hold just the worse one; of
    # many, it is taken to lie halfway between the worst and the rest.
    worst = np.exp(np.ptp(offsets, axis=1, keepdims=True))
    if offsets.shape[1] > 2:
        worst = np.sqrt(worst * factors[:, [probes.order_probe]])
    factors = np.where(np.isin(probes.family, ["overall", "close", "region"]), worst, factors)
    return Tendency(np.maximum(factors, 1), after.reshape(before.shape))


def _fit_offsets(
    rows: NDArray, risk: NDArray, labels: NDArray, shares: NDArray, limit: NDArray
) -> tuple[NDArray, NDArray]:
    """Shift each class's log odds until the rule gives the source's counts of labels.

    `rows` and `risk` are by source, lean and level. Returns the shifted risk, and the shifts.
    """
    offsets = np.zeros_like(labels)
    for _ in range(30):
        pull = shares * np.exp(offsets)
        rest = pull.sum(axis=1, keepdims=True) - pull
        shifted = shift_odds(risk, (rest / (1 - shares) / np.exp(offsets))[..., None])
        strays = (rows * shifted).sum(axis=2)
        arriving = pull * ((strays / rest).sum(axis=1, keepdims=True) - strays / rest)
        slope = labels - (rows.sum(axis=2) - strays + arriving) - offsets / _PRIOR_VARIANCE
        curvature = (rows * shifted * (1 - shifted)).sum(axis=2) + arriving + 1 / _PRIOR_VARIANCE
        step = np.clip(slope / curvature / 2, -0.5, 0.5)
        offsets = np.clip(offsets + step, -limit, limit)
    return shifted, offsets
