"""Labels that are amounts. A belief is the centre and the scale of Student's t, of four degrees.

The events are "above each sixth of the labels". A wrong label is drawn from a Cauchy law as wide
as the labels are, so that a wild value is one wrong label and no more.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from sourcevet._columns.ranges import LEAST_FACTOR
from sourcevet._crowd.answers import Answers, Beliefs, Inference, Law, Start, Target, Votes
from sourcevet._crowd.lines import MAD
from sourcevet._crowd.measurements import Measurements
from sourcevet._crowd.tally import Tally
from sourcevet._errors import InputError
from sourcevet._table.kinds import as_number
from sourcevet._tasks.scale import Rounding, Scale
from sourcevet._tasks.task import Array, Link, Outcome, Task

# Of Student's t: the log odds of exceeding a value grow by this for each scale. One error in four
# lies beyond USUAL scales, and one in twenty beyond SELDOM.
STEEPNESS, USUAL, SELDOM = 1.5, 1.344, 2.776
# An error of a thirtieth of the labels' spread is no sign of anything, however exact the rule.
LEAST_SCALE = 0.03
# An answer to a shared item is wrong beyond this many of a typical member's errors.
GROSS = 3.0


class Amounts(Task):
    level = "interval"
    outputs = 1
    classes = pd.Index([])
    rounding = Rounding()

    def __init__(self, scale: Scale, values: Array) -> None:
        ordered, counts = np.unique(values, return_counts=True)
        if counts.max() > (most := max(1, (len(values) - counts.max()) // 5)):
            # A pile, such as of zeros, fills one sixth only, or the rest would have too few cuts.
            values = np.repeat(ordered, np.minimum(counts, most))
        cuts = np.quantile(values, np.arange(1, 6) / 6, method="lower")
        # A cut lies midway to the next value, so that many equal labels are clearly on one side.
        cuts = np.unique(np.minimum(cuts, ordered[max(0, len(ordered) - 2)]))
        following = ordered[np.minimum(np.searchsorted(ordered, cuts) + 1, len(ordered) - 1)]
        self.scale, self.cuts = scale, scale.read(cuts / 2 + following / 2)
        ends = [f"{cut:.4g}" for cut in self.decode(self.cuts)]
        between = [f"{low} to {high}" for low, high in pairwise(ends)]
        self.groups = [f"up to {ends[0]}", *between, f"over {ends[-1]}"]

    @classmethod
    def fit(cls, labels: pd.Index, y: pd.Series, keys: NDArray[np.uint64]) -> Self:
        return cls(Scale.fit(as_number(y)), as_number(y))

    def for_features(self, y: pd.Series) -> Self:
        """Prices and counts have a long tail, in which errors are in proportion to the label."""
        values = as_number(y)
        least, low, middle, high = np.quantile(values, [0.001, 0.2, 0.5, 0.8])
        origin, bend = 0.0, None
        if high - middle > 1.5 * (middle - low) or middle <= least:
            above = values[values > least] - least
            origin, bend = least, float(np.quantile(above, 0.1)) if len(above) else None
        task = type(self)(Scale.fit(values, origin, bend), values)
        # Sites lie closer together than raters do: this is about one error of the rule.
        task.leeway = float(np.log(5))
        return task

    def for_items(self, y: pd.Series, items: pd.Series) -> Self:
        values, item = as_number(y), pd.factorize(items)[0]
        task = type(self)(Scale.of_answers(values, item), values)
        task.rounding = Rounding.of_answers(values, item)
        return task

    def encode(self, y: pd.Series) -> NDArray:
        return self.scale.read(as_number(y))

    def decode(self, target: Target) -> NDArray:
        return self.scale.rounded(self.scale.values(target))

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
        scales = [
            max(*np.quantile(errors[part], [0.75, 0.95]) / [USUAL, SELDOM], LEAST_SCALE)
            for part in parts
        ]
        if hint is not None:
            # A hint can single out one source, whose own errors must not set their scale.
            scales = np.minimum.accumulate(scales[::-1])[::-1].tolist()
        return partial(_belief, [float(np.median(along[part])) for part in parts], scales)

    def events(self, belief: Array, target: NDArray) -> tuple[Array, NDArray[np.bool_]]:
        cuts = self.cuts[:, None]
        return STEEPNESS * (belief[0] - cuts) / belief[1], target > cuts

    def adjusted(self, belief: Array, slope: Array | float, shift: Array | float) -> Array:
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

    def outcome(self, belief: Array, target: NDArray) -> Outcome:
        errors, risk = (target - belief[0]) / belief[1], np.full(len(target), 0.25)
        residual, miss = np.clip(errors, -2, 2), np.abs(errors) > USUAL
        offset = STEEPNESS * np.clip(errors, -2 * SELDOM, 2 * SELDOM)
        return Outcome(belief[0], miss, risk, belief[0], residual, residual**2, offset)

    def prior(self, belief: Array) -> Array:
        return belief.T * np.array([1, np.sqrt(2)])

    def scores(self, prior: Array) -> tuple[Array, Array | None]:
        return prior.T[:1], prior[:, 1] if prior.shape[1] > 1 else None

    def prior_of(self, predictions: Any, columns: Any = None) -> Array:
        values = np.asarray(predictions)
        if values.dtype.kind not in "fiu" or values.size != len(values):
            raise InputError("`reference` must hold one number for each row.")
        return np.nan_to_num(self.scale.read(values.reshape(-1, 1)))

    def law(self, tally: Tally, start: Start) -> Law:
        return Measurements.start(tally, start, float(np.ptp(self._about(np.zeros(1), 1))))

    def codes(self, target: Target) -> NDArray[np.intp]:
        return np.searchsorted(np.quantile(target, np.arange(1, 10) / 10), target)

    def split(self, answers: Answers) -> Votes:
        """Items to which all give one common value, such as 0 or a code, show no error's size."""
        some = np.empty(answers.items)
        some[answers.item], some[answers.gold_items] = answers.target, answers.gold
        same = np.bincount(answers.item, answers.target != some[answers.item]) == 0
        value = pd.factorize(some)[0]
        common = np.bincount(value)[value] > 1 + answers.items / 100
        telling = ~(same & common) | (np.bincount(answers.item) == 1)
        return replace(super().split(answers), count=telling.astype(np.float32))

    def merge(self, answers: Answers, votes: Votes, found: Beliefs, delta: float) -> Inference:
        """The label is the mean near the likeliest amount, as answers far apart have no middle.

        Its confidence is the chance of lying within a typical member's error of the truth.
        """
        edges, chances, item = found.table.edges, found.chances.T, answers.item
        assert edges is not None
        edges[answers.gold_items] = answers.gold[:, None]
        points, widths = (edges[:, 1:] + edges[:, :-1]) / 2, np.diff(edges) + 1e-100
        each, error = np.arange(answers.items), found.law.error

        def within(at: NDArray, centre: Array, reach: float) -> Array:
            """The chances of the stretches of some items, as far as they lie within reach."""
            inside = (reach - np.abs(points[at] - centre[:, None])) / widths[at] + 0.5
            return chances[at] * inside.clip(0, 1)

        mode = points[each, (chances / widths).argmax(1)]
        near = within(each, mode, 2 * GROSS * error)
        label = mode + (near * (points - mode[:, None])).sum(1) / near.sum(1)
        least, most = pd.Series(answers.target).groupby(item).agg(["min", "max"]).to_numpy().T
        unknown, step = ~np.isin(each, answers.gold_items), self.rounding.step
        if self.rounding.counts:
            whole = self.scale.read(np.rint(self.scale.values(label) / step) * step)
            label = np.where(unknown & (least < most), whole, label)
        # Members who agree exactly have no error but the least that the model allows.
        reach = GROSS * error if error**2 < 2 * found.law.lines.floor else error
        confidence = within(each, label, reach).sum(1).clip(0, 1)
        low, high = (_quantiles(edges, chances, level) for level in (delta / 2, 1 - delta / 2))
        # What all sources give stands, unless gold or the features rule it out.
        label = np.where((least == most) & (low <= least) & (least <= high), least, label)
        shared = ndtri(delta / 2) * np.sqrt(found.law.lines.shared) * unknown
        low, high = label - np.hypot(label - low, shared), label + np.hypot(high - label, shared)
        # Answers that agree share their rounding, which no number of them takes away.
        least, most = self._about(label, (1 - delta) * unknown)
        bounds = np.column_stack([np.minimum(low, least), np.maximum(high, most)])

        others, around = found.others.T, points[item] - label[item, None]
        shift = (others * around).sum(1)
        spread = np.sqrt((others * (around - shift[:, None]) ** 2).sum(1))
        # A harsh but steady source is judged on its own scale, and need redo nothing.
        offset, gain = (e[answers.source] for e in found.law.steady)
        others = np.column_stack([offset + gain * (label[item] + shift), spread])
        sound = within(item, (answers.target - offset) / gain, GROSS * error).sum(1).clip(0, 1)
        near_enough = min(GROSS * error, found.law.lines.spread / 2)
        credit = within(item, answers.target, near_enough).sum(1).clip(0, 1)
        return Inference(label, confidence, others, 1 - sound, credit, credit, bounds)

    def _about(self, target: Array, steps: Array | float) -> Array:
        """The two ends of a stretch about each target, which is so many rounding steps wide."""
        if not self.rounding.step:
            return np.stack([target, target])
        half = self.rounding.step * steps / 2
        return np.stack([self.scale.read(self.scale.values(target) + e) for e in (-half, half)])

    def shown(self, target: Target) -> list[Any]:
        return [float(f"{value:.12g}") for value in self.decode(target).tolist()]

    def match(self, given: Target, gold: Target) -> Array:
        """Within half of the labels' spread."""
        return 1.0 * (np.abs(given - gold) <= 0.5)

    def errors(self, belief: Array, target: NDArray) -> Array:
        return self.decode(target) - self.decode(belief[0])

    def pattern(self, belief: Array, target: NDArray, like: NDArray) -> dict[str, float]:
        ranks = pd.DataFrame([target, belief[0]]).T.rank()
        errors = self.errors(belief, target)
        offset = float(np.median(errors))
        found = {"offset": offset, "scatter": float(MAD * np.median(abs(errors - offset)))}
        found["order"] = float(np.nan_to_num(ranks.corr().iloc[0, 1]))
        own, usual = (np.ptp(np.quantile(self.decode(each), [0.1, 0.9])) for each in (target, like))
        found |= {"range": float(own / usual)} if usual else {}
        return found | self._factor(belief, target, like)

    def _factor(self, belief: Array, target: NDArray, like: NDArray) -> dict[str, float]:
        """The labels' unit over the others', if that fits them and a shift does not."""
        # A zero is the same in every unit.
        own, theirs = (~np.isclose(each, self.scale.read(np.zeros(1))) for each in (target, like))
        if not (own.any() and theirs.any()):
            return {}
        given, usual, steps = self.decode(target), self.decode(like), np.linspace(0.1, 0.9, 9)
        factor = np.median(
            np.quantile(abs(given[own]), steps) / np.quantile(abs(usual[theirs]), steps)
        )
        if abs(np.log(factor)) < np.log(LEAST_FACTOR):
            return {}

        def error(values: Array, shown: NDArray[np.bool_]) -> float:
            return np.quantile((abs(self.scale.read(values) - belief[0]) / belief[1])[shown], 0.75)

        shifted = error(given - np.median(given - self.decode(belief[0])), own)
        fits = error(given / factor, own) < min(shifted / 1.2, 1.5 * error(usual, theirs))
        return {"factor": float(factor)} if fits else {}


class SquaredError:
    """The loss of least squares, for amounts that are standardised."""

    outputs = 1

    def base(self, target: NDArray, weight: Array) -> Array:
        return np.zeros((1, 1))

    def loss(self, scores: Array, target: NDArray) -> tuple[Array, Array, Array]:
        error = target - scores
        return error[0] ** 2 / 2, error, np.ones_like(error)


def _quantiles(edges: Array, chances: Array, level: float) -> Array:
    """Of each row's histogram, which within a stretch is taken to be like a normal law."""
    below = np.pad(chances.cumsum(1, dtype=float), [(0, 0), (1, 0)])
    at = (below[:, 1:-1] < level).sum(1)[:, None] + [0, 1]
    low, high = np.take_along_axis(edges, at, 1).T
    start, end = ndtri(np.take_along_axis(below, at, 1).clip(1e-9, 1 - 1e-9)).T
    return low + (high - low) * ((ndtri(level) - start) / (end - start + 1e-12)).clip(0, 1)


def _belief(places: list[float], scales: list[float], scores: Array, hint: Array | None) -> Array:
    return np.stack([scores[0], np.interp(scores[0] if hint is None else hint, places, scales)])
