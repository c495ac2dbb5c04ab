"""Where the marks of the funnel plot go.

Places are shares of the plot, from its top left. The templates turn them into SVG percentages, so
a chart stretches to any screen while its text and marks keep their size.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from os.path import commonprefix
from string import ascii_letters, digits
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sourcevet._result import VERDICTS, Audit, SourceAudit
from sourcevet._wording import shorten
from sourcevet.report._numbers import known

# Past this many sources, those of one verdict in one cell of a grid share a mark.
CROWD, GRID = 500, 48
MOST_NAMES, NAME_WIDTH = 8, 16
# The room that a name needs, as shares of a phone's plot, which is the smallest.
LETTER, LINE, GAP = 0.033, 0.055, 0.04


class Mark(NamedTuple):
    """`found` is the worst of the `sources` that the mark stands for."""

    x: float
    y: float
    found: SourceAudit
    sources: int


class Name(NamedTuple):
    x: float
    y: float
    text: str
    side: str
    source: Hashable


class Tick(NamedTuple):
    at: float
    text: str


class Funnel(NamedTuple):
    """`marks` are in drawing order, with the rejected on top. If `merged`, some are shared."""

    marks: list[Mark]
    names: list[Name]
    merged: bool
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    typical: float | None
    limit: list[tuple[float, float]]


def funnel(audit: Audit) -> Funnel | None:
    """Quality against rows, on a logarithmic axis."""
    sources = [found for found in audit.sources if known(found.quality)]
    if not sources:
        return None
    sizes = np.log10([max(1, found.rows) for found in sources])
    quality = np.array([found.quality for found in sources])
    left, right = sizes.min() - 0.25, sizes.max() + 0.16
    limits = np.array(sorted(audit.limits), dtype=float).reshape(-1, 2)
    limits = limits[np.isfinite(limits[:, 1]) & (limits[:, 0] > 0)]

    def across(log_rows: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(log_rows) - left) / (right - left)

    def down(quality: ArrayLike) -> NDArray[np.float64]:
        return 1 - np.asarray(quality, dtype=float)

    curve = np.column_stack([across(np.log10(limits[:, 0])), down(limits[:, 1])])
    marks = _marks(sources, across(sizes), down(quality))
    return Funnel(
        sorted(marks, key=lambda mark: -VERDICTS.index(mark.found.verdict)),
        _place(_own_names(sources), marks),
        len(marks) < len(sources),
        [Tick(float(across(np.log10(n))), _compact(n)) for n in _round_sizes(left, right)],
        [Tick(float(down(q)), f"{q:.1f}") for q in np.linspace(0, 1, 6)],
        None if audit.typical_quality is None else float(down(audit.typical_quality)),
        [(x, y) for x, y in curve.round(4).tolist()],
    )


def _own_names(sources: Sequence[SourceAudit]) -> dict[Hashable, str]:
    """All of a few sources, or else all of a few flagged ones, or else the worst rejected."""
    for verdicts in (VERDICTS, ("rejected", "lapsed", "different"), ("rejected", "lapsed")):
        named = [found for found in sources if found.verdict in verdicts]
        if len(named) <= MOST_NAMES:
            break
    # Files often start alike, as in "delivery_2024_acme", and the rest tells them apart.
    start = commonprefix([str(found.source) for found in sources])  # noqa: RUF071 - names, not paths
    start = start.rstrip(ascii_letters + digits)
    return {found.source: _cut(str(found.source), start) for found in named[:MOST_NAMES]}


def _cut(name: str, shared_start: str) -> str:
    if len(name) > NAME_WIDTH and 3 < len(shared_start) < len(name):
        name = "..." + name.removeprefix(shared_start)
    return shorten(name, NAME_WIDTH)


def _marks(sources: Sequence[SourceAudit], x: NDArray, y: NDArray) -> list[Mark]:
    cells = defaultdict(list)
    for n, found in enumerate(sources):
        cell = (int(x[n] * GRID), int(y[n] * GRID)) if len(sources) > CROWD else n
        cells[found.verdict, cell].append(n)
    return [Mark(x[ns[0]], y[ns[0]], sources[ns[0]], len(ns)) for ns in cells.values()]


def _place(names: Mapping[Hashable, str], marks: list[Mark]) -> list[Name]:
    """Put each name on a free side of its mark. Leave it out where none is free."""
    taken = [(mark.x, mark.x, mark.y) for mark in marks]
    placed: dict[str, Name] = {}
    for mark, side in product(marks, ("right", "left", "above", "below")):
        text = names.get(mark.found.source)
        if text is None or text in placed:
            continue
        width = LETTER * len(text) + GAP
        start, stop, y = {
            "right": (mark.x, mark.x + width, mark.y),
            "left": (mark.x - width, mark.x, mark.y),
            "above": (mark.x - width / 2, mark.x + width / 2, mark.y - LINE),
            "below": (mark.x - width / 2, mark.x + width / 2, mark.y + LINE),
        }[side]
        covers = (a < stop and start < b and abs(y - at) < 0.6 * LINE for a, b, at in taken)
        if start >= -0.03 and stop <= 1.03 and 0 <= y <= 1 and not any(covers):
            placed[text] = Name(mark.x, mark.y, text, side, mark.found.source)
            taken += [(start, stop, y + shift) for shift in (-0.4 * LINE, 0.4 * LINE)]
    return list(placed.values())


def _round_sizes(left: float, right: float) -> list[int]:
    """Round numbers of rows between two powers of ten: as many as a phone has room for."""
    steps = (1, 2, 5) if right - left < 2 else (1, 3) if right - left < 3.5 else (1,)
    sizes = (step * 10**power for power in range(int(right) + 1) for step in steps)
    within = [size for size in sizes if left <= math.log10(size) <= right]
    return within[:: 1 + len(within) // 8]


def _compact(size: int) -> str:
    for unit, letter in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if size >= unit:
            return f"{size // unit}{letter}"
    return str(size)
