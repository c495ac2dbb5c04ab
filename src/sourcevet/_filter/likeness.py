"""Which sources bear the signature of a bloc, though no one probe may show it."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit, ndtr

from sourcevet._filter.base_rates import by_tendency
from sourcevet._filter.baseline import Baseline
from sourcevet._filter.blocs import Bloc
from sourcevet._filter.probes import MISSES, ROWS
from sourcevet._filter.reference import row_weights
from sourcevet._filter.signature import Cells, Signature
from sourcevet._filter.tails import matters, shift_odds, surprise
from sourcevet._filter.tally import Tally

# By how much log likelihood a base rate of its own must fit a source better, to excuse it.
OWN_BASE_RATE = 1.5
# A bloc whose signature goes against the rule by less than this share is just more careful.
LEAST_AGAINST = 0.25


def likenesses(
    baseline: Baseline, tally: Tally, sources: NDArray, bloc: Bloc, level: float
) -> pd.DataFrame:
    """Findings as `findings_of` gives them, each told by the source's most striking count."""
    tally, members = tally.take(sources), baseline.weights[sources]
    cells, in_bloc = Cells.of(baseline, tally), np.isin(sources, bloc.sources)
    if not cells.alike(in_bloc, members):
        return pd.DataFrame()
    honest = cells.rates_of_others(members)
    theirs = cells.rates_of_others(in_bloc * row_weights(tally.rows))
    signature = Signature(cells, honest, logit(theirs) - logit(honest))
    if _share_against(signature, baseline.probes.task.outputs) < LEAST_AGAINST:
        return pd.DataFrame()
    likeness = cells.fit(theirs)
    found = np.flatnonzero(likeness > cells.fit(honest))
    part = tally.take(found)
    # The members' rates were measured too.
    peers = np.maximum(members @ tally.rows - members[found] * part.rows, 1)
    scores = signature.take(found).scores(signature.spread(members > 0))
    scores /= np.sqrt(1 + part.rows / peers)
    tended = np.clip(by_tendency(baseline, part).strays, 1e-6, 1 - 1e-6)
    excused = cells.take(found).fit(tended) > likeness[found] + OWN_BASE_RATE

    sums = baseline.probes.of(part.sums)
    rate = baseline.expect(sums, slice(None), members[found, None]).rate
    # A signature says nothing of regions, and one of so many would look striking by chance.
    striking = surprise(sums[MISSES], sums[ROWS], rate) * (baseline.probes.family != "region")
    striking *= matters(sums[MISSES], sums[ROWS], rate, part.rows[:, None])
    told = np.arange(len(found)), striking.argmax(axis=1)
    findings = {
        "source": sources[found],
        "probe": told[1],
        "rows": sums[ROWS][told],
        "misses": sums[MISSES][told],
        "expected": rate[told],
        "rate": rate[told],
        "peers": np.inf,
        "score": scores,
        "share": 1.0,
        "excusable": False,
    }
    return pd.DataFrame(findings)[(ndtr(-scores) <= level) & (striking[told] > 0) & ~excused]


def _share_against(signature: Signature, classes: int) -> float:
    """The part of the signature's information that leads away from the rule's label."""
    cells, rates, weights = signature
    # Of two classes, where most rows stray from the lean, straying is what the rule expects.
    against = (weights > 0) != ((rates > 0.5) & (classes == 2))
    shifts = cells.rows * weights * (shift_odds(rates, np.exp(weights)) - rates)
    return float(shifts[against].sum() / (shifts.sum() + 1e-12))
