"""From the vote to what is said of each source."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from sourcevet._filter import evidence
from sourcevet._filter.differences import Differences
from sourcevet._filter.harm import harmful
from sourcevet._filter.power import detectable_shares
from sourcevet._filter.probes import MISSES, ROWS
from sourcevet._filter.quality import expected_agreement, quality_of
from sourcevet._filter.reading import Coded, Reading
from sourcevet._filter.tails import surprise
from sourcevet._filter.tally import Summary
from sourcevet._filter.vote import Electorate, Vote
from sourcevet._result import Confusion, Example, SourceAudit, Verdict

MOST_CONFUSIONS = 30


@dataclass(frozen=True)
class Verdicts:
    """`expected` holds the rule's label for each row of the `sample`."""

    reading: Reading
    electorate: Electorate
    vote: Vote
    summary: Summary
    sample: Coded
    expected: NDArray

    @property
    def level(self) -> float:
        return self.electorate.delta / len(self.vote.rejected)

    @cached_property
    def detectable(self) -> NDArray[np.float64]:
        baseline, tally = self.vote.baseline, self.summary.tally
        return detectable_shares(baseline, tally.rows, baseline.leniency(tally), self.level)

    @cached_property
    def informative(self) -> bool:
        """Whether the rule could tell anything of a source of any size."""
        huge = detectable_shares(self.vote.baseline, np.array([10**6]), np.zeros(1), self.level)
        return not np.isnan(huge[0])

    def all(self, names: list[Any], sizes: NDArray) -> tuple[SourceAudit, ...]:
        """Worst first."""
        baseline, tally = self.vote.baseline, self.summary.tally
        quality = (
            np.column_stack(quality_of(baseline, tally, self.electorate.delta)).round(4).tolist()
        )
        rows, detectable = sizes.tolist(), self.detectable.tolist()
        positions = self._positions().tolist()
        audits, anchored = [], self.electorate.trusted.any()
        for source, (verdict, sentence) in enumerate(self._verdicts()):
            flagged = verdict in ("rejected", "different")
            estimate, low, high = quality[source]
            audits.append(
                SourceAudit(
                    names[source],
                    rows[source],
                    verdict,
                    estimate,
                    low,
                    high,
                    evidence=evidence.against_trusted(sentence) if anchored else sentence,
                    detectable=None if np.isnan(share := detectable[source]) else share,
                    columns=self._differences.columns(source) if flagged else (),
                    position=tuple(positions[source]),
                    confusions=self._confusions(source) if flagged else (),
                    examples=tuple(self._examples[source]) if flagged else (),
                )
            )
        rank = {"rejected": 0, "different": 1, "unchecked": 2, "trusted": 2}
        return tuple(sorted(audits, key=lambda s: (rank[s.verdict], s.quality, str(s.source))))

    def _verdicts(self) -> list[tuple[Verdict, str]]:
        tally, differences = self.summary.tally, self._differences
        sums = tally.sums[:, :, 0]
        agreement = (1 - sums[MISSES] / sums[ROWS]).tolist()
        expected = expected_agreement(self.vote.baseline, tally).tolist()
        checked, rows = (~np.isnan(self.detectable)).tolist(), tally.rows.astype(int).tolist()
        verdicts: list[tuple[Verdict, str]] = []
        for source, (rejected, different, named) in enumerate(
            zip(self.vote.rejected, self._different, self.electorate.trusted, strict=True)
        ):
            if rejected:
                verdicts.append(("rejected", self._case_against(source)))
            elif source in self._harm:
                fault = differences.faults[source][0].wording
                verdicts.append(("rejected", evidence.harmful(fault, self._harm[source])))
            elif different:
                clauses = differences.clauses(source)
                sentence = evidence.different(
                    clauses,
                    differences.columns(source),
                    checked[source],
                    agreement[source],
                    expected[source],
                )
                verdicts.append(("different", sentence))
            elif checked[source] or named:
                record = (rows[source], agreement[source], expected[source])
                verdicts.append(("trusted", evidence.trusted(*record, named)))
            else:
                verdicts.append(("unchecked", evidence.unchecked(rows[source], self.informative)))
        return verdicts

    @property
    def rejected(self) -> NDArray[np.bool_]:
        """For their labels, or for a faulty column."""
        return self.vote.rejected | np.isin(np.arange(len(self.vote.rejected)), list(self._harm))

    @cached_property
    def _differences(self) -> Differences:
        return Differences(self.vote.baseline, self.summary.tally, self.sample, self.level)

    @cached_property
    def _harm(self) -> dict[int, float]:
        """The sources whose labels pass but whose faulty columns would hurt, and by how much."""
        passing = ~self.vote.rejected & ~self.electorate.trusted
        faults = {
            source: [fault.column.position for fault in found]
            for source, found in self._differences.faults.items()
            if passing[source]
        }
        sizes = self.summary.tally.rows
        return harmful(self.reading, self.sample, faults, ~self.vote.rejected, sizes)

    @cached_property
    def _different(self) -> NDArray[np.bool_]:
        return (self._differences.sizes.any(axis=1) | self.vote.suspects) > self.electorate.trusted

    @cached_property
    def _strongest(self) -> dict[int, Any]:
        """Each source's strongest finding. The plainest to read wins a close contest."""
        findings = self.vote.findings
        findings = findings.assign(contradicts=findings["unexplained"] <= self.electorate.delta / 5)
        family = self.electorate.probes.family[findings["probe"]]
        plainness = np.select(
            [family == "overall", family == "event", family == "region"], [1.4, 1.2, 1.1], 1
        )
        striking = surprise(*(findings[name].to_numpy() for name in ("misses", "rows", "expected")))
        ordered = findings.assign(rank=striking * plainness).sort_values(["contradicts", "rank"])
        return {each.source: each for each in ordered.groupby("source").tail(1).itertuples()}

    def _case_against(self, source: int) -> str:
        finding, probes = self._strongest[source], self.electorate.probes
        rows = self.sample.rows_of(source)
        pattern = probes.task.pattern(
            self._confused(source), self.sample.target[rows], self.expected[rows]
        )
        faults = [fault.wording for fault in self._differences.faults.get(source, [])]
        return evidence.rejected(evidence.excess(probes, finding), pattern, faults)

    def _confused(self, source: int) -> NDArray[np.int64]:
        """Rows of (expected range, given range, count), largest first."""
        matrix = self.summary.confusions
        span = slice(matrix.indptr[source], matrix.indptr[source + 1])
        pairs = np.divmod(matrix.indices[span], len(self.electorate.probes.task.ranges))
        return np.column_stack([*pairs, matrix.data[span]])[
            np.argsort(-matrix.data[span], kind="stable")
        ]

    def _confusions(self, source: int) -> tuple[Confusion, ...]:
        ranges, counts = self.electorate.probes.task.ranges, self._confused(source).tolist()
        return tuple(Confusion(ranges[a], ranges[b], n) for a, b, n in counts[:MOST_CONFUSIONS])

    @cached_property
    def _examples(self) -> dict[int, list[Example]]:
        table, decode = self.summary.examples, self.electorate.probes.task.decode
        table = table[(self.vote.rejected | self._different)[table["source"]]]
        labels = (decode(table[name].to_numpy()) for name in ("given", "expected"))
        examples = defaultdict(list)
        for source, *example in zip(table["source"], table["row"], *labels, strict=True):
            examples[source].append(Example(*example))
        return examples

    def _positions(self) -> NDArray[np.float64]:
        """The two main directions in which the sources' labels depart from the rule."""
        baseline, probes = self.vote.baseline, self.electorate.probes
        shown = slice(0, probes.column_starts[min(8, len(probes.column_starts) - 1)])
        sums, usual = self.summary.tally.sums[:, :, shown], baseline.bins[:, shown]
        departures = sums[MISSES] - sums[ROWS] * usual[MISSES] / (usual[ROWS] + 1e-9)
        departures /= sums[ROWS, :, :1] + 10  # small sources stay near the middle
        left, strengths, _ = randomized_svd(departures, 2, n_iter=2, random_state=0)
        return np.pad(left * strengths, [(0, 0), (0, 2 - len(strengths))]).round(4)
