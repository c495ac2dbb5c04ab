"""Say when each lapse was and what went wrong in it, and whether a change reached everyone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sourcevet._result import Finding, Period, Region, Stretch
from sourcevet._rule.rule import Rule
from sourcevet._table.coding import Coded
from sourcevet._table.times import Slots
from sourcevet._vet.calendar import Calendar
from sourcevet._vet.constants import CLEAR, MATTERS
from sourcevet._vet.faults import Faults
from sourcevet._vet.judged import Judged
from sourcevet._vet.periods import Lapses, runs

MOST_STRETCHES, MOST_ROWS, MOST_PEERS = 16, 10_000, 200


def without_common(lapses: Lapses, slots: Slots) -> tuple[Lapses, list[Period]]:
    """A lapse that half of the sources at work then share is a change in the world."""
    cut, common = lapses.cut.copy(), []
    peers = np.arange(len(cut))[:: 1 + len(cut) // MOST_PEERS]
    gains = lapses.sums.bad[peers]
    for source in np.flatnonzero(lapses.sources).tolist():
        for span in runs(cut[source, :-1]):
            start, end = slots.first[source, span.start], slots.last[source, span.stop - 1]
            then = (slots.first[peers] >= start) & (slots.last[peers] <= end)
            then[peers == source] = False
            habit = lapses.sums.bad[source, span].sum(axis=0).argmax()
            shown = (gains[:, :, habit] * then).sum(axis=1)
            if (shown > 1).any() and 1 + (shown > 1).sum() >= (shown < -1).sum():
                cut[source, span] = False
                common.append(_period(lapses, slots, source, span))
    return lapses._replace(cut=cut), common


@dataclass(frozen=True)
class Chronicle:
    """`lapses` are of all rows, and `sample` shows what went wrong in them."""

    rule: Rule
    calendar: Calendar
    faults: Faults
    lapses: Lapses
    sample: Judged

    def of(self, source: int) -> Iterator[Finding]:
        for span in runs(self.lapses.cut[source, :-1]):
            sums = self.lapses.sums
            rows = sums.rows[source, span].sum()
            odd, stuck = sums.marks[source, span].sum(axis=0) / rows
            when = _period(self.lapses, self.calendar.slots, source, span)
            found = Finding("lapse", round(rows), period=when)
            if stuck > 0.75:
                name = self.faults.names[self.calendar.column[source]]
                region = Region(name, "is", float(self.calendar.value[source]))
                yield replace(found, kind="stuck_period", columns=(name,), region=region)
            elif odd > 1 / 3:
                named = [name for f in self.faults.findings.get(source, []) for name in f.columns]
                columns = tuple(named) or self.faults.odd.get(source, ())
                yield replace(
                    found, kind="odd_period", numbers={"share": _round(odd)}, columns=columns
                )
            else:
                yield self._in_labels(found, source, span)

    def _in_labels(self, found: Finding, source: int, span: slice) -> Finding:
        sums, task, judged = self.lapses.sums, self.rule.task, self.sample
        good = ~self.lapses.cut[source, :-1]
        share, usual = (
            1 - sums.credit[source, at].sum() / sums.rows[source, at].sum() for at in (span, good)
        )
        numbers = {"share": share, "usual": usual}
        assert judged.timing is not None
        slot = judged.timing.slot
        at = np.flatnonzero((judged.source == source) & (slot >= span.start) & (slot < span.stop))
        belief, target = judged.ruling.belief[:, at], judged.target[at]
        classes: tuple[Any, ...] = ()
        if len(at):
            numbers |= task.pattern(belief, target)
        opinion = task.opinion(belief, target)
        missed = zip(opinion.expected[opinion.miss], target[opinion.miss], strict=True)
        for pair, rows in Counter(missed).most_common(int(task.discrete)):
            if rows > (0.75 if task.outputs == 1 else 1 / 3) * opinion.miss.sum():
                classes = tuple(task.groups[label] for label in pair)
        rounded = {name: _round(value) for name, value in numbers.items()}
        return replace(found, numbers=rounded, classes=classes)

    def timelines(self) -> list[tuple[Stretch, ...]]:
        slots, sums = self.calendar.slots, self.lapses.sums
        size = max(1, sums.rows.shape[1] // MOST_STRETCHES)
        rows, credit = (e.reshape(len(e), -1, size).sum(axis=2) for e in (sums.rows, sums.credit))
        quality = (credit / np.maximum(rows, 1e-9)).astype(float).round(3).tolist()
        first, last = (
            slots.shown(slots.first[:, ::size]),
            slots.shown(slots.last[:, size - 1 :: size]),
        )
        each = zip(first, last, rows.round().astype(int).tolist(), quality, strict=True)
        return [tuple(Stretch(*s) for s in zip(*own, strict=True) if s[2]) for own in each]


def common_change(rule: Rule, rows: Coded, slots: Slots, seen: list[Period]) -> Iterator[Finding]:
    """The rule is given the time, so a change for everyone shows as its two ends' disagreeing."""
    if seen:
        yield Finding("common_change", period=sorted(seen, key=lambda p: p.start)[len(seen) // 2])
        return
    at = np.flatnonzero(~np.isnan(rows.time))
    at = at[np.argsort(rows.time[at], kind="stable")][:: 1 + len(at) // MOST_ROWS]
    if not len(at):
        return
    rows = rows.take(at)
    early, late = (
        rule.task.log_chances(
            rule.without_answers(replace(rows, time=0 * rows.time + end)), rows.target
        )[0]
        for end in np.quantile(rows.time, [MATTERS / 2, 1 - MATTERS / 2])
    )
    lead = np.append(0, np.cumsum(early - late))
    # Each end's rule must fit its own side clearly better, and by enough to matter.
    if min(lead.max(), lead.max() - lead[-1]) > CLEAR**2 + MATTERS**2 * len(at) / 2:
        near = np.flatnonzero(lead >= lead.max() - CLEAR).clip(max=len(at) - 1)
        start, *within, end = slots.shown(
            rows.time[np.array([lead[:-1].argmax(), near[0], near[-1], -1])]
        )
        yield Finding(
            "common_change", period=Period(start, end, tuple(within), (end, end), to_last=True)
        )


def _period(lapses: Lapses, slots: Slots, source: int, span: slice) -> Period:
    chance, filled = lapses.chance[source], np.flatnonzero(lapses.sums.rows[source])
    outer = next(r for r in runs(chance > 0.025) if r.start <= span.start < r.stop)
    sure = span.start + np.flatnonzero(chance[span] >= min(0.975, chance[span].max()))
    start, *starts = slots.shown(slots.first[source, [span.start, outer.start, sure[0]]])
    end, *ends = slots.shown(slots.last[source, [span.stop - 1, sure[-1], outer.stop - 1]])
    reach = bool(span.start <= filled[0]), bool(span.stop > filled[-1])
    return Period(start, end, tuple(starts), tuple(ends), *reach)


def _round(value: float | NDArray) -> float:
    return float(f"{value:.4g}")
