"""What each test of the gate is given, and what it gives."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._result import Finding
from sourcevet._vet.faults import FEWEST_VALUES

Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Beyond the largest sources of a delivery, cells are checked only with all the others'.
MOST_PARTS = 50
# The source of all rows where none are given, and of new rows in which it is blank.
UNNAMED, BLANK = "(one source)", "(no source)"


class Reason(NamedTuple):
    """A finding, and the `rows` that show it, the plainest first. Labels have `expected` ones."""

    finding: Finding
    rows: Positions
    expected: tuple[Any, ...] = ()

    @property
    def stops(self) -> bool:
        return self.finding.action != "none"

    @classmethod
    def of(cls, kind: str, rows: Positions, then: float, now: float, **where: Any) -> Reason:
        numbers = {"then": then, "now": now, **where.pop("numbers", {})}
        rounded = {name: float(f"{value:.4g}") for name, value in numbers.items()}
        return cls(Finding(kind, len(rows), rounded, **where), rows)


class Part(NamedTuple):
    """The rows `at` some places in a delivery: those of one source, or with no `sources` all."""

    sources: tuple[Hashable, ...]
    at: Positions


def parts_of(sources: pd.Series) -> list[Part]:
    """The whole delivery and, where it has several, each source that is large enough to tell."""
    codes, names = pd.factorize(sources)
    sizes, parts = np.bincount(codes), [Part((), np.arange(len(codes)))]
    for code in np.argsort(-sizes, kind="stable")[: MOST_PARTS * (len(names) > 1)]:
        if sizes[code] >= FEWEST_VALUES:
            parts.append(Part(tuple(names[[code]].tolist()), np.flatnonzero(codes == code)))
    return parts


def once_each(found: Iterable[tuple[Part, Reason]]) -> Iterator[Reason]:
    """A fault that several parts show is told once, with the sources that show it."""
    alike: dict[Hashable, list[tuple[Part, Reason]]] = {}
    for part, reason in found:
        alike.setdefault(reason.finding.columns or reason.finding.kind, []).append((part, reason))
    for pairs in alike.values():
        own = [(part, reason) for part, reason in pairs if part.sources]
        whole = [reason for part, reason in pairs if not part.sources]
        if whole and len(own) != 1:
            own = [(Part(tuple(part.sources[0] for part, _ in own), whole[0].rows), whole[0])]
        for part, reason in own:
            yield reason._replace(finding=replace(reason.finding, sources=part.sources))
