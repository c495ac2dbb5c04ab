"""Labels that are classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from sourcevet._filter.boosting import Slopes
from sourcevet._filter.task import Ballots, Event, Judge, Learner, Opinion
from sourcevet._wording import quote

OTHER_CLASSES = "(other classes)"
# A hard item misleads several sources at once, so their answers say less than their sum.
ANSWER_DISCOUNT = 0.75
# For each class, a source starts with this many answers like everyone's.
HABIT_PRIOR = 4


@dataclass(frozen=True)
class Classification:
    """`classes` come commonest first. Past `most_groups`, the rarer ones share the last group."""

    classes: pd.Index
    most_groups: int
    events: Sequence[Event] = ()

    @classmethod
    def fit(cls, labels: pd.Index, y: pd.Series, hashes: NDArray, most: int) -> Classification:
        codes = labels.get_indexer(y)
        # Ties go by the classes' rows, not their names, so that renaming changes nothing.
        content = np.bincount(codes, hashes >> np.uint64(40), len(labels))
        return cls(labels[np.lexsort([content, -np.bincount(codes, minlength=len(labels))])], most)

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @cached_property
    def ranges(self) -> list[Any]:
        if len(self.classes) <= self.most_groups:
            return self.classes.tolist()
        return [*self.classes[: self.most_groups - 1].tolist(), OTHER_CLASSES]

    @cached_property
    def groups(self) -> list[str]:
        return ["a rarer class" if name is OTHER_CLASSES else quote(name) for name in self.ranges]

    def encode(self, y: pd.Series) -> NDArray:
        return self.classes.get_indexer(y)

    def decode(self, target: NDArray) -> list[Any]:
        return self.classes[target].tolist()

    def group_of(self, target: NDArray) -> NDArray[np.intp]:
        return np.minimum(target, len(self.ranges) - 1)

    range_of = group_of

    def contrasts(self, target: NDArray) -> NDArray[np.float64]:
        columns = min(self.outputs, 12)
        return np.eye(columns)[target % columns][:, int(columns == 2) :]

    def answers(self, target: NDArray) -> sparse.csr_array:
        layout = (np.ones(len(target)), target, np.arange(len(target) + 1))
        return sparse.csr_array(layout, shape=(len(target), self.outputs))

    def answer_weights(self, agreement: NDArray[np.float64]) -> NDArray[np.float64]:
        """The log odds of a right answer, as wrong ones tend to fall on the same rival class.

        Among many classes, a source that is right less than half the time still has a small voice.
        """
        right = np.clip(agreement, 0.02, 0.98)
        log_odds = np.log(right / (1 - right))
        return np.maximum(log_odds, (log_odds + np.log(self.outputs - 1)) / 4)

    def fit_linear(self, X: Any, target: NDArray, weight: NDArray) -> Learner:
        steps = 100 if self.outputs <= 30 else 25
        model = LogisticRegression(max_iter=steps, tol=3e-4 if self.outputs <= 30 else 1e-5)
        # Heavier rows are a lighter penalty, whose own parameter differs between releases.
        return _Logits.fit(model, X, target, 4 * weight, self.outputs)

    def losses(self, scores: NDArray, target: NDArray) -> NDArray[np.float64]:
        return 1.0 * (scores.argmax(axis=1) != target)

    def slopes(self, target: NDArray) -> Slopes:
        given = target == np.arange(self.outputs)[:, None]

        def of_log_loss(scores: NDArray) -> tuple[NDArray, NDArray]:
            chances = _softmax(scores.T).T
            # Every class steps at once, which would overshoot by this factor.
            return given - chances, chances * (1 - chances) * self.outputs / (self.outputs - 1)

        return of_log_loss

    def fit_rule(
        self, scores: Sequence[NDArray], answers: NDArray | None, target: NDArray, weight: NDArray
    ) -> _Blend:
        prior: NDArray = np.bincount(target, weight, self.outputs) + 0.5
        prior /= prior.sum()
        terms = np.stack(_terms(scores, answers, prior))
        terms -= terms[:, np.arange(len(target)), target, None]
        base = np.log(prior) - np.log(prior)[target, None]

        def loss(mixture: NDArray) -> tuple[float, NDArray]:
            chances = _softmax(base + np.tensordot(mixture, terms, 1))
            given = chances[np.arange(len(target)), target]
            slope = terms.reshape(len(terms), -1) @ (chances * weight[:, None]).ravel()
            # The penalty keeps a rule that was never wrong on a few rows from being certain.
            return mixture @ mixture / 2 - weight @ np.log(given + 1e-300), mixture + slope

        start, bounds = np.full(len(terms), 1 / len(terms)), [(0, None)] * len(terms)
        fitted = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-5})
        # A class of a few rows is too ill known for its odds over its base rate to mean anything.
        return _Blend(self, prior, prior + 5 / max(1, len(target)), fitted.x)

    def pattern(self, confusions: NDArray, target: NDArray, expected: NDArray) -> str:
        wrong = confusions[confusions[:, 0] != confusions[:, 1]]
        if not len(wrong):
            return ""
        given = np.bincount(confusions[:, 1], confusions[:, 2])
        if given.max() >= 0.95 * given.sum():
            share = given.max() / given.sum()
            return f"it gives {self.groups[given.argmax()]} to {share:.0%} of all its rows"
        rule, label, rows = wrong[0]
        missed, guessing = wrong[:, 2].sum(), (1 - 1 / self.outputs) * given.sum()
        commonest = f"{self.groups[label]} where the rule gives {self.groups[rule]}"
        # Each class's commonest wrong label, as the rows come largest first.
        swapped = wrong[np.unique(wrong[:, 0], return_index=True)[1], 2].sum()
        if self.outputs == 2 and missed >= 1.25 * guessing:
            return f"it mostly has {self.groups[0]} and {self.groups[1]} the other way round"
        if self.outputs > 2 and swapped >= max(0.7 * given.sum(), 3 * self.outputs):
            return f"it gives each class another's name, such as {commonest}"
        if rows >= (0.7 if self.outputs == 2 else 0.15) * missed:
            return f"most often it gives {commonest}"
        if missed >= 0.9 * guessing:
            return "that is no better than guessing"
        return "its labels differ in no one direction"


@dataclass(frozen=True)
class _Logits:
    """A fitted classifier's logits for all classes, with a low one for any that it never saw."""

    model: Any
    seen: NDArray[np.intp]
    classes: int

    @classmethod
    def fit(cls, model: Any, X: Any, target: NDArray, weight: NDArray, classes: int) -> _Logits:
        seen = np.unique(target)
        can_learn = len(seen) > 1 and X.shape[1] > 0
        return cls(model.fit(X, target, sample_weight=weight) if can_learn else None, seen, classes)

    def __call__(self, X: Any) -> NDArray[np.float64]:
        if self.model is None:
            return np.zeros((X.shape[0], self.classes))
        known = self.model.decision_function(X)
        if known.ndim == 1:
            known = np.stack([np.minimum(-known, 0), np.minimum(known, 0)]).T
        else:
            known -= known.max(axis=1, keepdims=True)
        if len(self.seen) == self.classes:
            return np.maximum(known, -12)
        logits = np.full((X.shape[0], self.classes), -12.0)
        logits[:, self.seen] = np.maximum(known, -12)
        return logits


def _terms(scores: Sequence[NDArray], answers: NDArray | None, prior: NDArray) -> list[NDArray]:
    """The evidence beyond the base rate. Many answers count for less than their sum."""
    terms = [score - np.log(prior) for score in scores]
    return terms if answers is None else [*terms, answers, np.log1p(answers)]


def _softmax(logits: NDArray) -> NDArray[np.float64]:
    # NumPy reduces a short last axis slowly, unless that axis is the outer one in memory.
    chances = np.asfortranarray(logits)
    chances = np.exp(chances - chances.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    return chances


@dataclass(frozen=True)
class _Blend:
    task: Classification
    prior: NDArray[np.float64]
    lean_prior: NDArray[np.float64]
    mixture: NDArray[np.float64]

    def chances(self, scores: Sequence[NDArray], answers: NDArray | None) -> NDArray[np.float64]:
        """Of each label from an honest source. Without `answers`, from the features alone."""
        terms = zip(self.mixture, _terms(scores, answers, self.prior), strict=False)
        return _softmax(np.log(self.prior) + sum(share * term for share, term in terms))

    def truth(self, scores: Sequence[NDArray], answers: NDArray) -> NDArray[np.float64]:
        """The chance of each class being the true one, given every answer.

        The features' odds were learned on noisy labels, and so understate.
        """
        learned = np.log(self.chances(scores, None) / self.prior + 1e-12)
        return _softmax(np.log(self.prior) + 2 * learned + ANSWER_DISCOUNT * answers)

    def opinion(
        self, scores: Sequence[NDArray], answers: NDArray | None, target: NDArray, voice: NDArray
    ) -> Opinion:
        chances, rows = self.chances(scores, answers), np.arange(len(target))
        expected, lean = chances.argmax(axis=1), (chances / self.lean_prior).argmax(axis=1)
        answered = backed = np.zeros(len(rows), dtype=bool)
        credit = 1.0 * (expected == target)
        if answers is not None:
            answered, every = answers.sum(axis=1) > 1e-9, answers.copy()
            every[rows, target] += voice
            credit = self.truth(scores, every)[rows, target]
            alone = self.chances(scores, None)
            backed = alone[rows, target] > np.maximum(
                alone[rows, expected], 1.05 * self.prior[target]
            )
        return Opinion(
            expected=expected,
            miss=expected != target,
            risk=1 - chances[rows, expected],
            lean=self.task.group_of(lean),
            stray=lean != target,
            stray_risk=1 - chances[rows, lean],
            events=np.empty((len(rows), 0), dtype=bool),
            surprise=chances[rows, expected] - chances[rows, target],
            answered=answered,
            backed=backed,
            credit=credit,
            moments=np.empty((len(rows), 0)),
        )

    def judge(self, scores: Sequence[NDArray], ballots: Ballots, sources: int) -> Judge:
        """Learn which classes each source tends to confuse, as Dawid and Skene do."""
        judge, classes = _Judge(self, None), self.task.outputs
        for _ in range(3 if classes == len(self.task.ranges) else 0):
            counts = np.zeros((sources, classes, classes))  # by source, answer and truth
            truth = judge.chances(scores, ballots)[ballots.item] * ballots.share[:, None]
            np.add.at(counts, (ballots.source, ballots.target), truth)
            usual = counts.sum(axis=0) + 0.5
            counts += HABIT_PRIOR * usual / usual.sum(axis=0)
            judge = _Judge(self, np.log(counts / counts.sum(axis=1, keepdims=True)))
        return judge


@dataclass(frozen=True)
class _Judge:
    """`habits` has each source's log chance of each answer to each class, if classes are few."""

    blend: _Blend
    habits: NDArray[np.float64] | None

    def chances(self, scores: Sequence[NDArray], ballots: Ballots) -> NDArray[np.float64]:
        if self.habits is None:
            return self.blend.truth(scores, ballots.answers)
        evidence = np.log(self.blend.chances(scores, None) + 1e-12)
        said = self.habits[ballots.source, ballots.target] * ballots.share[:, None]
        np.add.at(evidence, ballots.item, said)
        return _softmax(ANSWER_DISCOUNT * evidence)

    def __call__(self, scores: Sequence[NDArray], ballots: Ballots) -> tuple[NDArray, NDArray]:
        # The features only settle between the answers given: they never overrule them all.
        chances = self.chances(scores, ballots)
        label = np.where(ballots.answers > 0, chances, -1).argmax(axis=1)
        return label, chances[np.arange(len(label)), label]
