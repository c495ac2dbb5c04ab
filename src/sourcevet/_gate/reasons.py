"""What each test of the gate gives, and how a fault that several parts show is told once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._columns.shares import FULL_VOTE
from sourcevet._result import Example, Finding
from sourcevet._vet.describe.labels import finding
from sourcevet._vet.describe.row_sets import MOST_EXAMPLES

Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Beyond the largest sources of a delivery, blanks and repeats are checked only in the whole.
MOST_PARTS = 50
# The source of all rows where none are given, and of new rows in which it is blank.
UNNAMED, BLANK = "(one source)", "(no source)"
_OF_LABELS = {"inverted", "guessing", "renamed", "noisy", "shifted", "lean", "confusion", "region"}
_OF_LABELS |= {"misses", "invents"}


class Reason(NamedTuple):
    """A finding, and rows that show it."""

    finding: Finding
    examples: tuple[Example, ...] = ()

    @property
    def stops(self) -> bool:
        return self.finding.action != "none"

    @property
    def of_labels(self) -> bool:
        kind = self.finding.kind
        return kind in _OF_LABELS or (kind == "unit" and not self.finding.columns)

    @classmethod
    def of(cls, kind: str, rows: Positions, then: float, now: float, **where: Any) -> Reason:
        numbers = {"then": then, "now": now, **where.pop("numbers", {})}
        examples = tuple(Example(row, None, None) for row in rows[:MOST_EXAMPLES].tolist())
        return cls(finding(kind, len(rows), numbers, **where), examples)


class Part(NamedTuple):
    """The rows `at` some places in a delivery: those of one source, or with no `sources` all."""

    sources: tuple[Hashable, ...]
    at: Positions


def parts_of(sources: pd.Series) -> list[Part]:
    """The whole delivery and, where it has several, each source that is large enough to tell."""
    codes, names = pd.factorize(sources)
    sizes, parts = np.bincount(codes), [Part((), np.arange(len(codes)))]
    for code in np.argsort(-sizes, kind="stable")[: MOST_PARTS * (len(names) > 1)]:
        if sizes[code] >= FULL_VOTE:
            parts.append(Part(tuple(names[[code]].tolist()), np.flatnonzero(codes == code)))
    return parts


def once_each(reasons: Iterable[Reason]) -> Iterator[Reason]:
    """One source's fault may show in the whole as a milder one, and the whole's in each source."""
    alike: dict[Hashable, list[Reason]] = {}
    for each in reasons:
        key = (
            "labels"
            if each.of_labels
            else (each.stops and each.finding.columns) or each.finding.kind
        )
        alike.setdefault(key, []).append(each)
    for found in alike.values():
        own = [each for each in found if each.finding.sources]
        whole = [each for each in found if not each.finding.sources]
        sources = tuple(dict.fromkeys(each.finding.sources[0] for each in own))
        if whole and len(sources) != 1:
            own = [each._replace(finding=replace(each.finding, sources=sources)) for each in whole]
        yield from own
