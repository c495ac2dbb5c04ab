"""What the filter needs from a kind of label. A new kind implements these two protocols."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._filter.boosting import Slopes

# A row's level is how many of these its risk of a miss reaches: 0 where the rule is surest.
RISK_EDGES = np.array([0.01, 0.04, 0.1, 0.2, 0.35, 0.5, 0.75, 0.9])
LEVELS = len(RISK_EDGES) + 1


class Opinion(NamedTuple):
    """What the majority's rule makes of each row, and how the row's label compares.

    A `miss` contradicts the `expected` label, and an honest source has the `risk` of one. The rule
    also `leans` to the group of labels that it favours most above its base rate, which lets a rare
    class be tested; a `stray` is a label outside the lean. `events` are further kinds of miss.

    A row is `answered` if another source with a voice labelled its item, and a miss is `backed` if
    the features alone side with it. `credit`, the chance that the label is right, goes into a
    source's quality and never into its verdict. `moments` are summed for quantities only.
    """

    expected: NDArray
    miss: NDArray[np.bool_]
    risk: NDArray[np.float64]
    lean: NDArray[np.intp]
    stray: NDArray[np.bool_]
    stray_risk: NDArray[np.float64]
    events: NDArray[np.bool_]
    surprise: NDArray[np.float64]
    answered: NDArray[np.bool_]
    backed: NDArray[np.bool_]
    credit: NDArray[np.float64]
    moments: NDArray[np.float64]

    def take(self, rows: NDArray) -> Opinion:
        fields: list[NDArray] = list(self)
        return Opinion(*(field[rows] for field in fields))


@dataclass(frozen=True)
class Event:
    """A kind of miss that no base rate excuses, and how often an honest source has it."""

    wording: str
    rate: float


class Learner(Protocol):
    def __call__(self, X: Any) -> NDArray[np.float64]:
        """Scores for rows: one column for each class, or a single one."""


class Ballots(NamedTuple):
    """`answers` are summed by item, and the rest is by row. `share` splits a repeated say."""

    answers: NDArray[np.float64]
    item: NDArray[np.intp]
    source: NDArray[np.intp]
    target: NDArray
    share: NDArray[np.float64]


class Judge(Protocol):
    def __call__(self, scores: Sequence[NDArray], ballots: Ballots) -> tuple[NDArray, NDArray]:
        """Each item's label, and the confidence in it."""


class Rule(Protocol):
    """Turns the learners' scores and other sources' answers into a calibrated opinion."""

    def opinion(
        self, scores: Sequence[NDArray], answers: NDArray | None, target: NDArray, voice: NDArray
    ) -> Opinion:
        """`answers` are other sources' alone. `voice` is the weight of each row's own source."""

    def judge(self, scores: Sequence[NDArray], ballots: Ballots, sources: int) -> Judge:
        """Learn from these items how to settle any item's answers."""


class Task(Protocol):
    """Labels fall into a few `groups`, which base rates are counted in, and finer `ranges`."""

    @property
    def outputs(self) -> int: ...
    @property
    def groups(self) -> Sequence[str]: ...
    @property
    def ranges(self) -> Sequence[Any]: ...
    @property
    def events(self) -> Sequence[Event]: ...

    def encode(self, y: pd.Series) -> NDArray: ...
    def decode(self, target: NDArray) -> list[Any]: ...
    def group_of(self, target: NDArray) -> NDArray[np.intp]: ...
    def range_of(self, target: NDArray) -> NDArray[np.intp]: ...

    def contrasts(self, target: NDArray) -> NDArray[np.float64]:
        """A few numeric columns that stand for the label, for comparing sources without a model."""

    def answers(self, target: NDArray) -> sparse.csr_array:
        """Each label as a vector, such that a weighted sum of them is a set of answers."""

    def answer_weights(self, agreement: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def fit_linear(self, X: Any, target: NDArray, weight: NDArray) -> Learner: ...

    def losses(self, scores: NDArray, target: NDArray) -> NDArray[np.float64]:
        """A learner's loss on each row, on a scale where knowing nothing costs at most 1."""

    def slopes(self, target: NDArray) -> Slopes:
        """The loss that boosting lowers, starting from the linear model's scores."""

    def fit_rule(
        self, scores: Sequence[NDArray], answers: NDArray | None, target: NDArray, weight: NDArray
    ) -> Rule: ...

    def pattern(self, confusions: NDArray, target: NDArray, expected: NDArray) -> str:
        """How one source's labels depart from the rule's, as a clause, or nothing.

        `confusions` has rows of (expected range, given range, count), largest first, over all its
        rows. `target` and `expected` are those of its rows that were sampled, perhaps none.
        """
