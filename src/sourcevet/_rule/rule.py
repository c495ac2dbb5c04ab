"""Put the features' scores, the other answers and gold together into one calibrated belief."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._crowd.answers import Answers, Inference, Target
from sourcevet._crowd.model import Crowd
from sourcevet._rule.blend import Blend
from sourcevet._rule.folds import Folds
from sourcevet._rule.learners import BuiltIn, CrossFitted, Given, Learner, Scorer
from sourcevet._rule.offsets import large_offsets
from sourcevet._table.coding import Coded
from sourcevet._table.hashing import mix, uniform
from sourcevet._table.table import Threads
from sourcevet._tasks.task import Array, Link, Task

MOST_TRAINING_ROWS, MOST_CALIBRATING_CELLS = 24_000, 100_000
# However many sources hold an item or a copy of a row, it weighs no more than this many rows.
MOST_COPIES = 6


class Prediction(NamedTuple):
    """The belief in each row's label. With shared items: their `answers`, what they say, and
    the log odds that any features `alone` add to the base rates of classes."""

    belief: Array
    answers: Answers | None = None
    inference: Inference | None = None
    alone: Array | None = None


@dataclass(frozen=True)
class Trainer:
    """What stays the same from one fit of the rule to the next.

    Sources' answers to `shared` items are compared. Their cases may be `overlapping` even so, as
    copies. `site` has the dense columns that describe the source, and `gold` the known labels.
    """

    task: Task
    learner: Learner | Given | None
    shared: bool
    overlapping: bool
    site: list[int]
    gold: Target
    trusted: NDArray[np.bool_]
    threads: Threads
    delta: float

    def fit(self, rows: Coded, worth: Array, right: Array, members: NDArray[np.bool_]) -> Rule:
        """Each row has a `worth`, and the chance that its label is `right`.

        The learner is fitted on the right labels. Its scores are then calibrated on the labels as
        the members give them, so that the belief is in what an honest source would say.
        """
        item = pd.factorize(rows.case)[0]
        worth = worth / np.maximum(1, np.bincount(item, worth) / MOST_COPIES)[item]
        chosen, weight = _drawn(rows, worth * right, MOST_TRAINING_ROWS)
        training = rows.take(chosen)
        if self.task.level == "interval" and isinstance(self.learner, BuiltIn) and not self.shared:
            X = self.learner.design(training)[-1]
            offsets = large_offsets(self.task, X, training, weight, len(members))
            rows, training = (
                replace(e, target=e.target - offsets[e.source]) for e in (rows, training)
            )
        folds = Folds.by_case(self.task, training)
        if not (self.shared or self.overlapping):
            folds = Folds.by_source(self.task, training, weight, len(members), self.site)
        scorer: Scorer | None
        if self.learner is None or isinstance(self.learner, Given):
            scorer = self.learner
        else:
            scorer = CrossFitted.fit(self.learner, self.task, training, weight, folds, self.threads)

        most = int(np.clip(MOST_CALIBRATING_CELLS // self.task.outputs, 1_000, 10_000))
        chosen, weight = _drawn(rows, worth, most)
        shown = rows.take(chosen)
        terms = _terms(self.task, scorer, shown)
        # An offset on a scale is no intercept of a class, and people have a model of answers.
        source = None if self.shared or self.task.ordered else shown.source
        alone = _Calibration.fit(self.task, terms, None, shown.target, weight, source)
        fold_of_source = np.zeros(len(members), np.intp)
        if isinstance(scorer, CrossFitted) and folds.of_source is not None:
            fold_of_source = folds.of_source
        rule = Rule(self.task, self.gold, scorer, alone, fold_of_source)
        if not self.shared:
            return self._with_scatter(rule, shown, terms, weight, folds)

        terms = _terms(self.task, scorer, rows)
        answers = rule.answers(rows, terms)
        voices = len(members) * (1 if rows.block.times is None else 2)
        trusted, members = (
            np.pad(each, (0, voices - len(each))) for each in (self.trusted, members)
        )
        crowd = Crowd.fit(self.task, answers, trusted, members, self.delta)
        others, hint = self.task.scores(crowd.infer(answers).others[chosen])
        terms = [*(term.take(chosen, 1) for term in terms), others]
        together = _Calibration.fit(self.task, terms, hint, shown.target, weight)
        base = alone.link(self.task.base(shown.target, weight), None)
        return replace(rule, crowd=crowd, together=together, base=base)

    def _with_scatter(
        self, rule: Rule, rows: Coded, terms: list[Array], weight: Array, folds: Folds
    ) -> Rule:
        """Amounts scatter more in some places than in others, which a second model learns."""
        if self.task.level != "interval" or not isinstance(self.learner, BuiltIn):
            return rule
        scores = rule.alone.blend(terms, len(rows))
        errors = np.abs(rows.target - scores[0])
        sizes = replace(rows, target=np.log(errors / (np.median(errors) + 1e-9) + 0.1))
        linear = replace(self.learner, with_trees=False)
        scatter = CrossFitted.fit(linear, self.task, sizes, weight, folds, self.threads)
        link = self.task.link(scores, scatter(rows)[0][0], rows.target)
        return replace(rule, alone=replace(rule.alone, link=link), scatter=scatter)


@dataclass(frozen=True)
class _Calibration:
    blend: Blend
    link: Link

    @classmethod
    def fit(
        cls,
        task: Task,
        terms: Sequence[Array],
        hint: Array | None,
        target: NDArray,
        weight: Array,
        source: NDArray[np.intp] | None = None,
    ) -> _Calibration:
        blend = Blend.fit(task, terms, target, weight, source)
        return cls(blend, task.link(blend(terms, len(target)), hint, target))

    def __call__(self, terms: Sequence[Array], hint: Array | None, rows: int) -> Array:
        return self.link(self.blend(terms, rows), hint)


@dataclass(frozen=True)
class Rule:
    """Calibrated on the features `alone` and, given a `crowd`, `together` with its answers."""

    task: Task
    gold: Target
    scorer: Scorer | None
    alone: _Calibration
    fold_of_source: NDArray[np.intp]  # all 0, unless folds go by source
    crowd: Crowd | None = None
    together: _Calibration | None = None
    scatter: Scorer | None = None
    base: Array | None = None

    def __call__(self, rows: Coded) -> Prediction:
        """`rows` must hold whole items."""
        if self.crowd is None or self.together is None:
            return Prediction(self.without_answers(rows))
        terms = _terms(self.task, self.scorer, rows)
        answers = self.answers(rows, terms)
        inference = self.crowd.infer(answers)
        others, hint = self.task.scores(inference.others)
        alone = None
        if terms and self.task.discrete:
            alone = self.alone(terms, None, len(rows)) - self.base
        return Prediction(
            self.together([*terms, others], hint, len(rows)), answers, inference, alone
        )

    def without_answers(self, rows: Coded) -> Array:
        """The belief from the features alone."""
        hint = self.scatter and _terms(self.task, self.scatter, rows)[0][0]
        return self.alone(_terms(self.task, self.scorer, rows), hint, len(rows))

    def answers(self, rows: Coded, terms: Sequence[Array]) -> Answers:
        item, first = rows.items
        prior = None
        if terms:
            prior = self.task.prior(self.alone([t[:, first] for t in terms], None, len(first)))
        known = np.flatnonzero(rows.gold[first] >= 0)
        target, gold = self.task.answers(rows.labels), self.gold[rows.gold[first[known]]]
        return Answers(rows.voice, item, target, len(first), known, gold, prior)


def _terms(task: Task, scorer: Scorer | None, rows: Coded) -> list[Array]:
    if scorer is None:
        return []
    # Few enough rows at a time that many classes or columns need little memory.
    step = int(np.clip(1_300_000 // max(task.outputs, rows.features.dense.shape[1]), 100, 64_000))
    pieces = [scorer(rows.take(slice(at, at + step))) for at in range(0, len(rows), step)]
    return [np.concatenate(each, axis=1) for each in zip(*pieces, strict=True)]


def _drawn(rows: Coded, weight: Array, most: int) -> tuple[NDArray[np.intp], Array]:
    """At most `most` rows, drawn in proportion to their weights, and their new weights."""
    if not weight.any():
        weight = np.ones(len(rows))
    chosen = np.flatnonzero(weight)
    if len(chosen) > most:
        luck = uniform(mix(rows.case[chosen] + chosen.astype(np.uint64)))
        luck /= weight[chosen]
        last = np.partition(luck, most)[most]
        chosen, weight = chosen[luck <= last], np.maximum(weight, 1 / last)
    return chosen, weight[chosen] / weight[chosen].max()
