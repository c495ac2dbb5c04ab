"""On the sample: learn the rule from a majority, judge everyone, and learn again by weight."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._rule.rule import Teacher
from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Encoder
from sourcevet._table.regions import Column, bins_of, columns_of
from sourcevet._table.sampling import MOST_ROWS
from sourcevet._table.table import Progress
from sourcevet._tasks.task import Array
from sourcevet._vet.assess import Assessment, Lens, Sources
from sourcevet._vet.blocs import Geometry
from sourcevet._vet.calendar import Calendar
from sourcevet._vet.constants import LEAST_NOISE, MATTERS, MOST_ROUNDS, MOST_SUMS
from sourcevet._vet.events import Events
from sourcevet._vet.faults import Faults, Suspect
from sourcevet._vet.judged import Grid, Judged
from sourcevet._vet.majority import first_majority, lopsided
from sourcevet._vet.mix import Gap, relevance
from sourcevet._vet.noise import Clean
from sourcevet._vet.piles import Repeats, near_copies
from sourcevet._vet.triggers import Triggers


class Settled(NamedTuple):
    """The last round. `strangers` are too foreign to weigh by a rule that they never taught."""

    assessment: Assessment
    judged: Judged
    strangers: Sources


class _Lesson(NamedTuple):
    """What one round learns from. `faults` are settled in the first, whose rule never saw them."""

    say: Array
    right: Array
    members: Sources
    founders: Sources
    taught: Sources
    faults: Faults | None
    calendar: Calendar | None


@dataclass(frozen=True)
class Rounds:
    """The sample, and all that is known of it without a rule."""

    teacher: Teacher
    encoder: Encoder
    rows: Coded
    columns: list[Column]
    bins: NDArray[np.uint8]
    triggers: Triggers
    piled: NDArray[np.bool_]
    repeats: Repeats
    counts: tuple[Array, Array]
    faults: Faults
    suspects: list[Suspect]
    calendar: Calendar | None
    delta: float
    progress: Progress

    @classmethod
    def prepare(
        cls,
        teacher: Teacher,
        encoder: Encoder,
        rows: Coded,
        dates: bool | None,
        delta: float,
        progress: Progress,
    ) -> Rounds:
        sources = len(teacher.trusted)
        sizes = np.bincount(rows.source, minlength=sources)
        panel = np.unique(rows.source, return_inverse=True)[1]
        columns = columns_of(encoder, rows.features, panel, MOST_SUMS // (3 * sources))
        bins = bins_of(columns, rows.features)
        faults, label = Faults.fit(encoder, rows), teacher.task.group_of(rows.target)
        # One more, without limits, stands for the sparse columns.
        ends = np.outer([-np.inf, np.inf], np.ones(rows.features.dense.shape[1] + 1))
        if teacher.task.discrete:  # amounts are rightly extreme where their features are
            ends[:, faults.columns] = faults.ranges.bulk
        triggers = Triggers.fit(encoder, rows, label, ends, sources)
        repeats = Repeats.fit(rows, sizes, rows.block.items is not None)
        unlike = np.zeros(sources, bool)
        for column, cells in zip(columns, bins, strict=True):
            counts = np.bincount(panel * column.size + cells, None, (panel.max() + 1) * column.size)
            counts = counts.reshape(-1, column.size)
            unlike[sizes > 0] |= (
                Gap.of(counts, np.ones(len(counts), bool), delta / sources).size > MATTERS
            )
        piled = triggers.marks(triggers.bins(rows), rows.source, label)
        suspects = faults.suspects(rows, unlike, piled)
        near = 1 / near_copies(encoder, rows, unlike & (rows.block.items is None))
        evidence, weight = (np.minimum(each, near) for each in repeats(rows))
        counted = evidence, weight
        known = (rows, columns, bins, triggers, piled, repeats, counted, faults, suspects)
        if dates is None:
            return cls(teacher, encoder, *known, None, delta, progress)
        # Half of delta is for the periods.
        calendar = Calendar.fit(rows, faults.numbers(rows), sources, dates)
        return cls(teacher, encoder, *known, calendar, delta / 2, progress)

    @property
    def panel(self) -> Sources:
        return self.repeats.sizes > 0

    @cached_property
    def majority(self) -> Sources:
        return self.majority_of(self.panel)

    def majority_of(self, among: Sources) -> Sources:
        count = self.counts[1]
        # A heaped row would stand for its source.
        shown = among[self.rows.source] & (count == 1)
        # Whole items, where answers without features have made the sample large.
        shown &= self.rows.item % np.uint64(1 + (len(count) - 1) // (MOST_ROWS * 5 // 4)) == 0
        rows = self.rows.take(np.flatnonzero(shown))
        if not len(rows):
            return among
        found = first_majority(self.teacher.task, self.encoder, rows, self.teacher.shared)
        return np.isin(np.arange(len(among)), found)

    def settle(self, members: Sources, anchors: Sources, camp: Sources | None = None) -> Settled:
        """At first the rule learns from `members` alone, and from no row that may be faulty.

        Where a `camp` is being heard, nobody else ever teaches.
        """
        lesson, cap = self._first(members, anchors, camp)
        share, settled = cap[self.rows.source], list[Settled]()
        # A model of answers weighs the sources itself, and needs the members only to start.
        learns = self.teacher.learner is not None or self.calendar
        for step in range(MOST_ROUNDS):
            self.progress("Learning the rule", step, MOST_ROUNDS)
            lens, judged = self._learn(lesson._replace(say=lesson.say * share), anchors)
            cleaned = partial(Clean.fit, self.teacher.task, judged)
            found = Assessment.of(lens, partial(_read, judged), cleaned)
            strangers = ~lesson.taught & (cap > 0) & (found.mix.foreign > MATTERS)
            settled = [*settled[-1:], Settled(found, judged, strangers)]

            say, right, _ = found.weigh(judged, strangers)
            members = (cap > 0) & ~found.rejected & (strangers | (found.blocs.weight > 0.5))
            moved = np.average(np.abs(say * right - lesson.say * lesson.right), weights=share)
            waiting, calendar = (strangers & members).any(), lens.calendar
            if calendar and found.lapses:
                waiting |= (found.lapses.sources != calendar.cut.any(axis=1)).any()
                calendar = replace(calendar, cut=found.lapses.cut)
            if not members.any() or not (waiting or (learns and moved > 2 * LEAST_NOISE)):
                settled = settled[-1:]
                break
            founders = lesson.founders & members if (lesson.founders & members).any() else members
            taught = lesson.taught | members
            lesson = _Lesson(say, right, members, founders, taught, lens.faults, calendar)
        self.progress("Learning the rule", MOST_ROUNDS, MOST_ROUNDS)
        # Where verdicts swing from round to round, the sources get the benefit of the doubt.
        return min(reversed(settled), key=lambda each: each.assessment.rejected.sum())

    def _first(
        self, members: Sources, anchors: Sources, camp: Sources | None
    ) -> tuple[_Lesson, Array]:
        """The first lesson, and the most that a row of each source may ever say."""
        rows, task, sizes = self.rows, self.teacher.task, self.repeats.sizes
        able = self.panel & (anchors | ~lopsided(task, rows, len(sizes)))
        if 2 * (members & able).sum() <= members.sum():  # they are the camp that is being heard
            able = self.panel
        members, able = members & able, able if camp is None else able & camp
        say = members[rows.source] * self.counts[1] * ~self.faults.marks(rows)
        for suspect in self.suspects:
            say[suspect.rows[self.faults.odd_rows(rows, suspect)]] = 0
        taught = np.bincount(rows.source, say > 0, len(sizes)) > sizes / 2
        # No source counts for much more than most do.
        cap = able * np.minimum(1, max(50, 2 * np.median(sizes[sizes > 0])) / np.maximum(sizes, 1))
        return _Lesson(say, 1.0 * ~self.piled, members, members, taught, None, self.calendar), cap

    def _learn(self, lesson: _Lesson, anchors: Sources) -> tuple[Lens, Judged]:
        task, members, calendar = self.teacher.task, lesson.members, lesson.calendar
        rows = calendar.voiced(self.rows) if calendar else self.rows
        rule = self.teacher.fit(rows, lesson.say, lesson.right, members)
        ruling = rule(rows)
        opinion = task.opinion(ruling.belief, rows.target)
        shown = slice(None, None, 1 + len(rows) * task.outputs // 1_000_000)
        answers = task.events(ruling.belief[:, shown], rows.target[shown])
        events = Events.fit(
            *answers, (members[rows.source] * self.counts[0])[shown], len(members), task.discrete
        )
        faults = lesson.faults or self.faults.settled(rows, self.suspects, rule, events)
        grid = Grid(self.columns, Column.of_numbers("", "number", -1, opinion.score), self.triggers)
        timing = calendar.timing(rows, faults, self.counts[0]) if calendar else None
        faulty = faults.marks(rows)
        judged = Judged.of(task, rows, ruling, grid, self.bins, self.counts, faulty, timing)

        count = members[rows.source] * judged.count
        lean = task.group_of(opinion.expected) if task.outputs > 1 else judged.bins[-2]
        alone = rule.crowd is None  # other sources' answers to an item are no stranger to it
        items = max(1, len(pd.unique(rows.item[count > 0])))
        return Lens(
            rule,
            grid,
            events,
            Geometry.fit(grid, judged, opinion, count),
            relevance(judged, grid, lean, count) * alone,
            faults,
            max(1, float(count.sum()) / items * alone),
            members,
            lesson.founders,
            lesson.taught,
            anchors,
            self.teacher.trusted,
            self.delta,
            calendar,
        ), judged


def _read(judged: Judged, summarise: Callable[[Judged], Any]) -> Any:
    return summarise(judged)
