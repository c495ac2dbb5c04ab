"""Complete the reference around a fitted rule, and judge the sample by it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._rule.rule import Rule
from sourcevet._table.coding import Coded
from sourcevet._table.regions import Bins
from sourcevet._tasks.task import Array, Task
from sourcevet._vet.class_odds import ClassOdds
from sourcevet._vet.events import Events
from sourcevet._vet.fit.residuals import covariances, fold_effects, profiles, relevance
from sourcevet._vet.fit.sample import Sample
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.judge.shift import MOST_LABELS
from sourcevet._vet.levels import Levels
from sourcevet._vet.noise import NoiseLaw
from sourcevet._vet.reference import Calendar, Grid, Reference, Sources
from sourcevet._vet.summarise.ratios import Response
from sourcevet._vet.summarise.rows import Evaluated, evaluate, reading_only
from sourcevet._vet.wild import Wild

# The members lack a class if they have less than this part of its share among all sources.
LACKING = 0.1


class Fitted(NamedTuple):
    """The judgement of the sample, and its rows as they were evaluated."""

    judgement: Judgement
    rows: Evaluated


def rows_by_label(rows: Coded, sources: int, labels: int) -> Array:
    """By source and class. Those beyond the first MOST_LABELS count as one."""
    labels = min(labels, MOST_LABELS) + 1
    cells = rows.source * labels + np.minimum(rows.target, MOST_LABELS)
    return np.bincount(cells, None, sources * labels).reshape(sources, labels)


def lacking(sample: Sample, task: Task, members: Sources, anchors: Sources) -> NDArray[np.intp]:
    """The classes that the members lack, but for the one who has most of each."""
    if not task.discrete or anchors.any() or members.sum() < 2:
        return np.empty(0, np.intp)
    counts = rows_by_label(sample.rows, len(members), len(task.groups))
    held, overall = counts[members], counts.sum(axis=0) / counts.sum()
    others = (held.sum(axis=0) - held.max(axis=0)) / np.maximum(
        held.sum() - held.sum(axis=1)[held.argmax(axis=0)], 1
    )
    return np.flatnonzero((others < LACKING * overall)[:MOST_LABELS])


def judged(
    sample: Sample, rule: Rule, members: Sources, anchors: Sources, calendar: Calendar | None
) -> Fitted:
    task, rows = rule.task, sample.rows
    prediction = rule(calendar.voiced(rows) if calendar else rows)
    outcome = task.outcome(prediction.belief, rows.target)
    grid = Grid(sample.columns, Bins.of_numbers("", "number", -1, outcome.score), sample.triggers)
    known = sample.worth, prediction, sample.bins, sample.marks, outcome
    evaluated = evaluate(grid, sample.faults, calendar, rows, *known)
    wild = Wild.fit(task, rows, prediction.belief, members[rows.source] & ~evaluated.unjudged)
    evaluated = evaluated.with_wild(wild.marks(task, rows, prediction.belief))
    count = members[rows.source] * evaluated.count

    levels = Levels.fit(rule, rows, prediction.belief, evaluated.count, len(members))
    levelled = levels.removed(rows.source, rows.target)
    shown = slice(None, None, 1 + len(rows) * task.outputs // 1_000_000)
    answers = task.events(prediction.belief[:, shown], levelled[shown])
    guess = task.group_of(outcome.expected) if task.outputs > 1 else evaluated.bins[-2]
    alone = rule.crowd is None  # other sources' answers to an item are no stranger to it
    cases = max(1, len(pd.unique(rows.case[count > 0])))
    spread = 0 if task.ordered else levels.spread  # amounts have had their levels taken out
    events = Events.fit(*answers, count[shown], len(members), task.discrete, spread)
    pooled_slope = 1.0
    if sample.roles.mixed.any():
        as_given = task.events(prediction.belief[:, shown], rows.target[shown])
        pooled_slope = events.slope(*as_given, count[shown])
    lacked = lacking(sample, task, members, anchors)
    reference = Reference(
        rule,
        grid,
        events,
        levels,
        ClassOdds.fit(
            rule, rows, prediction.belief, evaluated.count, len(members), lacked, events.prior
        ),
        pooled_slope,
        sample.faults,
        wild,
        relevance(sample.bins, guess, count) * alone,
        profiles(
            grid, evaluated.bins, guess, count, task.outputs * (task.discrete and task.outputs > 1)
        ),
        sample.site,
        *covariances(grid, evaluated.bins, outcome, count),
        fold_effects(rule, grid, rows, evaluated, count),
        max(1, float(count.sum()) / cases * alone),
        members,
        anchors,
        lacked,
        sample.roles,
        sample.delta,
        calendar,
    )

    def law_of(offsets: Response, sound: Sources) -> NoiseLaw:
        belief = offsets.belief(reference, rows.source, evaluated.belief)
        return NoiseLaw.fit(task, (rows.source, belief, rows.target, evaluated.count), sound)

    return Fitted(Judgement.of(reference, reading_only(evaluated), law_of), evaluated)
