"""Make sure that the rule is the majority's, and not just that of the first camp found."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.probes import MISSES, ROWS
from sourcevet._filter.rounds import Rounds, Settled
from sourcevet._filter.task import LEVELS
from sourcevet._filter.verdicts import Verdicts
from sourcevet._majority import has_majority

MOST_CAMPS = 4
Sources = NDArray[np.bool_]


class Hearing(NamedTuple):
    """Every source, judged by the rule of one camp."""

    settled: Settled
    verdicts: Verdicts

    @property
    def kept(self) -> Sources:
        return ~self.verdicts.vote.rejected

    @property
    def support(self) -> float:
        """How many more sources follow the rule than go against it, beyond guessing."""
        tally = self.verdicts.summary.tally
        cells = tally.sums[:, :, self.verdicts.electorate.probes.cells]
        leans = cells[ROWS].reshape(len(tally.rows), -1, LEVELS).sum(axis=2)
        shares = tally.labels / tally.rows[:, None]
        beyond = tally.rows - cells[MISSES].sum(axis=1) - (leans * shares).sum(axis=1)
        noise = np.sqrt((leans * shares * (1 - shares)).sum(axis=1) + 0.25)
        return float(np.clip(beyond / noise / 2, -1, 1).sum())


def find_majority(
    hear: Callable[[Sources], Hearing], rounds: Rounds
) -> tuple[Hearing, list[Sources]]:
    """The hearing of the one camp that is trusted or has a majority. Failing that, the camps."""
    panel, trusted = rounds.electorate.panel, rounds.electorate.trusted
    if trusted.any():
        # Trusted rows of one class, or very few, teach no rule. Others then start it beside them.
        return hear(
            trusted if rounds.can_teach(trusted) else trusted | rounds.core_among(panel)
        ), []
    first = hear(rounds.core_among(panel))
    hearings, left = [first], ~first.kept
    # Sources that can hardly be checked agree with every camp, so they cannot be what decides.
    checked = first.verdicts.detectable[first.kept]
    if left.sum() < max(1, (checked <= 0.5).sum(), (checked <= 1).sum() / 3):
        return first, []
    while (left & panel).any() and len(hearings) < MOST_CAMPS:
        rival = hear(rounds.core_among(left & panel))
        if not (left & rival.kept).any() or not rival.verdicts.informative:
            break
        hearings.append(rival)
        left = left & ~rival.kept
        if has_majority(first.kept):
            break
    if winner := _winner(hearings):
        return winner, []
    taken = np.logical_and.reduce([each.kept for each in hearings]) & (len(hearings) > 1)
    camps = []
    for kept in [*(each.kept for each in hearings), left]:
        camps.append(kept & ~taken)
        taken = taken | kept
    return first, [camp for camp in camps if camp.any()]


def _winner(hearings: list[Hearing]) -> Hearing | None:
    passing = [each for each in hearings if has_majority(each.kept)]
    if len(passing) < 2:
        return next(iter(passing), None)
    # A rival that rejects nobody new, or much the same sources, has the same rule.
    first, rival = passing[:2]
    if not (first.kept > rival.kept).any() or rival.kept[~first.kept].mean() <= 0.5:
        return first
    lead = first.support - rival.support
    return first if lead > 0.5 else rival if lead < -0.5 else None
