"""Labels that are grades on a scale. The events are "above each grade", so order counts."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax

from sourcevet._crowd.answers import Answers, Beliefs, Inference, Law, Start, Votes
from sourcevet._crowd.ratings import Ratings
from sourcevet._crowd.tally import Tally
from sourcevet._tasks.classes import Classes
from sourcevet._tasks.task import Array, Outcome, Task

# Up to this many grades, each has a meaning of its own. A longer scale is used as a ruler.
MOST_MEANINGS = 7
# A mistake is further off than this share of typical answers, or than a quarter of the scale.
MOSTLY = 0.95


class Grades(Classes):
    level = "ordinal"
    discrete = False

    def __init__(self, names: pd.Index) -> None:
        super().__init__(names)
        # Raters who agree closely, but for a whole step, are twice as far apart as two sites.
        self.leeway = self.site_effect = 2 * Task.leeway

    @classmethod
    def fit(cls, labels: pd.Index, y: pd.Series, keys: NDArray[np.uint64]) -> Self:
        return cls(labels)

    def events(self, belief: Array, target: NDArray) -> tuple[Array, NDArray[np.bool_]]:
        return _above(belief), target > np.arange(len(belief) - 1)[:, None]

    def adjusted(self, belief: Array, slope: Array | float, shift: Array | float) -> Array:
        above = np.minimum.accumulate(expit(slope * _above(belief) + shift))
        chances = 1e-6 - np.diff(above, axis=0, prepend=1, append=0)
        return np.log(chances / chances.sum(axis=0))

    def outcome(self, belief: Array, target: NDArray) -> Outcome:
        steps, chances = np.arange(len(belief)), np.exp(belief)
        mean, expected = steps @ chances, belief.argmax(axis=0)
        variance = np.maximum(steps**2 @ chances - mean**2, 0)
        risk = 1 - chances.max(axis=0)
        return Outcome(expected, expected != target, risk, mean, target - mean, variance)

    def law(self, tally: Tally, start: Start) -> Law:
        return Ratings.start(tally, start)

    def merge(self, answers: Answers, votes: Votes, found: Beliefs, delta: float) -> Inference:
        """An answer needs redoing only if it is further off than typical sources mostly are."""
        grades, usual = len(self.classes), found.law.usual
        chances = found.chances.reshape(grades, -1, answers.items).sum(1)
        # A source is judged by what a typical one would say, who is often a step off.
        by_grade = found._replace(chances=chances, others=usual @ found.others)
        merged, steps = super().merge(answers, votes, by_grade, delta), np.arange(grades)
        gaps = np.abs(steps - steps[:, None])
        off = np.bincount(
            gaps.repeat(found.law.steps, 1).ravel(), (usual * found.law.shares).ravel()
        )
        reach = min(np.searchsorted(off.cumsum(), MOSTLY), max(1, (grades - 1) // 4))
        doubt = (chances.T @ (gaps > reach))[answers.item, answers.target].clip(0, 1)
        credit = 1 - doubt if grades > MOST_MEANINGS else merged.credit
        return merged._replace(doubt=doubt, credit=credit, wary=credit)

    def _near(self, values: Array) -> Array | None:
        """A regressor's prediction, give or take a step."""
        if not pd.api.types.is_numeric_dtype(self.classes):
            return None
        steps = np.arange(len(self.classes))
        place = np.nan_to_num(np.interp(values, self.classes, steps), nan=steps.mean())
        return softmax(-((place[:, None] - steps) ** 2), axis=1)

    def wrong_chances(self, chances: Array, base_rates: Array) -> Array:
        return base_rates

    def errors(self, belief: Array, target: NDArray) -> Array:
        """In steps of the scale."""
        return self.outcome(belief, target).residual

    def pattern(self, belief: Array, target: NDArray, like: NDArray) -> dict[str, float]:
        """Most grades may be exact, so that medians would show no error at all."""
        errors = self.errors(belief, target)
        return {"offset": float(errors.mean()), "scatter": float(errors.std())}


def _above(belief: Array) -> Array:
    return logit(np.clip(1 - np.exp(belief).cumsum(axis=0)[:-1], 1e-6, 1 - 1e-6))
