"""What the filter needs to know of a kind of label.

Arrays are by output first and by row second. *Scores* are what a learner gives. A *belief* is the
task's own form of p(y | x). A *prior* is a belief in the form of `Answers.prior`, which is also the
form in which users give predictions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._crowd.answers import Answers, Beliefs, Inference, Law, Start, Target, Votes
from sourcevet._crowd.tally import Tally

Array = NDArray[Any]
# From scores, and any hint of their spread, to a belief.
Link = Callable[[Array, Array | None], Array]

# No probability that comes from outside is taken to be nearer than this to 0 or 1.
LEAST_CHANCE = 1e-3


# Twelve times the odds is the gap between the two most unlike hospitals in the heart disease data.
SITE_ODDS = float(np.log(12))


class Outcome(NamedTuple):
    """The likeliest label, whether the given one `miss`es it, and the `risk` that it would.

    `residual` is the label less its expectation, along the `score`, and has the `variance`. An
    amount lies above the expected one by an `offset`, in the log odds of its events.
    """

    expected: NDArray
    miss: NDArray[np.bool_]
    risk: Array
    score: Array
    residual: Array
    variance: Array
    offset: Array | float = 0.0


class Task(ABC):
    """`outputs` counts the scores. `groups` names the coarse labels that confusions are between."""

    # How Krippendorff's alpha compares two labels.
    level: ClassVar[str]
    # Whether the labels are few enough for one to be given in place of another.
    discrete: ClassVar[bool] = False
    # How far a source may move the log odds of an event, beyond choosing its rows, before it is
    # rejected. Beyond the `site_effect` it loses its weight, unless other sources differ as much.
    leeway: float = SITE_ODDS
    site_effect: float = float(np.log(3))

    outputs: int
    parts: int = 1
    groups: list[Any]
    # The labels, for `Audit.classes`.
    classes: pd.Index

    @property
    def ordered(self) -> bool:
        """Whether the labels lie on a scale, so that errors have a size and events are its cuts."""
        return self.level in ("ordinal", "interval")

    @classmethod
    @abstractmethod
    def fit(cls, labels: pd.Index, y: pd.Series, keys: NDArray[np.uint64]) -> Self:
        """From all the `labels`, and a sample's labels with a hash of each row."""

    @abstractmethod
    def encode(self, y: pd.Series) -> NDArray: ...

    @abstractmethod
    def decode(self, target: Target) -> NDArray: ...

    @abstractmethod
    def group_of(self, target: NDArray) -> NDArray[np.intp]: ...

    @abstractmethod
    def base(self, target: NDArray, weight: Array) -> Array:
        """The scores of a rule that knows nothing of the row, as one column."""

    @abstractmethod
    def loss(self, scores: Array, target: NDArray) -> tuple[Array, Array, Array]:
        """Each row's loss, and its downward slope and its curvature in each score."""

    @abstractmethod
    def link(self, scores: Array, hint: Array | None, target: NDArray) -> Link: ...

    @abstractmethod
    def events(self, belief: Array, target: NDArray) -> tuple[Array, NDArray[np.bool_]]:
        """Yes-or-no questions about the label: the log odds of each, and its answer."""

    @abstractmethod
    def adjusted(self, belief: Array, slope: Array | float, shift: Array | float) -> Array:
        """The belief in which each event's log odds l are slope * l + shift."""

    @abstractmethod
    def log_chances(self, belief: Array, target: NDArray) -> tuple[Array, Array]:
        """The log chance of the given label if it follows the rule, and if it is a wrong one."""

    @abstractmethod
    def outcome(self, belief: Array, target: NDArray) -> Outcome: ...

    @abstractmethod
    def prior(self, belief: Array) -> Array: ...

    @abstractmethod
    def scores(self, prior: Array) -> tuple[Array, Array | None]:
        """The scores that stand for a prior, and any hint of their spread."""

    @abstractmethod
    def prior_of(self, predictions: Any, columns: Any = None) -> Array:
        """Read a user's predictions. `columns` names those of a table of probabilities."""

    @abstractmethod
    def law(self, tally: Tally, start: Start) -> Law:
        """How sources vote on shared items. With the next three, a task is a crowd's `Kind`."""

    @abstractmethod
    def merge(self, answers: Answers, votes: Votes, found: Beliefs, delta: float) -> Inference: ...

    def split(self, answers: Answers) -> Votes:
        return Votes.whole(answers, len(self.classes))

    def codes(self, target: Target) -> NDArray[np.intp]:
        return target

    def for_features(self, y: pd.Series) -> Self:
        """The task as it is best learned where there are no items, from a sample's labels."""
        return self

    def for_items(self, y: pd.Series, items: pd.Series) -> Self:
        """The same, where answers to one item can be compared."""
        return self

    def answers(self, y: pd.Series) -> Target:
        """The labels in the form of `Answers.target`."""
        return self.encode(y)

    def to_fit(self, target: NDArray) -> NDArray:
        """The labels in the form in which a user's estimator learns them."""
        return self.decode(target)

    def shown(self, target: Target) -> list[Any]:
        """The labels as a result holds them."""
        return self.decode(target).tolist()

    def instead(self, belief: Array, target: NDArray) -> NDArray:
        """The likeliest label, given that this one is wrong."""
        return self.outcome(belief, target).expected

    def match(self, given: Target, gold: Target) -> Array:
        """How far each answer is right, from 0 to 1."""
        return 1.0 * (given == gold)

    def wrong_chances(self, chances: Array, base_rates: Array) -> Array:
        """The chances of events under a wrong label, from those under the rule."""
        return base_rates

    def errors(self, belief: Array, target: NDArray) -> Array | None:
        """Each label less its expectation, in the labels' unit, where they have one."""
        return None

    def pattern(self, belief: Array, target: NDArray, like: NDArray) -> dict[str, float]:
        """Figures on how one source's labels depart from the rule.

        For each of its rows, `like` has a few labels that others gave where the rule says the same.
        """
        return {}
