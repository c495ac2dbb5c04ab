"""What the report says about the audit as a whole."""

from __future__ import annotations

import math
from collections import defaultdict
from statistics import median_high
from typing import NamedTuple

import numpy as np

from sourcevet._result import VERDICTS, Audit, SourceAudit, Verdict


class Basis(NamedTuple):
    """All that a source's own page may know of the audit around it.

    `middle` holds the quality of the middle half of the sources, where they are many enough for
    that to tell of none in particular.
    """

    method: str
    delta: float
    typical_quality: float | None
    middle: list[float] | None
    has_majority: bool
    label: str | None

    @classmethod
    def of(cls, audit: Audit, label: str | None) -> Basis:
        every = np.array([found.quality for found in audit.sources], dtype=float)
        known = every[np.isfinite(every)]
        middle = np.quantile(known, [0.25, 0.75]).tolist() if len(known) >= 8 else None
        return cls(audit.method, audit.delta, audit.typical_quality, middle, not audit.camps, label)


class Tally(NamedTuple):
    sources: int
    rows: int


class Band(NamedTuple):
    """Sources of about one size.

    `detectable` is their median smallest share of wrong labels that would have shown: None where
    for the median source no share would. `blind` counts those for which no share would.
    """

    fewest_rows: int
    most_rows: int
    sources: int
    detectable: float | None
    blind: int


def tallies(audit: Audit) -> dict[Verdict, Tally]:
    sizes = {v: [found.rows for found in audit.sources if found.verdict == v] for v in VERDICTS}
    return {verdict: Tally(len(rows), sum(rows)) for verdict, rows in sizes.items() if rows}


def size_bands(audit: Audit) -> list[Band]:
    """The kept sources, two bands to each power of ten. Empty where the audit gives no estimate."""
    kept = [found for found in audit.sources if found.verdict != "rejected"]
    unestimated = all(found.detectable is None for found in audit.sources)
    if unestimated and any(found.verdict != "unchecked" for found in audit.sources):
        return []
    groups = defaultdict(list)
    for found in kept:
        digits = str(found.rows)
        groups[len(digits), digits[0] >= "3"].append(found)
    return [_band(groups[size]) for size in sorted(groups)]


def _band(sources: list[SourceAudit]) -> Band:
    rows = [found.rows for found in sources]
    shares = [math.inf if found.detectable is None else found.detectable for found in sources]
    middle = median_high(shares)
    detectable = middle if math.isfinite(middle) else None
    return Band(min(rows), max(rows), len(sources), detectable, shares.count(math.inf))
