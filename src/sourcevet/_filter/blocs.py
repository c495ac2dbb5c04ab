"""Split off groups of sources that move together, before they shift or widen the baseline."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.moments import Moments
from sourcevet._filter.populations import FAR_LOG_ODDS, Voters
from sourcevet._filter.probes import MISSES, ROWS
from sourcevet._filter.tails import odds, shift_odds, surprise
from sourcevet._filter.tally import Tally

MOST_SPLITS = 5
FEWEST_IN_BLOC = 3


class Bloc(NamedTuple):
    """Sources with more misses than the majority, all in one probe."""

    probe: int
    sources: NDArray[np.intp]


class Division(NamedTuple):
    """`undecided` says that the sources form two groups, of which neither is clearly the larger."""

    members: NDArray[np.intp]
    blocs: list[Bloc]
    undecided: bool


def split_off(
    baseline: Baseline,
    tally: Tally,
    panel: NDArray[np.intp],
    barred: NDArray,
    trusted: NDArray,
    bold: bool,
) -> Division:
    """The sources of the panel that form one majority, and the blocs that do not belong to it.

    A `bold` split needs less evidence. It only picks teachers, whose purer rule then tests it.
    """
    tally, trusted = tally.take(panel), trusted[panel]
    misses, rows, rate = (
        Moments(baseline).as_counts(tally) if tally.quantities else _counts(baseline, tally)
    )
    members = ~np.isin(panel, barred)
    blocs: list[Bloc] = []
    for _ in range(MOST_SPLITS):
        inside = np.flatnonzero(members)
        voters = Voters(
            baseline, tally.take(inside), baseline.weights[panel[inside]] > 0, trusted[inside]
        )
        if (found := voters.best_split(misses[inside], rows[inside], rate[inside], bold)) is None:
            break
        parts, kept = found
        if kept is None:
            return Division(panel[members], blocs, undecided=True)
        strange = parts.misfits[kept] * (parts.chances[kept] < 0.5) * ~trusted[inside]
        camps = voters.anchored(parts) is not None or np.ptp(parts.centres) > FAR_LOG_ODDS
        budget = max(0, len(inside) - (1 if camps else (len(members) + 1) // 2))
        leaving = np.argsort(-strange, kind="stable")[: min(budget, (strange > 1).sum())]
        if not len(leaving):
            break
        members[inside[leaving]] = False
        if len(leaving) >= FEWEST_IN_BLOC and not tally.quantities:
            probe, worse = _departure(misses, rows, rate, inside[leaving], members)
            if len(worse) >= FEWEST_IN_BLOC:
                blocs.append(Bloc(probe, panel[worse]))
    return Division(panel[members], blocs, undecided=False)


def _departure(
    misses: NDArray, rows: NDArray, rate: NDArray, leaving: NDArray, members: NDArray
) -> tuple[int, NDArray[np.intp]]:
    """The probe in which those that leave most exceed the members, and those of them that do."""
    usual = misses[members].sum(axis=0) + 0.5, (rate * rows)[members].sum(axis=0) + 0.5
    total = rows[members].sum(axis=0) + 1
    expected = shift_odds(rate, odds(usual[0] / total) / odds(usual[1] / total))[leaving]
    scores = surprise(misses[leaving], rows[leaving], expected, total)
    probe = int(scores.sum(axis=0).argmax())
    return probe, leaving[scores[:, probe] > 0]


def _counts(baseline: Baseline, tally: Tally) -> tuple[NDArray, NDArray, NDArray]:
    """The misses, rows and expected rate of each source in each probe."""
    sums, leniency = baseline.probes.of(tally.sums), baseline.leniency(tally)[:, None]
    rows, rate = sums[ROWS], baseline.expect(sums, slice(None), 0.0).rate
    # Where the rule may fail a source for its features, its misses say little of its population.
    forgiven = (baseline.forgive(rate, slice(None), leniency) - rate) * rows
    misses = sums[MISSES] - np.clip(sums[MISSES] - rate * rows, 0, forgiven)
    telling = np.maximum(1 - leniency, 0.3) ** 2
    return misses * telling, rows * telling, rate
