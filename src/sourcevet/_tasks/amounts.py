"""Labels that are amounts. A belief is the centre and the scale of Student's t, of four degrees.

The events are "above each sixth of the labels". A wrong label is drawn from a Cauchy law as wide
as the labels are, so that a wild value is one wrong label and no more.
"""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._crowd import amounts
from sourcevet._crowd.answers import Answers, Crowd, Target
from sourcevet._errors import InputError
from sourcevet._table.kinds import as_number
from sourcevet._tasks.task import Array, Link, Opinion, Task

# Of Student's t: the log odds of exceeding a value grow by this for each scale, the mean absolute
# error is one scale, and one error in four lies beyond USUAL scales.
STEEPNESS, USUAL = 1.5, 1.344
# An error of a thirtieth of the labels' spread is no sign of anything, however exact the rule.
LEAST_SCALE = 0.03


class Amounts(Task):
    """Targets are labels less the `centre`, in units of the `spread`, as are the `cuts`."""

    level = "interval"
    outputs = 1
    classes = pd.Index([])

    def __init__(self, centre: float, spread: float, cuts: Array) -> None:
        self.centre, self.spread, self.cuts = centre, spread, cuts
        ends = [f"{cut:.4g}" for cut in self.decode(cuts)]
        between = [f"{low} to {high}" for low, high in pairwise(ends)]
        self.groups = [f"up to {ends[0]}", *between, f"over {ends[-1]}"]

    @classmethod
    def fit(cls, labels: pd.Index, y: pd.Series, keys: NDArray[np.uint64]) -> Self:
        values = as_number(y)
        centre = float(np.median(values))
        gaps = np.abs(values - centre)
        spread = float(1.4826 * np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        cuts = np.quantile(values, np.arange(1, 6) / 6, method="lower")
        ordered = np.unique(values)
        # A cut lies midway to the next value, so that many equal labels are clearly on one side.
        cuts = np.unique(np.minimum(cuts, ordered[max(0, len(ordered) - 2)]))
        following = ordered[np.minimum(np.searchsorted(ordered, cuts) + 1, len(ordered) - 1)]
        return cls(centre, spread, _standard(cuts / 2 + following / 2, centre, spread))

    def encode(self, y: pd.Series) -> NDArray:
        return _standard(as_number(y), self.centre, self.spread)

    def decode(self, target: Target) -> NDArray:
        return self.centre + self.spread * target.astype(np.float64)

    def group_of(self, target: NDArray) -> NDArray[np.intp]:
        return np.searchsorted(self.cuts, target)

    def base(self, target: NDArray, weight: Array) -> Array:
        return np.full((1, 1), np.median(target) if len(target) else 0.0)

    def loss(self, scores: Array, target: NDArray) -> tuple[Array, Array, Array]:
        error = np.clip(target, -100, 100) - scores
        length = np.sqrt(1 + error**2)  # Huber's loss, smoothed
        return length[0], error / length, 1 / length

    def link(self, scores: Array, hint: Array | None, target: NDArray) -> Link:
        """The scale follows the hint or, without one, the prediction."""
        along = scores[0] if hint is None else hint
        errors = np.abs(target - scores[0])
        parts = np.array_split(np.argsort(along), int(np.clip(len(along) // 200, 1, 8)))
        scales = [max(np.quantile(errors[part], 0.75) / USUAL, LEAST_SCALE) for part in parts]
        return partial(_belief, [float(np.median(along[part])) for part in parts], scales)

    def events(self, belief: Array, target: NDArray) -> tuple[Array, NDArray[np.bool_]]:
        cuts = self.cuts[:, None]
        return STEEPNESS * (belief[0] - cuts) / belief[1], target > cuts

    def seen(self, belief: Array, slope: Array | float, shift: Array | float) -> Array:
        # A shift that falls from cut to cut narrows the law, as a steeper slope does.
        shift, cuts = np.broadcast_to(shift, (len(self.cuts), len(belief.T))), self.cuts
        tilt = (cuts.mean() - cuts) @ shift / (STEEPNESS * cuts.var() * len(cuts) + 1e-9)
        level = shift.mean(axis=0) / STEEPNESS + tilt * cuts.mean()
        precision = np.maximum(slope / belief[1] + tilt, 0.5 / np.maximum(belief[1], 1))
        return np.stack([(slope * belief[0] / belief[1] + level) / precision, 1 / precision])

    def log_chances(self, belief: Array, target: NDArray) -> tuple[Array, Array]:
        errors = (target - belief[0]) / belief[1]
        right = np.log(0.375 / belief[1]) - 2.5 * np.log1p(errors**2 / 4)
        return right, -np.log(np.pi * (1 + target**2))

    def opinion(self, belief: Array, target: NDArray) -> Opinion:
        errors, ones = (target - belief[0]) / belief[1], np.ones(len(target))
        miss = np.abs(errors) > USUAL
        return Opinion(belief[0], miss, ones / 4, belief[0], np.clip(errors, -2, 2), 1.2 * ones)

    def prior(self, belief: Array) -> Array:
        return belief.T * np.array([1, np.sqrt(2)])

    def scores(self, prior: Array) -> tuple[Array, Array | None]:
        return prior.T[:1], prior[:, 1] if prior.shape[1] > 1 else None

    def prior_of(self, predictions: Any, columns: Any = None) -> Array:
        values = np.asarray(predictions)
        if values.dtype.kind not in "fiu" or values.size != len(values) or np.isnan(values).any():
            raise InputError("`reference` must hold one number for each row, with none missing.")
        return _standard(values.reshape(-1, 1), self.centre, self.spread)

    def crowd(self, answers: Answers, **options: Any) -> Crowd:
        return amounts.Amounts.fit(answers, **options)

    def lessons(self, target: NDArray) -> NDArray:
        return self.decode(target)

    def shown(self, target: Target) -> list[Any]:
        return [float(f"{value:.12g}") for value in self.decode(target).tolist()]

    def merit(self, belief: Array, predicted: NDArray) -> Array:
        return 1 - np.minimum((predicted - belief[0]) ** 2, 1)

    def match(self, given: Target, gold: Target) -> Array:
        """Within half of the labels' spread."""
        return 1.0 * (np.abs(given - gold) <= 0.5)

    def errors(self, belief: Array, target: NDArray) -> Array:
        return self.spread * (target - belief[0])

    def pattern(self, belief: Array, target: NDArray) -> dict[str, float]:
        own, usual = (np.ptp(np.quantile(each, [0.1, 0.9])) for each in (target, belief[0]))
        honest = np.hypot(usual, 3 * np.median(belief[1]))
        ranks = pd.DataFrame([target, belief[0]]).T.rank()
        order = float(np.nan_to_num(ranks.corr().iloc[0, 1]))
        return super().pattern(belief, target) | {"range": float(own / honest), "order": order}


def _standard(values: Array, centre: float, spread: float) -> Array:
    with np.errstate(over="ignore"):
        return np.clip((values - centre) / spread, -1e12, 1e12)


def _belief(places: list[float], scales: list[float], scores: Array, hint: Array | None) -> Array:
    return np.stack([scores[0], np.interp(scores[0] if hint is None else hint, places, scales)])
