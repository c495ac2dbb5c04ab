"""Each source's own odds of three or more classes.

An event sets one class against the rest, so its offset cannot say that the rest has changed too.
A site that moves "low" to "medium" and "medium" to "high" would seem to follow the rule less
well. So events are counted under the source's own odds, less their mean change, which is left for
the offsets to show.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, ndtr

from sourcevet._chance import CLEAR
from sourcevet._rule.blend import MOST_CLASSES
from sourcevet._rule.rule import Rule
from sourcevet._table.coding import Coded
from sourcevet._tasks.task import Array, Task
from sourcevet._vet.levels import FEWEST_ROWS


class ClassOdds(NamedTuple):
    """By class and source: the `shift` of its log odds, and the `offset` that gives its event."""

    shift: Array
    offset: Array

    @classmethod
    def fit(
        cls,
        rule: Rule,
        rows: Coded,
        belief: Array,
        count: Array,
        sources: int,
        lacking: NDArray,
        prior: float,
    ) -> ClassOdds | None:
        """None unless some source clearly has odds of its own. `prior` is their precision."""
        task = rule.task
        if task.level != "nominal" or not 1 < task.outputs <= MOST_CLASSES or rule.crowd:
            return None
        shift, offset = np.zeros((2, task.outputs, sources), np.float32)
        fitted = np.bincount(rows.source, count, sources) >= FEWEST_ROWS
        # Odds of its own would excuse a class that a source has made up.
        fitted[rows.source[np.isin(rows.target, lacking)]] = False
        order, sizes = np.argsort(rows.source), np.bincount(rows.source, minlength=sources)
        ends = sizes.cumsum()
        for source in np.flatnonzero(fitted):
            at = order[ends[source] - sizes[source] : ends[source]]
            shift[:, source] = _shift(np.exp(belief[:, at]), rows.target[at], count[at], prior)
        if not shift.any():
            return None
        plain, own = (
            task.events(each, rows.target)[0]
            for each in (belief, task.adjusted(belief, 1, shift.take(rows.source, 1)))
        )
        mass = count * (np.cosh(plain / 2) ** -2 + np.cosh(own / 2) ** -2 + 1e-6)
        for event, (weight, change) in enumerate(zip(mass, own - plain, strict=True)):
            total = np.bincount(rows.source, weight, sources) + 1e-9
            offset[event] = np.bincount(rows.source, weight * change, sources) / total
        return cls(shift, offset)

    def events(
        self, task: Task, source: NDArray[np.intp], belief: Array, target: NDArray
    ) -> tuple[Array, NDArray[np.bool_]]:
        odds, held = task.events(task.adjusted(belief, 1, self.shift.take(source, 1)), target)
        return odds - self.offset.take(source, 1), held

    def missed_by(self, offset: Array) -> Array:
        """The part of the shift that an `offset` by class and source stands for, but lacks."""
        share = (offset * self.offset).sum(axis=0) / ((self.offset**2).sum(axis=0) + 1e-9)
        return share.clip(0, 1) * (self.shift - self.offset)


def _shift(chances: Array, target: NDArray, count: Array, prior: float) -> Array:
    """Of one source, by Newton's method. It is 0 unless a score test clearly shows one."""
    given, shift = np.bincount(target, count, len(chances)), np.zeros(len(chances))
    for step in range(6):
        own = chances * np.exp(shift)[:, None]
        own /= own.sum(axis=0)
        pull = given - own @ count - prior * shift
        move = np.linalg.solve(np.diag(own @ count + prior) - own * count @ own.T, pull)
        if move @ pull < (0.01 if step else chdtri(len(chances) - 1, ndtr(-CLEAR))):
            break
        shift += move / np.sqrt(1 + (move**2).max() / 4)  # a full step can overshoot
    return shift
