"""The vote: who belongs to the majority, and who contradicts it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from sourcevet._filter import base_rates
from sourcevet._filter.baseline import Baseline
from sourcevet._filter.blocs import Bloc, split_off
from sourcevet._filter.order import order_of
from sourcevet._filter.probes import MISSES, RISK, ROWS, Probes
from sourcevet._filter.profile import Profile
from sourcevet._filter.tails import matters, shift_odds, surprise, surprise_among
from sourcevet._filter.tally import Tally

# A source's p-value below this is no verdict, but reason enough not to learn a new region from it.
SUSPICIOUS = 0.05
BLOC_SHARE = 0.5
# Past this leniency a source is another population, which the rule has to learn.
UNLIKE = 0.3
MOST_RECOUNTS = 4


@dataclass(frozen=True)
class Vote:
    """`findings` has a row for each source and probe with a significant excess that matters.

    Its `contradicts` says that no base rate explains the excess, and its `bloc` counts the sources
    that share it.
    """

    baseline: Baseline
    findings: pd.DataFrame
    rejected: NDArray[np.bool_]

    @property
    def members(self) -> NDArray[np.bool_]:
        return self.baseline.weights > 0


@dataclass(frozen=True)
class Electorate:
    """The `panel` of sources that may form the majority, and the `trusted` ones that always do."""

    probes: Probes
    panel: NDArray[np.bool_]
    trusted: NDArray[np.bool_]
    delta: float

    def vote(self, tally: Tally, profile: Profile, teachers: NDArray[np.bool_]) -> Vote:
        """Judge every source, given the `teachers` from which the rule was learned."""
        baseline = Baseline.fit(self.probes, profile, tally, teachers)
        panel = np.flatnonzero(self.panel)
        # In a region that few sources have, those few would outvote the rest.
        excesses = _excesses(baseline, tally, panel[~teachers[panel]], [])
        barred = np.isin(panel, excesses["source"][excesses["crowded"]])
        barred &= baseline.leniency(tally.take(panel)) < UNLIKE
        inside, blocs = split_off(baseline, tally.take(panel), ~barred, self.trusted[panel])
        blocs = [Bloc(bloc.probe, panel[bloc.sources]) for bloc in blocs]
        members = np.zeros_like(teachers)
        members[panel[inside]] = True
        for _ in range(MOST_RECOUNTS):
            vote = self._judge(Baseline.fit(self.probes, profile, tally, members), tally, blocs)
            if (
                not (members & vote.rejected).any()
                or not (members := members > vote.rejected).any()
            ):
                break
        return vote

    def _judge(self, baseline: Baseline, tally: Tally, blocs: list[Bloc]) -> Vote:
        judged = np.flatnonzero((tally.rows > 0) & ~self.trusted)
        findings = _excesses(baseline, tally, judged, blocs)
        findings = findings[findings["p"] <= self.delta / max(1, len(judged))]
        findings = findings.reset_index(drop=True)
        sizes = {bloc.probe: len(bloc.sources) for bloc in blocs}
        findings["bloc"] = findings["probe"].map(sizes).fillna(0).astype(int)
        beyond = [b.probe for b in blocs if _beyond_tendency(baseline, tally, b, self.delta)]
        findings["unexplained"] = _unexplained(baseline, tally, findings, beyond)
        # Only the suspects face this second test, so delta is spent on them alone.
        by_source = findings.groupby("source")["unexplained"].min()
        rejected = np.zeros(len(tally.rows), dtype=bool)
        if len(by_source):
            rejected[by_source.index[false_discovery_control(by_source) <= self.delta]] = True
        findings["contradicts"] = rejected[findings["source"]] & (
            findings["unexplained"] <= self.delta
        )
        return Vote(baseline, findings, rejected)


def _batches(sources: NDArray[np.intp], probes: Probes) -> list[NDArray[np.intp]]:
    return np.array_split(sources, 1 + len(sources) * len(probes.all) // 200_000)


def _excesses(
    baseline: Baseline, tally: Tally, sources: NDArray, blocs: list[Bloc]
) -> pd.DataFrame:
    """Each suspicious excess that matters, with a p-value that allows for all of a source's probes."""
    probes = baseline.probes
    shares = probes.shares.copy()
    shares[[bloc.probe for bloc in blocs]] = BLOC_SHARE / max(1, len(blocs))
    correction = baseline.totals[MISSES] / np.maximum(baseline.totals[RISK], 1)
    found = []
    for batch in _batches(sources, probes):
        part = tally.take(batch)
        sums = probes.of(part.sums)
        # A cheap screen, far looser than the test.
        usual = sums[RISK] * np.minimum(correction, 1)
        index, probe = np.nonzero(sums[MISSES] > usual + np.sqrt(usual * (1 - baseline.rates)) + 1)
        sums, source = sums[:, index, probe], batch[index]
        expected, peers = baseline.expect(sums, probe, baseline.weights[source])
        rate = baseline.forgive(expected, probe, baseline.leniency(part)[index])
        large = np.flatnonzero(matters(sums[MISSES], sums[ROWS], rate, part.rows[index]))
        table = pd.DataFrame(
            {
                "source": source,
                "probe": probe,
                "rows": sums[ROWS],
                "misses": sums[MISSES],
                "expected": expected,
                "rate": rate,
                "peers": peers,
            }
        ).iloc[large]
        table["score"] = _score(baseline, table, table["rate"].to_numpy())
        found.append(
            table.assign(share=shares[table["probe"]], excusable=probes.excusable[table["probe"]])
        )
        if len(probes.task.groups) == 2:
            found.append(_disorder(baseline, part, batch))
    table = pd.concat(found, ignore_index=True)
    probe = table["probe"].to_numpy()
    table["p"] = ndtr(-table["score"]) / table["share"]
    share_of_rows = table["rows"] / tally.rows[table["source"]]
    crowded = share_of_rows > 2 * baseline.totals[ROWS, probe] / baseline.totals[ROWS, 0]
    table["crowded"] = crowded & (probes.family[probe] == "region")
    return table[table["p"] < SUSPICIOUS]


def _disorder(baseline: Baseline, tally: Tally, sources: NDArray) -> pd.DataFrame:
    """The test of order, told as an excess of strays over those that the base rate explains."""
    score, strays = order_of(baseline, tally)
    misses = tally.sums[MISSES, :, baseline.probes.cells].sum(axis=1)
    rate = strays / np.maximum(tally.rows, 1)
    table = pd.DataFrame(
        {
            "source": sources,
            "probe": baseline.probes.order_probe,
            "rows": tally.rows,
            "misses": misses,
            "expected": rate,
            "rate": rate,
            "peers": np.inf,
            "score": score,
            "share": baseline.probes.order_share,
            "excusable": False,
        }
    )
    return table[matters(misses, tally.rows, rate, tally.rows)]


def _score(baseline: Baseline, table: pd.DataFrame, rate: NDArray) -> NDArray[np.float64]:
    misses, rows, peers, probe = (table[c].to_numpy() for c in ("misses", "rows", "peers", "probe"))
    return baseline.score(misses, rows, rate, peers, probe)


def _unexplained(
    baseline: Baseline, tally: Tally, findings: pd.DataFrame, beyond_tendency: list[int]
) -> NDArray[np.float64]:
    """For each finding, the p-value of the base rate that explains it best."""
    probes, chances = baseline.probes, np.ones(len(findings))
    for batch in _batches(findings["source"].unique(), probes):
        table = findings[findings["source"].isin(batch)]
        if table.empty:
            continue
        part, index = tally.take(batch), pd.Index(batch).get_indexer(table["source"])
        misses, rows, rate, probe = (
            table[c].to_numpy() for c in ("misses", "rows", "rate", "probe")
        )
        size = part.rows[index]

        shifted = shift_odds(rate, base_rates.by_tendency(baseline, part)[index, probe])
        tendency = _score(baseline, table, shifted) * matters(misses, rows, shifted, size)
        tendency[np.isin(probe, beyond_tendency)] = np.inf
        landing, peers = base_rates.by_selection(baseline, part)
        landing = landing[index, probe]
        selection = surprise(misses, size, landing, peers[index])
        selection *= matters(misses, rows, np.minimum(landing * size / rows, 1), size)

        score = np.where(table["excusable"], np.minimum(tendency, selection), np.inf)
        share = table["share"] / table.groupby("source")["share"].transform("sum")
        chances[table.index] = np.minimum(1, ndtr(-score) / share)
    return chances


def _beyond_tendency(baseline: Baseline, tally: Tally, bloc: Bloc, delta: float) -> bool:
    """Whether a bloc's misses, taken together, exceed what each member's base rate explains."""
    part, everything = tally.take(bloc.sources), slice(None)
    sums = baseline.probes.of(part.sums)
    rate, peers = baseline.expect(sums, everything, 0.0)
    rate = baseline.forgive(rate, everything, baseline.leniency(part)[:, None])
    rate = shift_odds(rate, base_rates.by_tendency(baseline, part))
    misses, rows = sums[MISSES].sum(axis=0), sums[ROWS].sum(axis=0)
    rate = np.clip((rate * sums[ROWS]).sum(axis=0) / np.maximum(rows, 1e-9), 1e-6, 1 - 1e-6)
    spread = baseline.spread * np.sqrt(1 / len(bloc.sources) + 1 / len(baseline.members.rows))
    chance = ndtr(-surprise_among(misses, rows, rate, peers[0], spread)) / baseline.probes.shares
    return bool(((chance <= delta) & matters(misses, rows, rate, part.rows.sum())).any())
