"""Labels that are quantities.

Their order is tested as two classes, above and below the median. Their level and scale are tested
by how often they fall in the tails of the majority's own errors, so a wild value is just one miss.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import nnls
from scipy.special import ndtr, ndtri
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge

from sourcevet._filter.boosting import Slopes
from sourcevet._filter.task import Ballots, Event, Judge, Learner, Opinion
from sourcevet._table.kinds import as_number

TAILS = np.array([0.01, 0.05, 0.1, 0.9, 0.95, 0.99])
_SCORES = np.linspace(-2.5, 2.5, 21)
EVENTS = (
    Event("lie well above the rule's prediction", 0.1),
    Event("lie well below the rule's prediction", 0.1),
    Event("lie far from the rule's prediction", 0.02),
    Event("fall well short of the highs and lows that the rule predicts", 0.1),
    Event("overshoot the highs and lows that the rule predicts", 0.1),
)
# An error below this share of the labels' own spread is never a miss, however exact the rule.
TRIVIAL_ERROR = 0.1


@dataclass(frozen=True)
class Regression:
    """`edges` cut the labels into quarters."""

    edges: NDArray[np.float64]
    outputs: int = 1
    events: Sequence[Event] = EVENTS

    @classmethod
    def fit(cls, y: pd.Series, weight: NDArray) -> Regression:
        values = as_number(y)
        edges = np.quantile(values, [0.25, 0.5, 0.75], weights=weight, method="inverted_cdf")
        if edges[1] == values.max():  # ties at the top would leave nothing above the median
            edges[:2] = np.minimum(edges[:2], values[values < edges[1]].max(initial=-np.inf))
        return cls(edges)

    @property
    def groups(self) -> list[str]:
        return [f"at most {self.edges[1]:.4g}", f"above {self.edges[1]:.4g}"]

    @cached_property
    def ranges(self) -> list[str]:
        middle = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(self.edges)]
        return [f"up to {self.edges[0]:.4g}", *middle, f"above {self.edges[-1]:.4g}"]

    def encode(self, y: pd.Series) -> NDArray:
        return np.clip(as_number(y), -1e100, 1e100)

    def decode(self, target: NDArray) -> list[Any]:
        return target.tolist()

    def group_of(self, target: NDArray) -> NDArray[np.intp]:
        return (target > self.edges[1]).astype(np.intp)

    def range_of(self, target: NDArray) -> NDArray[np.intp]:
        return np.searchsorted(self.edges, target)

    def contrasts(self, target: NDArray) -> NDArray[np.float64]:
        return pd.Series(target).rank(pct=True).to_numpy()[:, None]

    def answers(self, target: NDArray) -> sparse.csr_array:
        return sparse.csr_array(np.column_stack([np.ones(len(target)), _tamed(target, self.edges)]))

    def answer_weights(self, agreement: NDArray[np.float64]) -> NDArray[np.float64]:
        """The precision of a normal error that stays within the rule's band this often."""
        return (ndtri((1 + np.clip(agreement, 0.02, 0.98)) / 2) / ndtri(0.95)) ** 2

    def fit_linear(self, X: Any, target: NDArray, weight: NDArray) -> Learner:
        return _Predictions.fit(Ridge(alpha=0.5), X, target, weight)

    def losses(self, scores: NDArray, target: NDArray) -> NDArray[np.float64]:
        tame = _tamed(target)
        return (scores[:, 0] - tame) ** 2 / (tame.var() or 1.0)

    def slopes(self, target: NDArray) -> Slopes:
        tame = _tamed(target)
        return lambda scores: (tame - scores, np.ones_like(scores))

    def fit_rule(
        self, scores: Sequence[NDArray], answers: NDArray | None, target: NDArray, weight: NDArray
    ) -> _Band:
        tame = _tamed(target)
        centre = float(np.average(tame, weights=weight))
        spread = float(tame.std()) or 1.0
        root = np.sqrt(weight) / spread
        terms = np.hstack(scores) - centre
        line = _Line(centre, nnls(terms * root[:, None], (tame - centre) * root)[0], np.inf)
        if answers is not None:
            lines = [_Line(centre, line.mixture, worth) for worth in 2.0 ** np.arange(-6, 8)]
            line = min(lines, key=lambda each: weight @ np.abs(each(scores, answers) - tame))
        return _Band.fit(self, line, line(scores, answers), answers, target, spread)

    def pattern(self, confusions: NDArray, target: NDArray, expected: NDArray) -> str:
        if len(target) < 10:
            return ""
        values, counts = np.unique(target, return_counts=True)
        common, others = values[counts.argmax()], target[target != values[counts.argmax()]]
        if not len(others):
            return f"its values are all {common:.4g}"
        if (
            counts.max() >= max(3, len(target) / 20)
            and common != _tamed(np.append(common, others))[0]
        ):
            share = counts.max() / len(target)
            return f"{share:.0%} are {common:.6g}, which may stand for a missing value"
        offset = f"{abs(np.median(target - expected)):.3g}"
        side = "above" if np.median(target - expected) > 0 else "below"
        scatter = np.median(np.abs(target - expected - np.median(target - expected)))
        shifted = abs(np.median(target - expected)) > 0.6 * scatter
        if np.ptp(expected) > 0:
            order, noise = spearmanr(target, expected).statistic, 2.5 / np.sqrt(len(target))
            slope, _ = np.polyfit(expected, _tamed(target), 1)
            if order < -noise:
                return "its values fall where the rule's rise, as if negated"
            if order < noise and not shifted:
                return "its values show no link to the rule's"
            if order >= noise and slope > 0 and abs(np.log(slope)) > max(0.2, noise / order / 1.2):
                return f"its values vary {slope:.3g} times as much as the rule's"
        if shifted:
            return f"its values run about {offset} {side} the rule's"
        return f"its values scatter around the rule's by about {1.48 * scatter:.3g}"


def _tamed(values: NDArray, quartiles: NDArray | None = None) -> NDArray[np.float64]:
    """The values with the wild ones pulled in."""
    if quartiles is not None and quartiles[0] < quartiles[-1]:
        reach = 20 * (quartiles[-1] - quartiles[0])
        return np.clip(values, quartiles[0] - reach, quartiles[-1] + reach)
    low = np.quantile(values, 0.02, method="higher")
    high = np.quantile(values, 0.98, method="lower")
    return np.clip(values, low - (high - low) / 2, high + (high - low) / 2)


@dataclass(frozen=True)
class _Predictions:
    model: Any
    centre: float
    spread: float

    @classmethod
    def fit(cls, model: Any, X: Any, target: NDArray, weight: NDArray) -> _Predictions:
        if not len(target):
            return cls(None, 0.0, 1.0)
        tame = _tamed(target)
        centre, spread = float(tame.mean()), float(tame.std())
        if not spread or not X.shape[1]:
            return cls(None, centre, 1.0)
        return cls(model.fit(X, (tame - centre) / spread, sample_weight=weight), centre, spread)

    def __call__(self, X: Any) -> NDArray[np.float64]:
        standard = np.zeros(X.shape[0]) if self.model is None else self.model.predict(X)
        return (self.centre + self.spread * standard)[:, None]


@dataclass(frozen=True)
class _Line:
    """The blend of the learners, which is `worth` that many other sources' answers."""

    centre: float
    mixture: NDArray[np.float64]
    worth: float

    def __call__(self, scores: Sequence[NDArray], answers: NDArray | None) -> NDArray[np.float64]:
        learned = self.centre + (np.hstack(scores) - self.centre) @ self.mixture
        if answers is None:
            return learned
        return (self.worth * learned + answers[:, 1]) / (self.worth + answers[:, 0])


@dataclass(frozen=True)
class _Band:
    """The tails of the majority's errors, in strata of the prediction and of being answered."""

    task: Regression
    line: _Line
    cuts: NDArray[np.float64]
    tails: NDArray[np.float64]
    ladders: NDArray[np.float64]  # the predictions and the labels at each of the normal scores

    @classmethod
    def fit(
        cls,
        task: Regression,
        line: _Line,
        expected: NDArray,
        answers: NDArray | None,
        target: NDArray,
        spread: float,
    ) -> _Band:
        strata = int(np.clip(len(target) // 300, 1, 8))
        cuts = np.quantile(expected, np.arange(1, strata) / strata)
        stratum, errors = _stratum(cuts, expected, answers), target - expected
        # A single wild value must not set a tail, however few the rows.
        groups = [errors[stratum == each] for each in range(2 * strata)]
        tails = np.array(
            [np.quantile(_tamed(e if len(e) >= 50 else errors), TAILS) for e in groups]
        )
        least = TRIVIAL_ERROR * spread
        tails = np.where(TAILS < 0.5, np.minimum(tails, -least), np.maximum(tails, least))
        return cls(
            task, line, cuts, tails, np.quantile([expected, target], ndtr(_SCORES), axis=1).T
        )

    def opinion(
        self, scores: Sequence[NDArray], answers: NDArray | None, target: NDArray, voice: NDArray
    ) -> Opinion:
        expected = self.line(scores, answers)
        stratum = _stratum(self.cuts, expected, answers)
        tails = self.tails[stratum].T
        error, height = target - expected, expected - self.task.edges[1]
        far_below, under, below = error < tails[:3]
        above, over, far_above = error > tails[3:]
        lean, scale = height > 0, (tails[3] - tails[2]) / 2.56
        short, beyond = np.where(lean, below, above), np.where(lean, above, below)
        miss, alone = under | over, np.abs(target - self.line(scores, None))
        x, y = (
            np.interp(v, q, _SCORES) for v, q in zip((expected, target), self.ladders, strict=True)
        )
        level, r = np.clip(error / scale, -10, 10), np.clip(error / scale, -4, 4)
        return Opinion(
            expected=expected,
            miss=miss,
            risk=np.full(len(target), 0.1),
            lean=lean.astype(np.intp),
            stray=lean != self.task.group_of(target),
            stray_risk=ndtr(-np.abs(height) / scale),
            events=np.column_stack([above, below, far_above | far_below, short, beyond]),
            surprise=np.abs(error) / scale,
            answered=stratum % 2 == 1,
            backed=miss
            & (2 * alone < np.minimum(np.abs(error), np.abs(target - self.line.centre))),
            credit=1.0 - miss,
            moments=np.column_stack([x, x * x, y, y * y, x * y, r, level, r**2, r**4]),
        )

    def judge(self, scores: Sequence[NDArray], ballots: Ballots, sources: int) -> Judge:
        return _weighted_mean


def _weighted_mean(scores: Sequence[NDArray], ballots: Ballots) -> tuple[NDArray, NDArray]:
    """With the chance that it lies as close to the truth as nine in ten usual answers do."""
    weight = ballots.answers[:, 0]
    mean = ballots.answers[:, 1] / weight
    # The sums hold tamed values, and a lone or unanimous answer must stay as it was given.
    given = pd.Series(ballots.target).groupby(ballots.item)
    label = np.clip(mean, given.min().to_numpy(), given.max().to_numpy())
    return label, 2 * ndtr(ndtri(0.95) * np.sqrt(weight)) - 1


def _stratum(cuts: NDArray, expected: NDArray, answers: NDArray | None) -> NDArray[np.intp]:
    answered = False if answers is None else answers[:, 0] > 1e-9
    return 2 * np.searchsorted(cuts, expected) + answered
