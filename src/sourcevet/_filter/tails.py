"""The two things that a rejection needs: an excess beyond chance, and enough of it to matter."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

# The root mean square, over a source's rows, of the share of labels that must be wrong.
TRIVIAL_SHARE = 0.05


def surprise(misses: Any, rows: Any, rate: Any, peers: Any = np.inf) -> NDArray[np.float64]:
    """How far `misses` of `rows` lie above a `rate` measured on `peers` rows; 0 if they do not.

    This is the signed root of the likelihood ratio for two binomials, with a continuity correction.
    It is a normal score that stays accurate far into the tail at small counts.
    """
    rows, peers = np.maximum(rows, 1e-9), np.minimum(peers, 1e12)
    seen = np.clip((misses - 0.5) / rows, rate, 1)
    common = (rows * seen + peers * rate) / (rows + peers)
    deviance = rows * _divergence(seen, common) + peers * _divergence(rate, common)
    return np.sqrt(2 * np.maximum(deviance, 0))


def surprise_among(
    misses: Any, rows: Any, rate: Any, peers: Any, spread: Any, ceiling: Any = 1.0
) -> NDArray[np.float64]:
    """The same, where honest sources' log odds scatter by `spread`, up to a rate of `ceiling`.

    The source is given the place in that scatter that makes its misses least surprising.
    """
    best = surprise(misses, rows, rate, peers)
    if not np.any(spread):
        return best
    seen = np.clip(misses / np.maximum(rows, 1e-9), rate, np.maximum(rate, ceiling))
    reach = np.log(odds(seen) / odds(rate))
    for part in (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1.0):
        there = surprise(misses, rows, shift_odds(rate, np.exp(part * reach)), peers)
        best = np.minimum(best, np.hypot(there, part * reach / np.maximum(spread, 1e-9)))
    return best


def robust_spread(scores: NDArray, information: NDArray) -> NDArray[np.float64]:
    """For each column, the spread between sources that their normal scores show beyond chance."""
    # The worst source is left out, or it would set the tolerance that it is judged by.
    information = information * (scores < scores.max(axis=0))
    root = np.sqrt(information)
    scores = scores - root * (root * scores).sum(axis=0) / np.maximum(information.sum(axis=0), 1e-9)
    squares, variance = scores**2, np.zeros(scores.shape[1])
    for _ in range(10):
        inflation = 1 + information * variance
        weight = information / inflation**2
        # Clipped at two standard deviations, a normal score keeps 92% of its mean square.
        excess = (weight * (np.minimum(squares, 4 * inflation) / 0.92 - 1)).sum(axis=0)
        variance = np.maximum(0, excess / np.maximum((weight * information).sum(axis=0), 1e-9))
    # Less one standard error, so that sources that are alike are seen to be. A spread measured
    # on few sources is then widened, as Student's t would.
    by_chance = np.sqrt(2 / np.maximum((information**2).sum(axis=0), 1e-9))
    return np.sqrt(np.maximum(0, variance - by_chance)) * (1 + 4 / len(scores))


def _divergence(rate: NDArray, other: NDArray) -> NDArray:
    return rel_entr(rate, other) + rel_entr(1 - rate, 1 - other)


def matters(misses: Any, rows: Any, rate: Any, source_rows: Any) -> NDArray[np.bool_]:
    """Whether the excess is large: a little everywhere, or much in a small part of the source."""
    excess = np.maximum(misses - rate * rows, 0)
    wrong_share = excess / np.maximum(rows * (1 - rate), 1e-9)
    return np.asarray(wrong_share * excess >= TRIVIAL_SHARE**2 * source_rows)


def shift_odds(rate: Any, factor: Any) -> NDArray[np.float64]:
    return rate * factor / (1 - rate + rate * factor)


def odds(rate: Any) -> NDArray[np.float64]:
    rate = np.clip(rate, 1e-6, 1 - 1e-6)
    return rate / (1 - rate)
