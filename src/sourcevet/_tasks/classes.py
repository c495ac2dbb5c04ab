"""Labels that are classes. A belief is the log chance of each, and a wrong label is any other."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._crowd.accuracies import Accuracies
from sourcevet._crowd.answers import Answers, Beliefs, Inference, Law, Start, Target, Votes
from sourcevet._crowd.confusions import Confusions
from sourcevet._crowd.tally import Tally
from sourcevet._errors import InputError
from sourcevet._tasks.task import LEAST_CHANCE, Array, Link, Outcome, Task
from sourcevet._wording import listing

# With more classes than this, confusions cannot be learned, and each item has its own candidates:
# the commonest of its answers, its gold and the features' likeliest.
MOST_CONFUSED, CANDIDATES, FROM_FEATURES = 128, 16, 3


class Classes(Task):
    """`classes` come commonest first. Two have one score and one event, those of the second."""

    level = "nominal"
    discrete = True

    def __init__(self, names: pd.Index) -> None:
        self.classes, self.groups = names, names.tolist()
        self.outputs = len(names) if len(names) > 2 else 1
        # Between two of many classes, the odds move by the offsets of both.
        self.leeway = Task.leeway / min(2, self.outputs)

    @classmethod
    def fit(cls, labels: pd.Index, y: pd.Series, keys: NDArray[np.uint64]) -> Self:
        codes = labels.get_indexer(y)
        # Ties go by the classes' rows, not their names, so that renaming changes nothing.
        content = np.bincount(codes, keys >> np.uint64(40), len(labels))
        return cls(labels[np.lexsort([content, -np.bincount(codes, minlength=len(labels))])])

    def encode(self, y: pd.Series) -> NDArray:
        return self.classes.get_indexer(y)

    def decode(self, target: Target) -> NDArray:
        return self.classes.to_numpy()[target]

    def group_of(self, target: NDArray) -> NDArray[np.intp]:
        return target

    def base(self, target: NDArray, weight: Array) -> Array:
        counts = np.bincount(target, weight, len(self.classes)) + 0.5
        return self._scores(np.log(counts / counts.sum())[:, None])

    def loss(self, scores: Array, target: NDArray) -> tuple[Array, Array, Array]:
        belief = log_softmax(scores)
        chances = np.exp(belief[-self.outputs :])
        # Of many classes each steps at once, which would overshoot by this factor.
        curvature = chances * (1 - chances) * self.outputs / max(1, self.outputs - 1)
        return -given(belief, target), self._given(target) - chances, curvature

    def link(self, scores: Array, hint: Array | None, target: NDArray) -> Link:
        return log_softmax

    def events(self, belief: Array, target: NDArray) -> tuple[Array, NDArray[np.bool_]]:
        if self.outputs == 1:
            return self._scores(belief), self._given(target)
        return belief - log_rest(belief), self._given(target)

    def adjusted(self, belief: Array, slope: Array | float, shift: Array | float) -> Array:
        return log_softmax(slope * self._scores(belief) + shift)

    def log_chances(self, belief: Array, target: NDArray) -> tuple[Array, Array]:
        right = given(belief, target)
        return right, log_rest(right) - float(np.log(len(belief) - 1))

    def outcome(self, belief: Array, target: NDArray) -> Outcome:
        if self.outputs == 1:
            expected, lead = (belief[1] > belief[0]).astype(np.intp), belief[1]
        else:
            lead = belief.max(axis=0)
            expected = _first_with(belief, lead)
        chance, score = np.exp(lead), np.clip(lead - log_rest(lead), -8, 8)
        risk = np.minimum(chance, 1 - chance) if self.outputs == 1 else 1 - chance
        residual = (target == (1 if self.outputs == 1 else expected)) - chance
        return Outcome(expected, expected != target, risk, score, residual, chance * (1 - chance))

    def prior(self, belief: Array) -> Array:
        return np.exp(belief.T, dtype=np.float64)

    def scores(self, prior: Array) -> tuple[Array, Array | None]:
        return self._scores(np.log(prior.T + LEAST_CHANCE / len(self.classes))), None

    def prior_of(self, predictions: Any, columns: Any = None) -> Array:
        values = np.asarray(predictions)
        if values.size != len(values):
            return probabilities(values, columns, self.classes)
        codes = self.classes.get_indexer(values := values.ravel())
        named = (codes >= 0) | pd.isna(values)
        if (
            not named.all()
            and values.dtype.kind == "f"
            and (near := self._near(values)) is not None
        ):
            return near
        if named.mean() < 0.5:
            raise InputError(
                f"`reference` predicts {listing(pd.unique(values))}, but the classes are "
                f"{listing(self.classes)}. Predict those, or give their probabilities."
            )
        return 1.0 * (codes[:, None] == np.arange(len(self.classes)))

    def _near(self, values: Array) -> Array | None:
        """A prior from numbers that are no class: the chance of the second of two, in order."""
        if self.outputs > 1:
            return None
        chance = values.clip(0, 1) if np.nanmedian(np.abs(values - 0.5)) <= 0.5 else values
        return probabilities(np.column_stack([1 - chance, chance]), None, self.classes)

    def law(self, tally: Tally, start: Start) -> Law:
        if len(self.classes) > MOST_CONFUSED:
            return Accuracies.start(tally, start, len(self.classes))
        return Confusions.start(tally, start)

    def split(self, answers: Answers) -> Votes:
        votes, classes = super().split(answers), len(self.classes)
        return _with_candidates(votes, classes) if classes > MOST_CONFUSED else votes

    def merge(self, answers: Answers, votes: Votes, found: Beliefs, delta: float) -> Inference:
        chances, others = found.chances.T, found.others.T
        if (held := votes.candidates) is not None:
            chances = _of_all(chances, held, len(self.classes))
            others = _of_all(others, held[votes.part], len(self.classes))
        right, label = chances[answers.item, answers.target], chances.argmax(1)
        confidence = chances[np.arange(len(label)), label]
        wary = right
        if answers.prior is not None and len(self.classes) > 2:
            # Evidence grows with the classes as if errors were spread over all, but an item's fall
            # on one rival. Errors that sources share never average out, as the features' do.
            share = np.log2(len(self.classes)) ** -0.7
            belief = chances**share * (answers.prior + LEAST_CHANCE) ** (1 - share)
            wary = belief[answers.item, answers.target] / belief.sum(1)[answers.item]
        return Inference(label, confidence, others, 1 - right, right, wary, None, chances)

    def instead(self, belief: Array, target: NDArray) -> NDArray:
        return np.where(target == np.arange(len(belief))[:, None], -np.inf, belief).argmax(axis=0)

    def wrong_chances(self, chances: Array, base_rates: Array) -> Array:
        return (1 - chances) / (len(self.classes) - 1)

    def _scores(self, belief: Array) -> Array:
        return belief[1:] - belief[:1] if self.outputs == 1 else belief

    def _given(self, target: NDArray) -> NDArray[np.bool_]:
        return target == np.arange(len(self.classes))[-self.outputs :, None]


def _first_with(values: Array, top: Array) -> NDArray[np.intp]:
    """`argmax` along the first axis, which NumPy does several times slower."""
    rank = np.arange(len(values), 0, -1, dtype=np.uint16)[:, None]
    return len(values) - ((values == top) * rank).max(axis=0).astype(np.intp)


def _with_candidates(votes: Votes, classes: int) -> Votes:
    """Votes and gold as places among each item's candidates, in which -1 is no class."""
    given, gold = votes.part * classes + votes.value, votes.gold_parts * classes + votes.gold
    each, guessed = np.arange(votes.parts)[:, None], gold[:0]
    if votes.prior is not None:
        guessed = each * classes + np.argpartition(-votes.prior, FROM_FEATURES)[:, :FROM_FEATURES]
    pairs, pair = np.unique(np.r_[given, gold, guessed.ravel()], return_inverse=True)
    worth = np.repeat([1, len(given) + 2, 1], [len(given), len(gold), guessed.size])
    part, place = pairs // classes, np.empty_like(pairs)
    place[np.lexsort([-np.bincount(pair, worth), part])] = np.arange(len(pairs))
    place = np.minimum(place - np.searchsorted(part, part), CANDIDATES - 1)
    held = np.full((votes.parts, CANDIDATES), -1)
    held[part, place] = pairs % classes
    held[:, -1], prior = -1, None
    if votes.prior is not None:
        prior = votes.prior[each, held] * (held >= 0)
        prior[:, -1] = (1 - prior.sum(1)).clip(0)
    value, known, _ = np.split(place[pair], np.cumsum([len(given), len(gold)]))
    return replace(votes, value=value, gold=known, prior=prior, classes=CANDIDATES, candidates=held)


def _of_all(chances: Array, held: NDArray[np.intp], classes: int) -> Array:
    """From the candidates' chances. The last is shared evenly by the classes that are not held."""
    rest = chances[:, -1] / (classes - (held >= 0).sum(1))
    every = np.repeat(rest.astype(np.float32)[:, None], classes, axis=1)
    every[np.nonzero(held >= 0)[0], held[held >= 0]] = chances[held >= 0]
    return every


def log_softmax(scores: Array, hint: Array | None = None) -> Array:
    if len(scores) == 1:
        scores = np.concatenate([np.zeros_like(scores), scores])
    scores = scores - scores.max(axis=0)
    scores -= np.log(np.exp(scores).sum(axis=0))
    return scores


def log_rest(log_chance: Array) -> Array:
    """log(1 - p), which stays finite where p rounds to 1."""
    return np.log(1 + 1e-6 - np.exp(log_chance))


def given(belief: Array, target: NDArray) -> Array:
    return belief.ravel().take(target * len(target) + np.arange(len(target)))


def probabilities(values: NDArray, columns: Any, names: pd.Index) -> Array:
    """Probabilities, put in the order of `names`. Unnamed columns are in sorted order."""
    if columns is None or not (pd.Index(columns).isin(names).all() or names.isin(columns).all()):
        if values.ndim != 2 or values.shape[1] != len(names):
            raise InputError(
                f"`reference` has the shape {values.shape}, but there are {len(names):,} classes. "
                "Give one column for each, in sorted order or named after it."
            )
        columns = names.sort_values()
    if values.dtype.kind not in "fiub" or ((values < 0) | (values > 1)).any():
        raise InputError("`reference` must hold probabilities, from 0 to 1.")
    values = np.nan_to_num(values, nan=1 / len(names))  # as where a row has no label
    return np.column_stack([values, np.zeros(len(values))])[:, pd.Index(columns).get_indexer(names)]
