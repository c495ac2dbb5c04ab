"""Say when each lapse was and what went wrong in it, and whether a change reached everyone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sourcevet._result import Finding, Period, Stretch
from sourcevet._rule.rule import Rule, Trainer
from sourcevet._table.coding import Coded
from sourcevet._table.times import Slots
from sourcevet._tasks.task import Array
from sourcevet._vet.describe.labels import Labels, finding
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.judge.periods import Lapses, runs

MOST_STRETCHES, MOST_ROWS = 16, 10_000
# A rule that changes must fit better by this log likelihood, and this much more a row.
LEAST_CHANGE, CHANGE_A_ROW = 9, 0.005


def in_period(labels: Labels, source: int, start: int, rows: float) -> Finding:
    """What went wrong in the lapse that begins with the slot `start`."""
    found, sample, task = labels.found, labels.sample, labels.found.reference.rule.task
    lapses, slots = _periods(found)
    span = next(each for each in runs(lapses.cut[source, :-1]) if each.start == start)
    when, sums = lapses.period(slots, source, span), lapses.sums
    inside = (sample.source == source) & (sample.slot >= span.start) & (sample.slot < span.stop)
    spoiled = sums.spoiled[source, span].sum() / sums.rows[source, span].sum()
    if spoiled > 1 / 3 and len(faults := sample.marks.fault[inside[sample.marks.row]]):
        fault = found.reference.faults[int(np.bincount(faults).argmax())]
        kind = "stuck_period" if fault.value is not None and spoiled > 0.75 else "odd_period"
        return finding(
            kind, rows, {"share": spoiled}, columns=fault.names, period=when, value=fault.value
        )
    share, usual = (
        1 - sums.credit[source, at].sum() / sums.rows[source, at].sum()
        for at in (span, ~lapses.cut[source, :-1])
    )
    target, classes = sample.target[inside], tuple[Any, ...]()
    outcome = task.outcome(sample.belief[:, inside], target)
    missed = zip(outcome.expected[outcome.miss], target[outcome.miss], strict=True)
    for pair, held in Counter(missed).most_common(int(task.discrete)):
        if held > (0.75 if task.outputs == 1 else 1 / 3) * outcome.miss.sum():
            classes = tuple(task.groups[label] for label in pair)
    numbers = {"share": share, "usual": usual} | labels.pattern(source, inside)
    return finding("lapse", rows, numbers, classes=classes, period=when)


def timelines(found: Judgement) -> list[tuple[Stretch, ...]]:
    (sums, *_), slots = _periods(found)
    size = max(1, sums.rows.shape[1] // MOST_STRETCHES)
    rows, credit = (e.reshape(len(e), -1, size).sum(axis=2) for e in (sums.rows, sums.credit))
    quality = (credit / np.maximum(rows, 1e-9)).astype(float).round(3).tolist()
    first, last = slots.shown(slots.first[:, ::size]), slots.shown(slots.last[:, size - 1 :: size])
    each = zip(first, last, rows.round().astype(int).tolist(), quality, strict=True)
    return [tuple(Stretch(*s) for s in zip(*own, strict=True) if s[2]) for own in each]


def common_change(found: Judgement, rows: Coded, trainer: Trainer) -> Iterator[Finding]:
    """The rule is given the time, so a change for everyone shows as its two ends' disagreeing."""
    lapses, slots = _periods(found)
    if seen := lapses.common:
        yield Finding("common_change", period=sorted(seen, key=lambda p: p.start)[len(seen) // 2])
        return
    at = np.flatnonzero(~np.isnan(rows.time))
    rows = rows.take(at[np.argsort(rows.time[at], kind="stable")][:: 1 + len(at) // MOST_ROWS])
    if not len(rows):
        return
    rule, least = found.reference.rule, LEAST_CHANGE + CHANGE_A_ROW * len(rows)
    early, late = (_fits(rule, _at(rows, end)) for end in np.quantile(rows.time, [0.05, 0.95]))
    lead = np.append(0, np.cumsum(early - late))
    if min(lead.max(), lead.max() - lead[-1]) <= least:
        return
    # Where seasons move the rows, the rule may take the time for a column that goes with it.
    timeless, each = _at(rows, 0), np.ones(len(rows))
    plain = trainer.fit(timeless, each, each, found.reference.members)
    if _fits(rule, rows).sum() - _fits(plain, timeless).sum() > least:
        near = np.flatnonzero(lead >= lead.max() - 3).clip(max=len(rows) - 1)
        places = np.array([lead[:-1].argmax(), near[0], near[-1], -1])
        start, *within, end = slots.shown(rows.time[places])
        period = Period(start, end, tuple(within), (end, end), to_last=True)
        yield Finding("common_change", period=period)


def _at(rows: Coded, time: float) -> Coded:
    return replace(rows, time=0 * rows.time + time)


def _fits(rule: Rule, rows: Coded) -> Array:
    """Each label's log likelihood."""
    return rule.task.log_chances(rule.without_answers(rows), rows.target)[0].astype(float)


def _periods(found: Judgement) -> tuple[Lapses, Slots]:
    assert found.lapses is not None
    assert found.reference.calendar is not None
    return found.lapses, found.reference.calendar.slots
