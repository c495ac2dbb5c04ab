"""From one rule and two readings of some rows to everything that is known of each source."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sourcevet._result import Period
from sourcevet._rule.rule import Rule
from sourcevet._tasks.task import Array
from sourcevet._vet.blocs import Blocs, Geometry, Pushes
from sourcevet._vet.calendar import Calendar
from sourcevet._vet.constants import CLEAR, MOST_SPREAD, SLOPE_BUDGET
from sourcevet._vet.events import Events
from sourcevet._vet.faults import Faults
from sourcevet._vet.habits import Allowance, Habits
from sourcevet._vet.judged import Grid, Judged
from sourcevet._vet.lapses import without_common
from sourcevet._vet.mix import Mix
from sourcevet._vet.noise import Clean, Noise, odds_of_wrong
from sourcevet._vet.periods import Lapses, SlotSums
from sourcevet._vet.spots import Ratios, worst_confusions, worst_regions
from sourcevet._vet.sums import Tally

Sources = NDArray[np.bool_]
# Summarises every judged block, and merges the summaries.
Read = Callable[[Callable[[Judged], Any]], Any]

TESTS = ("slope", "offset", "region", "confusion", "column")
BUDGETS = (SLOPE_BUDGET, *[(1 - SLOPE_BUDGET) / 4] * 4)


@dataclass(frozen=True)
class Lens:
    """What was learned from the sample, through which any rows are then seen.

    `members` taught the rule, and `founders` are those of them that were in the first majority.
    `taught` are the members of this round or an earlier one.
    `anchors` are known to be good, and `trusted` are never rejected.
    `copies` is how many sources hold the average row, where their answers are not compared.
    """

    rule: Rule
    grid: Grid
    events: Events
    geometry: Geometry
    relevance: Array
    faults: Faults
    copies: float
    members: Sources
    founders: Sources
    taught: Sources
    anchors: Sources
    trusted: Sources
    delta: float
    calendar: Calendar | None

    @property
    def level(self) -> float:
        """Each source's part of delta."""
        return self.delta / len(self.members)

    @property
    def can_blame(self) -> bool:
        return len(self.members) > 2 or bool(self.anchors.any())


@dataclass(frozen=True)
class Assessment:
    """`p_values` are by source and test, each divided by its part of delta.

    `wrong` marks the sources that fail, trusted or not. `region` and `confusion` are each
    source's worst, and `harmful` marks the triggers whose labels go against the rule. `common`
    holds the periods that would be lapses if most sources did not share them.
    """

    lens: Lens
    tally: Tally
    mix: Mix
    habits: Habits
    noise: Noise
    blocs: Blocs
    p_values: Array
    wrong: Sources
    region: NDArray[np.intp]
    confusion: NDArray[np.intp]
    harmful: NDArray[np.bool_]
    lapses: Lapses | None
    common: list[Period]

    @classmethod
    def of(cls, lens: Lens, read: Read, cleaned: Callable[[Array, Sources], Clean]) -> Assessment:
        task, grid, events, sources = lens.rule.task, lens.grid, lens.events, len(lens.members)
        tally: Tally = read(partial(Tally.of, task, grid, events, sources))
        counts = tally.bins.sum(axis=1)
        mix = Mix.of(grid, counts, lens.relevance, lens.founders, lens.taught, lens.level)
        allowed = Allowance(mix.foreign, task.leeway, lens.copies, lens.rule.crowd is not None)
        habits = Habits.fit(events, tally.events, lens.members, allowed)

        present = tally.rows > 0
        clean = cleaned(habits.offset_gain, present & (habits.p_slope > lens.level))
        shift = events.shift(habits.fair_slope, habits.fair_offset).astype(np.float32)
        slope = habits.fair_slope.astype(np.float32)
        ratios: Ratios = read(partial(Ratios.of, task, grid, lens.members, slope, shift, clean))
        region, p_region = worst_regions(grid, ratios, tally.bins, lens.members, 1 - mix.foreign)
        confusion, p_confusion = worst_confusions(
            ratios, tally.confusions, lens.members, 1 - mix.foreign, MOST_SPREAD * allowed.people
        )
        p_column = np.ones(sources)
        p_column[list(lens.faults.p_values)] = list(lens.faults.p_values.values())
        tested = [habits.p_slope, habits.p_offset, p_region, p_confusion, p_column]
        p_values = np.column_stack(tested) / BUDGETS
        p_values[_excused(tally, allowed.people)] = np.inf
        judgeable = habits.informative & lens.can_blame
        lapses, common = _lapses(lens, read, habits, judgeable)
        if lapses and lens.calendar:
            # A source is judged on its other rows, once its lapses are out of the sums.
            p_values[lapses.sources & ~lens.calendar.cut.any(axis=1)] = np.inf
            p_values[lapses.sources, TESTS.index("column")] = np.inf
        wrong = holm(p_values.min(axis=1), lens.delta) & judgeable

        kept = present & (~wrong | lens.trusted)
        noise = Noise.fit(clean, ratios.noise, tally.rows, habits.offset_gain, kept)
        if common:  # then labels that miss the rule are those of another time
            noise = replace(noise, present=False)
        # Where the majority differs in its rows, or is made of people, so may its pushes.
        varied = float(np.median(mix.sizes[lens.founders].max(axis=1, initial=0)))
        varied = max(varied, MOST_SPREAD / 2 * allowed.people)
        pushes = Pushes(grid, events, lens.geometry, tally, habits.slope, varied, mix.apart)
        blocs = pushes.blocs(kept, lens.anchors)
        piled = ratios.bins[:, grid.starts[-2] + 1 :].T * (~grid.triggers.cleared & kept)
        harmful = piled.sum(axis=1) > 0
        return cls(
            lens,
            tally,
            mix,
            habits,
            noise,
            blocs,
            p_values,
            wrong,
            region,
            confusion,
            harmful,
            lapses,
            common,
        )

    @property
    def rejected(self) -> Sources:
        return self.wrong & ~self.lens.trusted

    @property
    def contradicting(self) -> Sources:
        """Rejected for their labels, and not only for a column."""
        return self.rejected & (self.p_values.argmin(axis=1) != TESTS.index("column"))

    def weigh(self, judged: Judged, unweighed: Sources) -> tuple[Array, Array, Array]:
        """For each row: its say, the weight that its label earns, and the chance that it is wrong.

        The rule learns by the product of the first two. `unweighed` sources keep all of theirs.
        """
        task, source, triggers = self.lens.rule.task, judged.source, self.lens.grid.triggers
        right, doubt = self.noise.weigh(task, judged)
        bins = np.where(np.append(False, self.harmful)[judged.bins[-1]], judged.bins[-1], 0)
        right[unweighed[source]] = 1
        right[triggers.marks(bins, source, task.group_of(judged.target))] = 0
        right[self.lens.trusted[source]] = 1
        share = np.where(unweighed | self.lens.trusted, 1, self.blocs.weight) * ~self.rejected
        say = share[source] * judged.weight
        if self.lapses and len(at := np.flatnonzero(self.lapsed(judged))):
            ratio, _ = odds_of_wrong(task, judged.ruling.belief[:, at], judged.target[at])
            wrong = self.lapses.shares(source[at])
            say[at], doubt[at] = 0, wrong * ratio / (1 - wrong + wrong * ratio)
        return say, right, doubt

    def lapsed(self, judged: Judged) -> NDArray[np.bool_]:
        """Which rows are in a period that is cut out."""
        if self.lapses is None or judged.timing is None:
            return np.zeros(len(judged.source), bool)
        return self.lapses.cut[judged.source, judged.timing.slot]


def _excused(tally: Tally, people: bool) -> Sources:
    """Sources that differ from the others' answers for a reason that is no fault."""
    # Others can outvote a source with relabelled copies of its items, as the features show.
    framed = tally.backing > CLEAR**2 / 2
    # Where to give one label only is common, such sources are rules that else abstain.
    rules = (tally.events.sum(axis=3) == 0).any(axis=0).all(axis=1) & (tally.rows > CLEAR**2)
    return framed | (rules & people & (CLEAR * rules.sum() >= np.count_nonzero(tally.rows)))


def _lapses(
    lens: Lens, read: Read, habits: Habits, judgeable: bool
) -> tuple[Lapses | None, list[Period]]:
    if lens.calendar is None:
        return None, []
    slots = lens.calendar.slots
    sums = read(partial(SlotSums.of, lens.rule.task, lens.events, habits, slots.first.shape[1]))
    return without_common(Lapses.find(sums, lens.level, ~lens.trusted & judgeable), slots)


def holm(p_values: Array, delta: float) -> Sources:
    """Holm's method, which rejects any true hypothesis with a chance of at most delta."""
    order = np.argsort(p_values, kind="stable")
    passed = p_values[order] * np.arange(len(order), 0, -1) <= delta
    rejected = np.zeros(len(order), bool)
    rejected[order[np.logical_and.accumulate(passed)]] = True
    return rejected
