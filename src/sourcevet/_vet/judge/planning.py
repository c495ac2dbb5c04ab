"""How many rows the default filter needs, before there are any."""

from __future__ import annotations

import math

from scipy.special import ndtri, rel_entr

# Honest sources' slopes are taken to spread by at least the first share of the usual slope, since
# no rule fits all alike, and by at most the second, so that decoys can buy only so much room.
LEAST_SPREAD, MOST_SPREAD = 0.05, 0.2
# A slope is too low only if it loses this share of what the rule explains: 5% of labels flipped.
LEAST_LOSS = 0.1
# The slope gets this part of delta, as it sees most faults. The five other tests share the rest.
SLOPE_BUDGET = 0.5
OTHER_BUDGET = (1 - SLOPE_BUDGET) / 5


def least_spread(members: int, found: float = 0.0) -> float:
    """Of honest slopes, as a share of the usual one. A few sources can be alike by chance."""
    return min(math.hypot(max(found, LEAST_SPREAD), MOST_SPREAD / math.sqrt(members)), MOST_SPREAD)


def rows_needed(
    wrong_share: float, sources: int, error_rate: float, classes: int = 2, delta: float = 0.05
) -> int | None:
    """About how many rows a source needs for four in five such sources to be rejected.

    It takes honest sources to be alike, and the rule to be equally sure of every row, so it errs
    on the high side. None where the share is too small to be rejected at any size.
    """
    usual = max(error_rate, 1e-4)
    if usual >= 1 - 1 / classes:  # no better than guessing
        return None
    rate = usual + wrong_share * (1 - usual / (classes - 1) - usual)

    def lead(miss: float) -> float:
        """The log odds of the rule's class over one other, to which the slope is proportional."""
        return math.log((1 - miss) * (classes - 1) / miss)

    gap, needed = 1 - lead(rate) / lead(usual), -ndtri(delta / sources * SLOPE_BUDGET)
    room = (gap / needed) ** 2 - least_spread(sources) ** 2
    if room <= 0 or wrong_share < LEAST_LOSS / 2:
        return None
    deviance = 2 * (rel_entr(rate, usual) + rel_entr(1 - rate, 1 - usual))
    wider = math.sqrt(rate * (1 - rate) / (usual * (1 - usual)))
    return math.ceil(gap**2 / deviance / room * (1 + ndtri(0.8) * max(1, wider) / needed) ** 2)
