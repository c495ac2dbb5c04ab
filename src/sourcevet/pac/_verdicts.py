"""Say what Algorithm 1 found, in the result object that both filters share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from sourcevet._result import VERDICTS, Audit, Confusion, Example, Finding, SourceAudit, Verdict
from sourcevet._table.rows import Rows
from sourcevet._wording import count
from sourcevet.pac._hypotheses import HypothesisClass, Rule
from sourcevet.pac._sample import Sample
from sourcevet.pac._selection import Selection
from sourcevet.pac._stumps import Stumps

MOST_EXAMPLES = 10


@dataclass(frozen=True, eq=False)
class Findings:
    """A selection with a majority, judged by Algorithm 2's `rule`. `rows` includes the unusable."""

    rows: Rows
    sample: Sample
    hypotheses: HypothesisClass
    selection: Selection
    rule: Rule

    def audit(self) -> Audit:
        places, votes = _map(self.selection), self.selection.votes
        found = [self._source(each, votes[each], place) for each, place in enumerate(places)]
        keep = self.rows.usable.copy()
        keep[self._row_numbers] = self._passed[self.sample.source]
        return Audit(
            sources=tuple(sorted(found, key=lambda s: (VERDICTS.index(s.verdict), s.quality))),
            typical_quality=self._typical,
            limits=self._limits(),
            findings=(*self._notes(found), *_caveats(self.rows, self.sample, self.hypotheses)),
            keep=keep,
            weights=keep.astype(float),
            **_setting(self.rows, self.sample, self.hypotheses, self.selection),
        )

    @cached_property
    def _passed(self) -> NDArray[np.bool_]:
        return self.selection.passed

    @cached_property
    def _row_numbers(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.rows.usable)

    @cached_property
    def _quality(self) -> NDArray[np.float64]:
        return 1 - self.sample.means(self.hypotheses.losses(self.rule, self.sample))

    @cached_property
    def _typical(self) -> float:
        return float(self._quality[self._passed].mean())

    @cached_property
    def _reach(self) -> float:
        """How far the rule's risk would move if every label of a source were wrong."""
        if not self.hypotheses.counts_errors:
            return self._typical
        return abs(self._typical - (1 - self._typical) / max(1, len(self.sample.classes) - 1))

    def _source(self, source: int, votes: int, place: tuple[float, float]) -> SourceAudit:
        tolerance, rows = float(self.selection.tolerances[source]), int(self.sample.sizes[source])
        detectable = tolerance / self._reach if tolerance < self._reach else None
        others = count(len(self.sample.ids) - 1, "other source")
        verdict: Verdict
        if not self._passed[source]:
            verdict = "rejected"
            evidence = (
                f"Agrees with {votes:,} of {others} and needs {self.selection.votes_needed:,}"
                f"{self._contrast(source)}."
            )
        elif detectable is None:
            verdict = "unchecked"
            evidence = (
                f"With {count(rows, 'row')} the threshold is {tolerance:.2f}, too wide for even "
                "wholly wrong labels to show."
            )
        else:
            verdict = "trusted"
            evidence = f"Agrees with {votes:,} of {others}, at a threshold of {tolerance:.2f}."
        quality, radius = float(self._quality[source]), float(self.selection.radii[source])
        return SourceAudit(
            self.sample.ids[source],
            rows,
            verdict,
            quality,
            max(0.0, quality - radius),
            min(1.0, quality + radius),
            evidence,
            detectable,
            position=place,
            **(self._errors(source) if verdict == "rejected" else {}),
        )

    def _contrast(self, source: int) -> str:
        """What sets a rejected source apart from the middle one of those that outvoted it."""
        apart, radii = self.selection.discrepancies[source], self.selection.radii
        against = np.flatnonzero((apart > radii[source] + radii) & self._passed)
        other = against[np.argsort(apart[against], kind="stable")[len(against) // 2]]
        chance = f"where chance explains a gap of {100 * (radii[source] + radii[other]):.1f} points"
        if not self.hypotheses.exact:
            return f": a fitted model's error rates lie {100 * apart[other]:.1f} apart, {chance}"
        pair = self.sample.only([other, source])
        rule, _ = self.hypotheses.witness(pair)
        theirs, own = pair.means(self.hypotheses.losses(rule, pair))
        measure = "is wrong on" if self.hypotheses.counts_errors else "has a mean loss of"
        return (
            f": the rule [{rule}] {measure} {own:.1%} of its rows and {theirs:.1%} of a kept "
            f"source's, {chance}"
        )

    def _errors(self, source: int) -> dict[str, Any]:
        if not self.hypotheses.counts_errors:
            return {}
        own = self.sample.only([source])
        pairs = list(zip(self.rule.predict(own.X).tolist(), own.rows.y.tolist(), strict=True))
        numbers = self._row_numbers[self.sample.positions[source]].tolist()
        wrong = [at for at, (expected, given) in enumerate(pairs) if expected != given]
        commonest = Counter(pairs[at] for at in wrong).most_common(MOST_EXAMPLES)
        return {
            "confusions": tuple(Confusion(*pair, rows) for pair, rows in commonest),
            "examples": tuple(
                Example(numbers[at], *pairs[at][::-1]) for at in wrong[:MOST_EXAMPLES]
            ),
        }

    def _limits(self) -> tuple[tuple[int, float], ...]:
        rate, sizes = self.hypotheses.rate(self.sample), self.sample.sizes
        log_delta = log(self.selection.delta) - log(2 * len(sizes))
        floor = self._typical - float(np.median(self.selection.radii))
        grid = np.unique(np.geomspace(max(1, sizes.min() // 2), 2 * sizes.max(), 40).astype(int))
        return tuple((n, max(0.0, floor - rate.deviation(n, n, log_delta))) for n in grid.tolist())

    def _notes(self, found: list[SourceAudit]) -> Iterator[Finding]:
        yield Finding("exact_rule", remark=str(self.rule))
        numbers = {"threshold": float(self.selection.tolerances.min()), "reach": self._reach}
        if not self.selection.could_reject:
            yield Finding("exact_cannot_reject", numbers=numbers)
        elif all(each.verdict == "unchecked" for each in found):
            yield Finding("exact_cannot_see_labels", numbers=numbers)
        kept = np.flatnonzero(self._passed)
        clashing = kept[~self.selection.agrees[np.ix_(kept, kept)].all(axis=1)]
        if len(clashing):
            yield Finding(
                "exact_kept_disagree", sources=tuple(self.sample.ids[i] for i in clashing)
            )


def camps_audit(
    rows: Rows, sample: Sample, hypotheses: HypothesisClass, selection: Selection
) -> Audit:
    """The groups within which every pair agrees. Quality is the share of others that agree."""
    strain = selection.discrepancies / selection.thresholds
    camp = fcluster(linkage(squareform(strain, checks=False), "complete"), 1, "distance")
    camps = [np.flatnonzero(camp == each) for each, _ in Counter(camp.tolist()).most_common()]
    others, found = len(camp) - 1, []
    for source, (votes, place) in enumerate(zip(selection.votes, _map(selection), strict=True)):
        share, size = float(votes / others), int(sample.sizes[source])
        evidence = f"Agrees with {votes:,} of {count(others, 'other source')}; no majority agrees."
        found.append(
            SourceAudit(
                sample.ids[source], size, "unchecked", share, share, share, evidence, position=place
            )
        )
    notes = [Finding("exact_no_rule")]
    if hypotheses.exact:
        furthest = np.unravel_index(strain.argmax(), strain.shape)
        rule, gap = hypotheses.witness(sample.only(furthest))
        pair = tuple(sample.ids[each] for each in furthest)
        notes.append(Finding("exact_widest_gap", 0, {"gap": gap}, sources=pair, remark=str(rule)))
    return Audit(
        sources=tuple(sorted(found, key=lambda each: each.quality)),
        camps=tuple(tuple(sample.ids[each] for each in members) for members in camps),
        findings=(*notes, *_caveats(rows, sample, hypotheses)),
        keep=np.zeros(len(rows), dtype=bool),
        **_setting(rows, sample, hypotheses, selection),
    )


def _setting(
    rows: Rows, sample: Sample, hypotheses: HypothesisClass, selection: Selection
) -> dict[str, Any]:
    named = hypotheses.counts_errors or not all(isinstance(c, float | int) for c in sample.classes)
    classes = list(sample.classes) if named else []
    with suppress(TypeError):  # names of mixed types have no order
        classes = sorted(classes)
    return {
        "method": "exact",
        "task": "classification" if named else "regression",
        "task_reason": "the exact filter takes each label as a class"
        if named
        else "the labels are numbers, under a loss that was given",
        "delta": selection.delta,
        "classes": tuple(classes),
        "columns": dict(sample.kinds),
        "missing_labels": int(rows.y.isna().sum()),
        "missing_sources": int(rows.sources.isna().sum()),
    }


def _caveats(rows: Rows, sample: Sample, hypotheses: HypothesisClass) -> Iterator[Finding]:
    for kind, column in (("no_label", rows.y), ("no_source", rows.sources)):
        if missing := int(column.isna().sum()):
            yield Finding(kind, missing)
    yield Finding("exact_one_population")
    if not hypotheses.exact:
        yield Finding("exact_approximate")
    if isinstance(hypotheses, Stumps):  # the user's own rules read what they like
        yield from sample.schema.findings
        if texts := tuple(name for name, kind in sample.kinds.items() if kind == "text"):
            yield Finding("exact_text_unused", columns=texts)


def _map(selection: Selection) -> list[tuple[float, float]]:
    """Classical scaling of the discrepancies to two dimensions."""
    squares = selection.discrepancies**2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    places = vectors[:, :-3:-1] * np.sqrt(np.maximum(0, values[:-3:-1]))
    return [(x, y) for x, y in places.tolist()]
