"""The one result object, which feeds the terminal, JSON, the report and the estimators."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._wording import count, listing, shorten

FORMAT = 1

Verdict = Literal["rejected", "different", "unchecked", "trusted"]
VERDICTS: tuple[Verdict, ...] = ("rejected", "different", "unchecked", "trusted")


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


@dataclass(frozen=True, slots=True)
class SourceAudit:
    """What was found about one source.

    `quality` lies in [0, 1] and is the source's agreement with the majority's rule, between
    `quality_low` and `quality_high` at confidence 1 - delta. `evidence` is one sentence, and never
    names another source. `detectable` is about the smallest share of wrong labels that would have
    got a source of this size rejected, and None where no share would. `columns` are those in which
    it differs. `position` places it on a map on which sources that label alike lie close together.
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


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The verdict on every source, worst first, and what it rests on.

    Attributes
    ----------
    sources
        One `SourceAudit` for each source. `audit[source]` looks one up.
    keep
        One boolean a row: False for a rejected source, a missing label or a missing source id.
        Lazy for Dask input, and None in an audit read from JSON.
    consensus
        With `items`: one row for each kept item, indexed by item, with its quality-weighted
        `label`, the `confidence` in it and the number of `answers`. Otherwise None.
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
    notes
        Sentences about the audit as a whole. They may name sources.
    """

    sources: tuple[SourceAudit, ...]
    method: Literal["default", "exact"]
    task: Literal["classification", "regression"]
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
    notes: tuple[str, ...] = ()
    keep: Any = None
    consensus: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.keep, np.ndarray):
            self.keep.setflags(write=False)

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
        return self._by_source[source]

    def __contains__(self, source: Hashable) -> bool:
        return source in self._by_source

    def to_frame(self) -> pd.DataFrame:
        """One row a source, worst first, indexed by source."""
        names = ["rows", "verdict", "quality", "quality_low", "quality_high", "detectable"]
        return pd.DataFrame(
            {name: [getattr(s, name) for s in self.sources] for name in [*names, "evidence"]},
            index=pd.Index([s.source for s in self.sources], name="source", tupleize_cols=False),
        ).astype({"detectable": float})

    def to_dict(self) -> dict[str, Any]:
        """Everything but `keep` and `consensus`, which grow with the rows, as JSON's types."""
        body = {name: _plain(getattr(self, name)) for name in _STORED}
        return {"format": FORMAT, "conclusion": self.conclusion, **body}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Audit:
        try:
            if stored["format"] > FORMAT:
                raise InputError(
                    f"This audit has format {stored['format']}, and this sourcevet reads up to "
                    f"{FORMAT}. Upgrade sourcevet."
                )
            body = {name: _frozen(stored[name]) for name in _STORED}
            body["sources"] = tuple(map(_source_from, stored["sources"]))
            return cls(**body)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"This is not a whole sourcevet audit ({error!r}).") from None

    @classmethod
    def from_json(cls, text: str | bytes) -> Audit:
        try:
            return cls.from_dict(json.loads(text))
        except json.JSONDecodeError as error:
            raise InputError(f"This is not a sourcevet audit: it is not JSON ({error}).") from None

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

    def _repr_html_(self) -> str:
        from sourcevet.report import inline

        return inline(self)


_STORED = [f.name for f in fields(Audit) if f.name not in ("keep", "consensus")]


def _plain(value: Any) -> Any:
    """The value in JSON's types. Ids of other types, such as dates, become their text."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return float(value) if np.isfinite(value) else str(value)
        case np.generic():
            return _plain(value.item())
        case SourceAudit():
            return {name: _plain(getattr(value, name)) for name in value.__slots__}
        case Confusion() | Example():
            return _plain(value._asdict())
        case Mapping():
            return {name: _plain(each) for name, each in value.items()}
        case tuple() | list():
            return [_plain(each) for each in value]
    return str(value)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _source_from(stored: Mapping[str, Any]) -> SourceAudit:
    values = {name: _frozen(value) for name, value in stored.items()}
    values["confusions"] = tuple(Confusion(**each) for each in stored["confusions"])
    values["examples"] = tuple(Example(**each) for each in stored["examples"])
    return SourceAudit(**values)
