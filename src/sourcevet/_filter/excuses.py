"""The innocent explanations of a finding, each of which must fail before a source is rejected."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sourcevet._filter.base_rates import by_selection, by_tendency
from sourcevet._filter.baseline import PRIOR_ROWS, Baseline
from sourcevet._filter.blocs import Bloc
from sourcevet._filter.findings import batches
from sourcevet._filter.moments import Moments
from sourcevet._filter.probes import MISSES, ROWS
from sourcevet._filter.tails import matters, odds, shift_odds, surprise
from sourcevet._filter.tally import Tally
from sourcevet._filter.task import LEVELS

# A bloc's labels do not follow a base rate if some cell is off by this normal score and log odds.
MISFIT_SCORE, MISFIT_LOG_ODDS = 3.5, 0.4


class Together(NamedTuple):
    """What a bloc's sources rule out together, which none of them has the rows to."""

    bloc: Bloc
    beyond_tendency: bool
    left_by_selection: float  # misses for each row; infinite if selection explains the bloc
    beyond_base_rates: bool

    @classmethod
    def of(cls, baseline: Baseline, tally: Tally, bloc: Bloc) -> Together:
        members = tally.take(bloc.sources)
        tendency = _beyond_tendency(baseline, members)
        left = _beyond_selection(baseline, members, bloc.probe)
        both = tendency and (left < np.inf or _recalls_differ(baseline, members))
        return cls(bloc, tendency, left, both)


def unexplained(
    baseline: Baseline, tally: Tally, findings: pd.DataFrame, blocs: list[Together]
) -> NDArray:
    """For each finding, the p-value of the explanation that fits it best."""
    if tally.quantities:
        score = _beyond_level(baseline, tally, findings)
    elif baseline.skill.max() < 1.5:  # with no rule to contradict, all is a matter of base rates
        return np.ones(len(findings))
    else:
        score = _beyond_base_rate(baseline, tally, findings, blocs)
    score = np.where(findings["excusable"], score, np.inf)
    return ndtr(-score)


def combined(findings: pd.DataFrame) -> pd.Series:
    """One p-value for each source, from those of its findings, by Simes' weighted rule."""
    findings = findings.assign(rank=findings["unexplained"] / findings["share"]).sort_values("rank")
    shares = findings.groupby("source")["share"]
    chances = findings["rank"] * shares.transform("sum") / (shares.cumcount() + 1)
    return chances.groupby(findings["source"]).min().clip(upper=1)


def _beyond(baseline: Baseline, tally: Tally, findings: pd.DataFrame, rate: NDArray) -> NDArray:
    """The findings' normal scores against a higher rate; 0 where the rest does not matter."""
    rows, misses, peers, probe = (
        findings[c].to_numpy() for c in ("rows", "misses", "peers", "probe")
    )
    large = matters(misses, rows, rate, tally.rows[findings["source"]])
    return baseline.score(misses, rows, rate, peers, probe) * large


def _beyond_level(baseline: Baseline, tally: Tally, findings: pd.DataFrame) -> NDArray:
    """A quantity's level has a test of its own, so here it may have pushed any tail outwards."""
    shifts = Moments(baseline).level_shifts(tally)[findings["source"]]
    rate = ndtr(ndtri(findings["rate"].to_numpy()) + shifts)
    return _beyond(baseline, tally, findings, np.minimum(rate, 1 - 1e-9))


def _beyond_base_rate(
    baseline: Baseline, tally: Tally, findings: pd.DataFrame, blocs: list[Together]
) -> NDArray:
    source, probe, rows, misses = (
        findings[c].to_numpy() for c in ("source", "probe", "rows", "misses")
    )
    factor, landing, landed = np.ones((3, len(findings)))
    for batch in batches(np.unique(source), baseline.probes):
        if len(at := np.flatnonzero(np.isin(source, batch))):
            part, index = tally.take(batch), np.searchsorted(batch, source[at])
            factor[at] = by_tendency(baseline, part).factors[index, probe[at]]
            shares, measured = by_selection(baseline, part)
            landing[at], landed[at] = shares[index, probe[at]], measured[index]

    size = tally.rows[source]
    tendency = _beyond(baseline, tally, findings, shift_odds(findings["rate"].to_numpy(), factor))
    selection = surprise(misses, size, landing, landed)
    selection *= matters(misses, rows, np.minimum(landing * size / rows, 1), size)
    for together in blocs:
        inside = probe == together.bloc.probe
        if together.beyond_tendency:
            tendency[inside] = np.inf
        selection[inside & (misses / size - landing > together.left_by_selection / 2)] = np.inf
    return np.minimum(tendency, selection)


def _beyond_tendency(baseline: Baseline, bloc: Tally) -> bool:
    cells = bloc.sums[:, :, baseline.probes.cells]
    foreseen = (by_tendency(baseline, bloc).strays * cells[ROWS]).sum(axis=0)
    peers = baseline.bins[ROWS, baseline.probes.cells] + PRIOR_ROWS
    by_level = np.reshape([*cells[:2].sum(axis=1) + 1e-9, foreseen, peers], (4, -1, LEVELS))
    # Each cell alone, and together with the surer ones of its lean.
    rows, strays, foreseen, peers = np.hstack([by_level, by_level.cumsum(axis=2)])
    return _misfit(strays, rows, foreseen / rows, peers)


def _recalls_differ(baseline: Baseline, bloc: Tally) -> bool:
    """Picking rows by their label leaves the share of each label that the rule points to."""
    cells = baseline.probes.cells
    own, usual = (
        (bins[ROWS, cells] - bins[MISSES, cells]).reshape(-1, LEVELS).sum(axis=1)
        for bins in (bloc.sums.sum(axis=1), baseline.bins)
    )
    peers = baseline.own_weights @ baseline.members.labels + 1
    return _misfit(own, bloc.labels.sum(axis=0) + 1e-9, (usual + 0.5) / peers, peers)


def _misfit(counts: NDArray, rows: NDArray, rate: NDArray, peers: NDArray) -> bool:
    """Whether some count is clearly off its rate, either way."""
    rate = np.clip(rate, 1e-4, 1 - 1e-4)
    high, low = (shift_odds(rate, np.exp(side * MISFIT_LOG_ODDS / 2)) for side in (1, -1))
    score = np.maximum(
        surprise(counts, rows, high, peers), surprise(rows - counts, rows, 1 - low, peers)
    )
    off = np.abs(np.log(odds(counts / rows) / odds(rate))) > MISFIT_LOG_ODDS
    return bool((score * off).max() > MISFIT_SCORE)


def _beyond_selection(baseline: Baseline, bloc: Tally, probe: int) -> float:
    """The bloc's misses for each row that selection leaves, if that is most of its excess."""
    sums = baseline.probes.of(bloc.sums)[:, :, probe]
    excess = sums[MISSES].sum() - baseline.expect(sums, np.array([probe]), 0.0).rate @ sums[ROWS]
    left = sums[MISSES].sum() - by_selection(baseline, bloc)[0][:, probe] @ bloc.rows
    return float(left / bloc.rows.sum()) if left > excess / 2 > 0 else np.inf
