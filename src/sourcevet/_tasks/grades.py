"""Labels that are grades on a scale. The events are "above each grade", so order counts."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax

from sourcevet._tasks.classes import Classes
from sourcevet._tasks.task import Array, Outcome, Task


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


def _above(belief: Array) -> Array:
    return logit(np.clip(1 - np.exp(belief).cumsum(axis=0)[:-1], 1e-6, 1 - 1e-6))
