"""The one result object, which feeds the terminal, JSON, the report and the estimators."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from sourcevet._notebook import ShownAsHtml
from sourcevet._result import stored
from sourcevet._result.agreement import Agreement
from sourcevet._result.finding import Finding
from sourcevet._wording import count, did_you_mean, listing, shorten

Verdict = Literal["rejected", "lapsed", "different", "unchecked", "trusted"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


class Confusion(NamedTuple):
    """On `rows` rows where the majority's rule gives `expected`, the source gave `given`."""

    expected: Any
    given: Any
    rows: int


class Example(NamedTuple):
    """A row worth checking. `row` is its position in the audited table, from 0."""

    row: int
    given: Any
    expected: Any


class Stretch(NamedTuple):
    """A source's `quality` on its `rows` rows from `start` to `end`."""

    start: Any
    end: Any
    rows: int
    quality: float


class Dispute(NamedTuple):
    """An item with its consensus `label`, and how many sources gave each of its `answers`."""

    item: Any
    label: Any
    confidence: float
    answers: tuple[tuple[Any, int], ...]


@dataclass(frozen=True, slots=True)
class SourceAudit:
    """What was found about one source.

    `quality` lies in [0, 1] and is the source's agreement with the majority's rule, between
    `quality_low` and `quality_high` at confidence 1 - delta. `evidence` is one sentence, and never
    names another source. `detectable` is about the smallest share of wrong labels that would have
    got a source of this size rejected, and None where no share would. `columns` are those in which
    it differs. `position` places it on the exact filter's map of discrepancies.

    `findings` hold the evidence as values, the weightiest first. `weight` is the mean training
    weight of its rows, and accuses nobody. `gold_score` is its share right of `gold_rows` known
    answers. With amounts, `offset` and `scatter` are the mean and the spread of its errors.
    `seconds` is its median time for an answer, and `skipped` the share of items that it skipped.
    """

    source: Hashable
    rows: int
    verdict: Verdict
    quality: float
    quality_low: float
    quality_high: float
    evidence: str
    detectable: float | None = None
    columns: tuple[str, ...] = ()
    position: tuple[float, float] | None = None
    confusions: tuple[Confusion, ...] = ()
    examples: tuple[Example, ...] = ()
    findings: tuple[Finding, ...] = ()
    weight: float | None = None
    gold_rows: int = 0
    gold_score: float | None = None
    offset: float | None = None
    scatter: float | None = None
    seconds: float | None = None
    skipped: float | None = None
    timeline: tuple[Stretch, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Audit(ShownAsHtml):
    """The verdict on every source, worst first, and what it rests on.

    Attributes
    ----------
    sources
        One `SourceAudit` for each source. `audit[source]` looks one up.
    keep
        One boolean a row: False for a rejected source, a missing label or a missing source id.
        Lazy for Dask input, and None in an audit read from JSON, as are the next three.
    weights
        Each row's training weight, from 0 to 1. It is 0 wherever `keep` is False.
    doubt, expected
        For each row, the chance that its label is wrong, and the likeliest right one.
    consensus
        With `items`: one row for each kept item, indexed by item, with its quality-weighted
        `label`, the `confidence` in it and the number of `answers`. Otherwise None.
    probabilities
        With `items`: for the same items, the chance of each class, grade or tag. Otherwise None.
    method, task, task_reason, delta, classes, columns
        Which filter ran, on what task and why, and the kind that each column was read as.
    typical_quality, limits
        The majority's quality, and (rows, quality) points of the curve below which a source like
        the majority is rejected on its overall agreement alone.
    trusted
        The sources that were named as good. They set the rule, in place of the majority.
    camps
        Empty, unless no majority agrees: then the groups of sources that agree among themselves.
    copies
        Groups of sources whose rows are copies of each other.
    missing_labels, missing_sources
        How many rows had no label, or no source id.
    agreement, disputed
        With `items`: how well the sources agree, and the items on which they agree least.
    findings
        What was found about the table as a whole. They may name sources.
    """

    sources: tuple[SourceAudit, ...]
    method: Literal["default", "exact"]
    task: str
    task_reason: str
    delta: float
    classes: tuple[Any, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    typical_quality: float | None = None
    limits: tuple[tuple[int, float], ...] = ()
    trusted: tuple[Hashable, ...] = ()
    camps: tuple[tuple[Hashable, ...], ...] = ()
    copies: tuple[tuple[Hashable, ...], ...] = ()
    missing_labels: int = 0
    missing_sources: int = 0
    findings: tuple[Finding, ...] = ()
    agreement: Agreement | None = None
    disputed: tuple[Dispute, ...] = ()
    keep: Any = None
    weights: Any = None
    doubt: Any = None
    expected: Any = None
    consensus: Any = None
    probabilities: Any = None

    def __post_init__(self) -> None:
        for name in _BY_ROW:
            if isinstance(values := getattr(self, name), np.ndarray):
                values.setflags(write=False)

    def noting(self, *findings: Finding) -> Audit:
        """A copy with further findings about the table."""
        return replace(self, findings=(*self.findings, *findings))

    @property
    def notes(self) -> tuple[str, ...]:
        """The `findings` as sentences."""
        return tuple(f"{found.text} {found.advice}".strip() for found in self.findings)

    @property
    def lapsed(self) -> list[Hashable]:
        """The ids of the sources that are good but for some periods."""
        return [found.source for found in self.sources if found.verdict == "lapsed"]

    @property
    def rejected(self) -> list[Hashable]:
        """The ids of the rejected sources, as they were given, worst first."""
        return [found.source for found in self.sources if found.verdict == "rejected"]

    @property
    def rows(self) -> int:
        """How many rows were audited: those with a label and a source."""
        return sum(found.rows for found in self.sources)

    @property
    def conclusion(self) -> str:
        """The result in a sentence or two."""
        total = count(len(self.sources), "source")
        if self.camps:
            camps = "; ".join(f"[{listing(camp)}]" for camp in self.camps[:6])
            cure = "Name a source that you know to be good (trusted= or --trust), and run again."
            if self.method == "exact":
                cure = "The exact filter needs sources of one population. Try the default filter."
            split = f"No majority of the {total} agrees, so no rows are kept."
            return f"{split} The camps are: {camps}. {cure}"
        tally = Counter(found.verdict for found in self.sources)
        others = ", ".join(f"{tally[v]:,} {v}" for v in reversed(VERDICTS[1:]) if tally[v])
        if not tally["rejected"]:
            return f"None of the {total} is rejected: {others}."
        dropped = sum(found.rows for found in self.sources if found.verdict == "rejected")
        return (
            f"Rejected {tally['rejected']:,} of {total}, with {dropped:,} of {self.rows:,} rows "
            f"({dropped / self.rows:.0%}). Kept: {others or 'none'}."
        )

    @cached_property
    def _by_source(self) -> dict[Hashable, SourceAudit]:
        return {found.source: found for found in self.sources}

    def __getitem__(self, source: Hashable) -> SourceAudit:
        if source not in self:
            hint = did_you_mean(str(source), list(map(str, self._by_source)))
            raise KeyError(f"There is no source {source!r}.{hint}")
        return self._by_source[source]

    def __contains__(self, source: Hashable) -> bool:
        return source in self._by_source

    def to_frame(self) -> pd.DataFrame:
        """One row a source, worst first, indexed by source."""
        names = ["rows", "verdict", "quality", "quality_low", "quality_high", "detectable"]
        names += ["evidence", "weight"]  # new columns go last, so that positions stay
        return pd.DataFrame(
            {name: [getattr(s, name) for s in self.sources] for name in names},
            index=pd.Index([s.source for s in self.sources], name="source", tupleize_cols=False),
        ).astype({"detectable": float, "weight": float})

    def to_dict(self) -> dict[str, Any]:
        """Everything that does not grow with the rows, as JSON's types."""
        body = {
            name: stored.plain(getattr(self, name)) for name in ("conclusion", "notes", *_STORED)
        }
        return {"format": stored.FORMAT, **body}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> Audit:
        with stored.reading(given, "audit"):
            given = stored.upgraded(given)
            body = {name: stored.frozen(given[name]) for name in _STORED}
            body["sources"] = tuple(map(_source_from, given["sources"]))
            body["findings"] = tuple(map(stored.finding_from, given["findings"]))
            body["agreement"] = given["agreement"] and stored.agreement_from(given["agreement"])
            body["disputed"] = tuple(Dispute(**stored.values_of(e)) for e in given["disputed"])
            return cls(**body)

    @classmethod
    def from_json(cls, text: str | bytes) -> Audit:
        return cls.from_dict(stored.parsed(text, "audit"))

    def __repr__(self) -> str:
        shown = self.sources[:12]
        width = max(len(shorten(found.source, 24)) for found in shown)
        lines = [
            f"  {shorten(s.source, 24):<{width}}  {s.verdict:<9}  quality {s.quality:.2f}  "
            f"{count(s.rows, 'row')}. {s.evidence}"
            for s in shown
        ]
        if len(self.sources) > len(shown):
            lines.append(f"  ... and {len(self.sources) - len(shown):,} more: see .to_frame()")
        head = f"Audit ({self.task}): {self.conclusion}"
        return "\n".join([head, *lines, *(f"Note: {note}" for note in self.notes)])


_BY_ROW = ("keep", "weights", "doubt", "expected")
_BY_ITEM = ("consensus", "probabilities")
_STORED = [each.name for each in fields(Audit) if each.name not in (*_BY_ROW, *_BY_ITEM)]


def _source_from(given: Mapping[str, Any]) -> SourceAudit:
    values = stored.values_of(given)
    for name, shape in (("confusions", Confusion), ("examples", Example), ("timeline", Stretch)):
        values[name] = tuple(shape(**stored.values_of(each)) for each in given[name])
    values["findings"] = tuple(map(stored.finding_from, given["findings"]))
    return SourceAudit(**values)
