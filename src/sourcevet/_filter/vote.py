"""The vote: who belongs to the majority, and who contradicts it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.blocs import Bloc, split_off
from sourcevet._filter.excuses import Together, combined, unexplained
from sourcevet._filter.findings import findings_of
from sourcevet._filter.likeness import likenesses
from sourcevet._filter.probes import ROWS, Probes
from sourcevet._filter.profile import Profile
from sourcevet._filter.tally import Tally

# A source's p-value below this is no verdict, but reason enough not to learn a new region from it.
SUSPICIOUS = 0.05
# Past this leniency a source is another population, which the rule has to learn.
UNLIKE = 0.3
MOST_RECOUNTS = 4


@dataclass(frozen=True)
class Vote:
    """`findings` are the significant ones, with the chance that each is `unexplained`."""

    baseline: Baseline
    findings: pd.DataFrame
    rejected: NDArray[np.bool_]
    doubted: NDArray[np.bool_]  # trusted sources that would otherwise be rejected
    undecided: bool = False

    @property
    def members(self) -> NDArray[np.bool_]:
        return self.baseline.weights > 0

    @property
    def suspects(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.rejected)), self.findings["source"])


@dataclass(frozen=True)
class Electorate:
    """The `panel` of sources that may form the majority, and the `trusted` ones that always do."""

    probes: Probes
    panel: NDArray[np.bool_]
    trusted: NDArray[np.bool_]
    delta: float

    def vote(
        self, tally: Tally, profile: Profile, teachers: NDArray[np.bool_], bold: bool = False
    ) -> Vote:
        """Judge every source, given the `teachers` from which the rule was learned."""
        baseline = Baseline.of_teachers(self.probes, profile, tally, teachers)
        panel = np.flatnonzero(self.panel)
        barred = self._lone_voices(baseline, tally, panel[~teachers[panel]])
        inside, blocs, undecided = split_off(baseline, tally, panel, barred, self.trusted, bold)
        members = np.isin(np.arange(len(teachers)), inside)
        # Each source that leaves narrows the spread, which may show another.
        for _ in range(MOST_RECOUNTS):
            baseline = baseline.with_members(tally, members)
            vote = self._judge(baseline, tally, blocs, self.panel)
            staying = members > vote.rejected
            if not staying.any() or staying.sum() == members.sum():
                break
            members = staying
        if ((tally.rows > 0) > self.panel).any():
            vote = self._judge(baseline, tally, blocs, tally.rows > 0)
        return replace(vote, undecided=undecided)

    def _lone_voices(
        self, baseline: Baseline, tally: Tally, outsiders: NDArray
    ) -> NDArray[np.intp]:
        """Outsiders that look wrong in a region that few have, and so would decide alone."""
        found = findings_of(baseline, tally, outsiders, [], SUSPICIOUS)
        source, probe = found["source"].to_numpy(), found["probe"].to_numpy()
        usual = baseline.totals[ROWS, probe] / baseline.totals[ROWS, 0]
        crowded = (found["rows"] > 2 * usual * tally.rows[source]) & (
            self.probes.family[probe] == "region"
        )
        lone = np.unique(source[crowded])
        return lone[baseline.leniency(tally.take(lone)) < UNLIKE]

    def _judge(self, baseline: Baseline, tally: Tally, blocs: list[Bloc], among: NDArray) -> Vote:
        level = self.delta / len(self.trusted)
        sources = np.flatnonzero(among)
        together = [Together.of(baseline, tally, bloc) for bloc in blocs]
        found = [findings_of(baseline, tally, sources, blocs, level)]
        found += [
            likenesses(baseline, tally, sources, each.bloc, level / len(blocs))
            for each in together
            if each.beyond_base_rates
        ]
        findings = pd.concat(found, ignore_index=True)
        findings["unexplained"] = unexplained(baseline, tally, findings, together)
        # Only the suspects face this second test, so delta is spent on them alone.
        by_source = combined(findings)
        rejected = np.zeros(len(tally.rows), dtype=bool)
        if len(by_source):
            rejected[by_source.index[false_discovery_control(by_source) <= self.delta]] = True
        return Vote(baseline, findings, rejected > self.trusted, rejected & self.trusted)
